//! Packages, and the reports that describe a program.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const MANIFEST: &str = "examples/packages/notes.json";
const PROGRAM: &str = r#"use notes
workflow Ask
output result string
class Request { book string  query string }
table requests as Request [{ book "recipes"  query "soup" }]
rule ask when Request as request => {
  then first <- call notes.search for request
  lookup from recipes for first.best as second
  after second succeeds { complete result second.best }
  after second fails { complete result "" }
}"#;

fn locked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.whip", PROGRAM);
    sandbox.ok(["package", "lock", "--output", "whip.lock", MANIFEST]);
    sandbox
}

#[track_caller]
fn assert_fails(sandbox: &Sandbox, command: &str, why: &str) {
    let ran = sandbox.whip(command.split(' '));
    assert!(ran.code != 0 && ran.stderr.contains(why), "{command}, for {why}: {}", ran.stderr);
}

#[test]
fn a_started_instance_outlives_its_manifest() {
    let sandbox = locked();
    sandbox.ok(["start", "main.whip", "--provider", "fixture"]);
    sandbox.write(MANIFEST, sandbox.read(MANIFEST) + "\n");
    assert_fails(&sandbox, "start main.whip", "changed since it was locked");
    assert_fails(&sandbox, "worker last --package-lock whip.lock", "changed since it was locked");
    sandbox.ok(["run", "--instance", "last"]);
    assert_eq!(sandbox.result("last"), "fixture");
}

#[test]
fn a_call_is_blocked_unless_a_binding_registers_it_for_the_program() {
    let sandbox = locked();
    let own = sandbox.json(["start", "main.whip"])["program_id"].take();
    let mut manifest: Value = serde_json::from_str(&sandbox.read(MANIFEST)).unwrap();
    for (program, status) in [(json!("prg_other"), "blocked_by_capability"), (own, "completed")] {
        manifest["bindings"][0]["program_id"] = program;
        sandbox.write(MANIFEST, manifest.to_string());
        sandbox.ok(["package", "lock", "--output", "whip.lock", MANIFEST]);
        sandbox.ok(["run", "main.whip", "--provider", "fixture"]);
        assert_eq!(sandbox.json(["effects", "last"])[0]["status"], status);
    }
}

#[test]
fn both_sides_of_a_call_are_typed() {
    let sandbox = locked();
    for (old, new, why) in [
        ("first.best", "first.worst", "worst"),
        ("first.best", "1", "`string`"),
        (" for request", "", "takes an input"),
        ("from recipes", "recipes", "`from`"),
        ("use notes", "", "lookup"),
    ] {
        sandbox.write("main.whip", PROGRAM.replace(old, new));
        assert_fails(&sandbox, "check main.whip", why);
    }
}

#[test]
fn an_invalid_manifest_is_refused_with_its_fault() {
    let sandbox = Sandbox::new();
    for (old, new, why) in [
        (r#""name": "notes","#, r#""name": "std.notes","#, "built in"),
        (r#""lookup""#, r#""timer""#, "reserved"),
        (r#""provider": "notes-index""#, r#""provider": "other""#, "provider kind"),
        (r#"[{ "id": "notes.search""#, r#"[{ "id": "notes.find""#, "not among"),
        ("source_forms", "forms", "unknown field"),
    ] {
        sandbox.write("bad.json", sandbox.read(MANIFEST).replace(old, new));
        assert_fails(&sandbox, "package check bad.json", why);
    }
}

#[test]
fn sync_writes_the_same_lock_and_none_that_leaves_its_folder() {
    let sandbox = locked();
    let package = json!({ "name": "notes", "source": { "type": "path", "path": MANIFEST } });
    let set = json!({ "schema": "whipplescript.package_set.v0", "packages": [package] });
    sandbox.write("whip.packages.json", set.to_string());
    sandbox.ok(["package", "sync", "--check-only"]);
    sandbox.write("whip.lock", "{}");
    assert_fails(&sandbox, "package sync --check-only", "package_sync.lock_changed");
    sandbox.ok(["package", "sync"]);
    sandbox.ok(["check", "main.whip"]);
    assert_fails(&sandbox, "package sync --output examples/fix-test/whip.lock", "lock's folder");
}

#[test]
fn verify_report_names_each_kind_of_tampering() {
    let sandbox = locked();
    let report = sandbox.json(["compile", "main.whip"]);
    for (pointer, value, why) in [
        ("/status", json!("error"), "success"),
        ("/schema", json!("other"), "unknown"),
        ("/snapshot", json!(""), "ir_hash"),
        ("/package_contract/package_lock_digest", json!(""), "package_contract_digest"),
        ("/construct_graph/package_lock_digest", json!(""), "package_lock_digest"),
        ("/lowered_ir_report/graph_id", json!(""), "graph_id"),
        ("/construct_graph/nodes/1/node_id", json!("rule:ask"), "node_ids_unique"),
        ("/construct_graph/edges/0/provider_node_id", json!(""), "references_resolve"),
        ("/construct_graph/edges", json!([]), "capabilities_resolved"),
        (
            "/construct_graph/effect_dependencies/0/upstream_node_id",
            json!("effect:ask:second"),
            "acyclic",
        ),
        ("/lowered_ir_report/node_lowerings", json!([]), "lowered exactly once"),
        ("/lowered_ir_report/core_objects/0/owner_ref", json!(""), "one owner"),
        ("/lowered_ir_report/core_objects/0/capability_refs", json!(["x"]), "capability"),
        ("/construct_graph/derived_facts", json!([]), "another `construct_graph`"),
    ] {
        let mut tampered: Value = report.clone();
        *tampered.pointer_mut(pointer).unwrap() = value;
        sandbox.write("report.json", tampered.to_string());
        assert_fails(&sandbox, "verify-report report.json", why);
    }
    sandbox.write("report.json", report.to_string());
    sandbox.write("bundle.json", sandbox.json(["verify-report", "report.json"]).to_string());
    sandbox.ok(["verify-report", "bundle.json"]);
    sandbox.write("main.whip", format!("{PROGRAM}\n"));
    assert_fails(&sandbox, "verify-report bundle.json", "source_hash");
}
