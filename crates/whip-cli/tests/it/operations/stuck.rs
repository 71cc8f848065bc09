//! Instances that cannot go on by themselves: what is said about them, and what a retry does.

use super::each;
use crate::sandbox::Sandbox;

#[test]
fn an_idle_instance_waits_for_a_worker_only_if_a_rule_is_ready() {
    let sandbox = Sandbox::with_main(
        "@service workflow Main  class Seen { n int }  rule see => { record Seen { n 1 } }",
    );
    sandbox.ok(["start", "main.whip"]);
    assert_eq!(each(&sandbox.json(["explain", "last"])["waiting"], "kind"), ["worker"]);
    sandbox.report("run --instance last");
    assert!(each(&sandbox.json(["explain", "last"])["waiting"], "kind").is_empty());
}

#[test]
fn a_parent_says_what_its_child_waits_for() {
    let sandbox = Sandbox::with_main(
        r#"workflow Main { output n int  flow go { invoke Child { } as child  complete n child } }
        workflow Child { output n int  flow ask { askHuman "Well?" as answer  complete n 1 } }"#,
    );
    sandbox.report("run main.whip --root Main");
    let waiting = &sandbox.json(["explain", "last"])["waiting"];
    assert_eq!(each(waiting, "kind"), ["person", "child"]);
    assert!(waiting[0]["command"].as_str().unwrap().starts_with("whip inbox answer"));
}

#[test]
fn a_parent_does_not_see_the_value_that_its_child_failed_on() {
    let sandbox = Sandbox::with_main(
        r#"use std.files
        workflow Main {
          output why string
          rule go => { invoke Child { } as child  after child fails as e { complete why e.reason } }
        }
        workflow Child {
          output n int
          file store here { root "." }
          rule go => {
            then secret <- read text from here at "secret"
            then waited <- timer until secret.content
            complete n 1
          }
        }"#,
    );
    sandbox.write("secret", "sesame");
    sandbox.report("run main.whip --root Main");
    let told = &sandbox.json(["status", "last"])["workflow_terminal"]["payload"];
    assert_eq!(told, "workflow `Child` failed: rule `go` failed to evaluate");
}

#[test]
fn a_retry_takes_back_the_lease_and_the_claim_or_is_refused() {
    let sandbox = Sandbox::with_main(
        r#"use std.files
        workflow Main() -> string
        tracker desk
        lease Door { key string ttl 1h }
        file store here { root "." }
        rule go when desk has ready issue as issue => {
          then claimed <- claim issue
          acquire Door for "front" as door
          after door contended { complete result "busy" }
          after door held {
            then note <- read text from here at "note"
            then answer <- askHuman "Done?"
            release door
            finish issue
            complete result "done"
          }
        }"#,
    );
    sandbox.ok(["issue", "new", "--tracker", "desk", "--title", "Open it"]);
    let run = || sandbox.report("run main.whip")["instance_id"].as_str().unwrap().to_owned();
    let first = run();
    let read = each(&sandbox.json(["effects", &first]), "effect_id").remove(2);
    sandbox.write("note", "");
    let second = run();
    let refused = sandbox.run(&format!("retry {first} {read}"));
    assert!(refused.stderr.contains("what it held when it failed"), "{refused:?}");

    sandbox.ok(["cancel", &second]);
    sandbox.ok(["retry", &first, &read]);
    assert_eq!(each(&sandbox.json(["leases"]), "holder"), [&*first]);
    assert_eq!(each(&sandbox.json(["issue", "list"]), "claimed_by"), [first]);
}

#[test]
fn two_instances_do_not_pass_an_issue_back_and_forth() {
    let sandbox = Sandbox::new();
    sandbox.ok(["issue", "new", "--tracker", "backlog", "--title", "Impossible"]);
    let run = |what: &str| sandbox.report(&format!("run {what} --provider fixture --fail"));
    let ids = [(); 2].map(|()| run("examples/work-queue.whip")["instance_id"].clone());
    for id in ids.iter().map(|id| id.as_str().unwrap()) {
        run(&format!("--instance {id}"));
        assert_eq!(sandbox.json(["status", id])["spend"]["calls"], 1);
    }
}
