//! `test`, `accept` and `explore` as commands.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const STUCK: &str = r#"workflow Main
output result int
class Done { n int }
agent worker { capacity 1 }
@smoke
assert count(effect kind agent.tell where status == "completed") == 1
rule go when started => {
  tell worker as turn "Go"
  after turn succeeds { complete result 1 }
  after turn fails { record Done { n 0 } }
}
"#;

fn with_main(source: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("main.whip", source);
    sandbox
}

#[test]
fn every_example_has_tests_that_pass_and_is_explored_to_the_end_with_no_fault() {
    let sandbox = Sandbox::new();
    let files = walkdir::WalkDir::new(sandbox.path("examples"))
        .into_iter()
        .map(|it| it.unwrap().into_path());
    let files =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == "whip")));
    assert!(files.len() > 10);
    for file in files.iter().map(|path| path.to_str().unwrap()) {
        let report = sandbox.json(["test", file]);
        let root = report["scenarios"][0]["workflow"].as_str().unwrap();
        let checked = sandbox.json(["check", "--model-search", "--root", root, file]);
        assert_eq!(checked[0]["model_search"]["status"], "ok", "{file}");
    }
    assert!(!sandbox.path(".whipplescript").exists() && !sandbox.path("examples/out").exists());
}

#[test]
fn a_mistake_in_a_test_fails_check_and_test_but_never_a_run() {
    let sandbox =
        with_main(&format!("{STUCK}test \"typo\" {{ expect rule og fired }}\ntest \"fine\" {{}}"));
    assert_eq!(sandbox.whip(["check", "main.whip"]).code, 1);
    let tested = sandbox.whip(["test", "main.whip"]);
    assert_eq!(
        (tested.code, tested.stdout.lines().last()),
        (2, Some("1 passed, 0 failed, 1 invalid"))
    );
    sandbox.ok(["run", "main.whip", "--provider", "fixture"]);
}

#[test]
fn a_folder_is_searched_without_hidden_entries_target_or_files_that_are_only_included() {
    let sandbox = with_main(&format!("{STUCK}test \"fine\" {{}}"));
    sandbox.write("shared.whip", "class Shared { n int }");
    for skipped in [".old/a.whip", "target/a.whip"] {
        sandbox.write(skipped, "workflow Broken\nrule");
    }
    assert_eq!(sandbox.json(["test", ".", "--list"]), json!({ "tests": ["Main::fine"] }));
    sandbox.write("deep/a.whip", "workflow Broken\nrule");
    assert_eq!(sandbox.whip(["test", "."]).code, 2);
}

#[test]
fn explore_exits_by_what_it_found_and_its_paths_replay() {
    let sandbox = with_main(STUCK);
    let found = sandbox.whip(["--json", "explore", "main.whip"]);
    sandbox.write("report.json", &found.stdout);
    let replay = ["test", "main.whip", "--paths", "report.json"];
    assert_eq!((found.code, sandbox.whip(replay).code), (1, 1));
    assert_eq!(sandbox.whip(["check", "--model-search", "main.whip"]).code, 1);
    assert_eq!(sandbox.whip(["explore", "main.whip", "--max-states", "1"]).code, 3);
    assert_eq!(sandbox.whip(["explore", "main.whip", "--input", r#"{"x": 1}"#]).code, 2);
    sandbox.write("main.whip", STUCK.replace("  after turn fails { record Done { n 0 } }\n", ""));
    assert_eq!(sandbox.json(["explore", "main.whip"])["max_model_calls"], 1);
    sandbox.ok(replay);
    sandbox.write("main.whip", "rule");
    assert_eq!(sandbox.whip(["explore", "main.whip"]).code, 2);
}

fn accept(more: Value) -> (i32, Value) {
    let sandbox = Sandbox::empty();
    let mut fixture = json!({ "schema": "whipplescript.acceptance_fixture.v0", "workflow": "main.whip", "expect": {} });
    fixture.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    sandbox.write("suite/main.whip", STUCK);
    sandbox.write("suite/fixture.json", fixture.to_string());
    let ran = sandbox.whip(["--json", "accept", "suite/fixture.json"]);
    (ran.code, serde_json::from_str(&ran.stdout).unwrap())
}

#[test]
fn a_fixture_passes_when_every_kind_of_expectation_holds() {
    let (code, report) = accept(json!({
        "setup": { "facts": [{ "name": "Done", "value": { "n": 5 } }] },
        "actions": [{ "type": "pause" }, { "type": "resume" }],
        "expect": {
            "workflow": "Main", "status": "passed", "diagnostics": 0, "summary": { "effects": 1 },
            "assertions": { "total": 1, "passed": 1 }, "assertion_untagged": { "total": 0 },
            "assertion_tags": [{ "tag": "smoke", "passed": 1 }],
            "facts": [{ "name": "Done", "count": 1 }],
            "effects": [{ "kind": "agent.tell", "status": "completed", "count": 1 }],
            "runs": [{ "provider": "fixture", "artifact_count": 2, "count": 1 }],
            "artifacts": [{ "kind": "stdout_ref", "mime_type": "text/plain", "count": 1 }],
            "evidence": [{ "kind": "agent.turn.provider", "count": 1 }],
            "actions": [{ "type": "pause", "count": 1 }], "inbox": [{ "status": "pending", "count": 0 }],
            "source_metadata": { "targets": [{ "target_kind": "assertion", "target": "Main#1", "tags": ["smoke"] }] },
            "assertion_reads": [{
                "kind": "effect", "match_count": 1,
                "matches": [{ "status": "completed", "count": 1, "trace_items": 4, "evidence_items": 2 }],
            }],
            "trace": {
                "conformance": { "ok": true }, "groups": [{ "type": "run_started", "count": 1 }],
                "items": [{ "type": "effect_terminal", "status": "completed" }],
            },
        },
    }));
    assert_eq!((code, &report["failures"]), (0, &json!([])));
}

#[test]
fn a_fixture_lists_every_mismatch() {
    let (code, report) = accept(
        json!({ "outcome": "failed", "expect": { "facts": [{ "name": "Done", "count": 2 }] } }),
    );
    let failures = [
        r#"dev_status: expected "success", found "failure""#,
        r#"facts[name "Done"].count: expected 2, found 1"#,
    ];
    assert_eq!((code, &report["failures"]), (1, &json!(failures)));
}

#[test]
fn a_fixture_with_an_unknown_or_ill_typed_field_is_invalid() {
    for fixture in [
        json!({ "expect": { "fact": [] } }),
        json!({ "expect": { "facts": [{ "name": "Done", "count": "1" }] } }),
        json!({ "expect": { "assertion_reads": [{ "match_count": 1 }] } }),
        json!({ "setup": { "effects": [] } }),
        json!({ "setup": { "facts": [{ "name": "Done", "value": { "n": "five" } }] } }),
        json!({ "provider": "nobody" }),
        json!({ "schema": "other" }),
    ] {
        assert_eq!(accept(fixture.clone()).0, 2, "{fixture}");
    }
}
