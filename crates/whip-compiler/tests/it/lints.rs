//! Each lint finds what it describes, and is silent once that is put right.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use whip_compiler::lint;

use crate::options;

const IMPORTS: &str =
    "use std.agent use std.coercion use std.coord use std.files use std.ingress use std.tracker";

/// Each finding as its code and the text that it points at.
fn findings(imports: &str, items: &str) -> Vec<String> {
    let source = format!(
        "{imports} @service workflow W {{ {items} }} @tool workflow T() -> int {{ rule r => {{ complete result 1 }} }}"
    );
    let sources = BTreeMap::from([(PathBuf::from("a.whip"), &source)]);
    let linted = lint(Path::new("a.whip"), &sources, &options(&source));
    let (_, report) = linted.unwrap_or_else(|error| panic!("{error}"));
    let show = |finding: &whip_compiler::Diagnostic| {
        let code = finding.code.to_string().replace("lint.", "");
        format!("{code} {}", &source[finding.span.start as usize..finding.span.end as usize])
    };
    report.diagnostics().iter().map(show).collect()
}

const DECLARED: &str = r#"
    class A { e E } enum E { X } class Row { n int } coerce f() -> bool "?" tracker t
    lease l { key string ttl 1m } ledger g { entry Row partition by n retain 1d }
    counter c { key string cap 1 reset daily timezone "UTC" } file store s { root "." }"#;

#[test]
fn declarations_that_nothing_refers_to_are_found() {
    let expected =
        ["class A", "coerce f", "tracker t", "lease l", "ledger g", "counter c", "file_store s"];
    assert_eq!(findings(IMPORTS, DECLARED), expected.map(|finding| format!("unused_{finding}")));
    assert_eq!(findings(IMPORTS, "enum E { X }"), ["unused_enum E"]);
}

#[test]
fn any_reference_is_a_use() {
    let rule = r#"agent a rule r when t has ready issue as i where empty(A) => {
        acquire l for "k" until ttl as h  consume c for "k" amount 1 as q
        after h held {} after h contended {} after q ok {} after q over {}
        append Row { n 1 } to g  tell a with access to s { read } "go"
        then yes <- coerce f()  case yes { _ => {} }
    }"#;
    assert_eq!(findings(IMPORTS, &format!("{DECLARED} {rule}")), [""; 0]);
}

#[test]
fn risky_and_idle_forms_are_found_and_their_remedies_are_not() {
    let nested = "rule r => { timer 1s as a after a succeeds { timer 1s as b after b succeeds { \
                  timer 1s as c after c succeeds { timer 1s as d after d succeeds {} } } } }";
    let retry = "agent a class J { n int } table j as J [{ n 1 }] \
                 rule r when J as j => { then t <- tell a \"go\" done j -> record J { n 2 } }";
    let cases = [
        ("rule r => {}", "noop_rule r", ["{}", "{ timer 1s as t }"]),
        (
            r#"coerce f() -> bool "?" rule r => { coerce f() as x }"#,
            "coerce_result_unused x",
            ["as x", "as x after x completes {}"],
        ),
        (
            r#"coerce f() -> bool "?" flow r { coerce f() as x }"#,
            "coerce_result_unused x",
            ["as x", "as x when x {}"],
        ),
        (
            r#"file store s { root "." allow read ["**"] } rule r => { read text from s at "a" as x }"#,
            r#"broad_file_grant "**""#,
            ["**", "*.md"],
        ),
        (nested, "deep_after_nesting after", ["after d succeeds {}", ""]),
        (retry, r#"readmission_unprotected_effect tell a "go""#, [" -> record J { n 2 }", ""]),
        (
            r#"agent a tracker t flow r when t has ready issue as i { timer 1s as w tell a "go" }"#,
            r#"readmission_unprotected_effect tell a "go""#,
            ["timer 1s", "claim i"],
        ),
        (
            "agent a { provider fixture tools [T] }",
            "tool_grant_requires_owned_harness tools",
            ["fixture", "owned"],
        ),
        (
            "use std.agent.codex agent a { provider codex requires [turn.steer] }",
            "agent_requires_probed_source turn.steer",
            ["provider codex", ""],
        ),
        (
            "agent a delegated to claude",
            "missing_agent_import a",
            ["agent a", "use std.agent.claude agent a"],
        ),
    ];
    for (items, finding, [fault, remedy]) in cases {
        assert_eq!(findings(IMPORTS, items), [finding]);
        assert_eq!(findings(IMPORTS, &items.replace(fault, remedy)), [""; 0], "{items}");
    }
}

#[test]
fn each_missing_import_is_found_once() {
    let mut found = findings("", &format!("{DECLARED} agent a agent b signal a.b {{}}"));
    found.retain(|finding| finding.starts_with("missing_"));
    let expected = [
        "coercion_import f",
        "tracker_import t",
        "coord_import l",
        "files_import s",
        "agent_import a",
        "ingress_import a.b",
    ];
    assert_eq!(found, expected.map(|finding| format!("missing_{finding}")));
}
