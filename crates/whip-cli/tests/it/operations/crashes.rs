use serde_json::json;

use super::{Background, each, eventually};
use crate::sandbox::Sandbox;

/// Three commands in a row. The second goes on only while the file `hold` exists.
fn steps() -> Sandbox {
    let sandbox = Sandbox::with_main(
        r#"use std.script
        workflow Steps
        output result string
        class Step { name string }
        rule all when started => {
          then first <- exec "sh step.sh first"
          record Step { name first.stdout }
          then second <- exec "sh step.sh second"
          record Step { name second.stdout }
          then third <- exec "sh step.sh third"
          complete result third.stdout
        }"#,
    );
    sandbox.write(
        "step.sh",
        "echo $1 >> ran\nwhile [ $1 = second ] && [ -e hold ]; do sleep 0.02; done\nprintf $1\n",
    );
    sandbox.write("hold", "");
    sandbox.env("WHIPPLESCRIPT_EXEC_ALLOW", "sh step.sh *")
}

fn held_in_the_second_step(sandbox: &Sandbox) -> Background {
    let running = Background::start(sandbox, "run main.whip");
    eventually(|| sandbox.lines("ran").len() == 2);
    running
}

fn let_go(sandbox: &Sandbox) {
    std::fs::remove_file(sandbox.path("hold")).unwrap();
}

#[test]
fn a_command_that_sigkill_cut_off_is_uncertain_and_runs_again_only_when_retried() {
    let sandbox = steps();
    let worker = held_in_the_second_step(&sandbox);
    let is_said_to_be_dead = || sandbox.ok(["status", "last"]).contains("its worker has stopped");
    assert!(!is_said_to_be_dead());
    drop(worker);
    let_go(&sandbox);
    eventually(is_said_to_be_dead);

    let mut report = json!(null);
    eventually(|| {
        report = sandbox.report("run --instance last");
        report["status"] == "failed"
    });
    assert_eq!(
        each(&report["diagnostics"], "code"),
        ["runtime.recovery_uncertain", "workflow.unhandled_failure"]
    );
    assert_eq!(sandbox.lines("ran"), ["first", "second"]);

    sandbox.ok(["retry", "last"]);
    assert_eq!(sandbox.report("run --instance last")["workflow_terminal"]["payload"], "third");
    assert_eq!(sandbox.lines("ran"), ["first", "second", "second", "third"]);
    assert_eq!(
        sandbox.facts("last", "Step"),
        [json!({"name": "first"}), json!({"name": "second"})]
    );
    sandbox.assert_trace_conforms("last");
}

#[test]
fn a_first_interrupt_lets_the_run_in_flight_finish_and_starts_no_other() {
    let sandbox = steps();
    let running = held_in_the_second_step(&sandbox);
    running.send("INT");
    // A command goes through the same queue as the signal, so its answer shows that both arrived.
    sandbox.ok(["recover", "last"]);
    let_go(&sandbox);
    assert_eq!(running.exit_code(), Some(130));
    assert_eq!(each(&sandbox.json(["effects", "last"]), "status"), ["completed", "completed"]);

    assert_eq!(sandbox.report("run --instance last")["status"], "completed");
    assert_eq!(sandbox.lines("ran"), ["first", "second", "third"]);
}

#[test]
fn a_cancel_from_another_process_interrupts_the_running_command() {
    let sandbox = steps();
    let running = held_in_the_second_step(&sandbox);
    sandbox.ok(["cancel", "last"]);
    assert_eq!(running.exit_code(), Some(3));
    assert_eq!(each(&sandbox.json(["effects", "last"]), "status"), ["completed", "cancelled"]);
}

#[test]
fn sigkill_at_any_moment_of_a_run_on_the_fixture_changes_none_of_its_facts() {
    let sandbox = Sandbox::with_main(
        r#"workflow Count
        output result int
        class Next { n int } class Seen { n int }
        agent counter
        table start as Next [{ n 0 }]
        rule step when Next as next where next.n < 400 => {
          then turn <- tell counter "Count."
          record Seen { n next.n }
          done next -> record Next { n next.n + 1 }
        }
        rule end when Next as next where next.n == 400 => { complete result sum(n for Seen) }"#,
    );
    sandbox.ok(["start", "main.whip", "--provider", "fixture"]);
    for pause in 0..12 {
        sandbox.kill_during("run --instance last", || {
            std::thread::sleep(std::time::Duration::from_millis(5 * pause))
        });
    }
    assert_eq!(
        sandbox.report("run --instance last")["workflow_terminal"]["payload"],
        399 * 400 / 2
    );
    assert_eq!(sandbox.json(["effects", "last"]).as_array().unwrap().len(), 400);
    sandbox.assert_trace_conforms("last");
}
