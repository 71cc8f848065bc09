//! The example agent, killed at each of its steps.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};

use serde_json::{Value as Json, json};

use super::mock::{Mock, Request, Response, call, says};
use crate::sandbox::{PATIENCE, Sandbox, repository};

const STEPS: usize = 6;

fn example() -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.copy(&repository().join("examples/fix-test"), ".");
    sandbox
}

/// Fixes the bug. Each shell call also signs the file with its own number, so a repeat would show.
fn fixer(request: &Request) -> Response {
    let results = request.tool_results();
    let test = format!("cd repo; echo '# call {}' >> slug.sh; sh test.sh", results.len());
    let script: [(&str, Json); STEPS - 1] = [
        ("ls", json!({"path": "repo"})),
        ("bash", json!({"command": test})),
        ("read", json!({"path": "repo/slug.sh"})),
        (
            "edit",
            json!({"path": "repo/slug.sh", "edits": [{"oldText": "s/ /-/'", "newText": "s/ /-/g'"}]}),
        ),
        ("bash", json!({"command": test})),
    ];
    let known = results.iter().filter(|result| !result.contains("outcome unknown")).count();
    script.get(known).map_or_else(|| says(&results[results.len() - 1]), call)
}

/// A server that holds back the first request that `is_due`. It then sends a handle, and answers when
/// that is dropped.
pub(crate) fn watched(
    is_due: impl Fn(&Request) -> bool + Send + Sync + 'static,
    answer: fn(&Request) -> Response,
) -> (Mock, Receiver<Sender<()>>) {
    let (tell, told) = mpsc::channel();
    let tell = Mutex::new(Some(tell));
    let mock = Mock::new(move |request| {
        let watcher = tell.lock().unwrap().take_if(|_| is_due(request));
        if let Some(tell) = watcher {
            let (release, released) = mpsc::channel();
            tell.send(release).unwrap();
            let _ = released.recv();
        }
        answer(request)
    });
    (mock, told)
}

fn assert_fixed(sandbox: &Sandbox, report: &Json) -> Vec<String> {
    assert_eq!(
        report["workflow_terminal"]["payload"],
        json!({"summary": "PASS\n"}),
        "{}",
        report["diagnostics"]
    );
    let calls: Vec<String> = sandbox
        .read("repo/slug.sh")
        .lines()
        .filter(|line| line.starts_with("# call"))
        .map(Into::into)
        .collect();
    assert!(calls.windows(2).all(|pair| pair[0] != pair[1]), "{calls:?}");
    calls
}

#[test]
fn killed_in_each_model_call_the_turn_is_uncertain_and_a_retry_repeats_no_tool() {
    for step in 0..STEPS {
        let (mock, due) = watched(move |request| request.number == step, fixer);
        let sandbox = mock.serving(&example());
        sandbox.kill_during("run fix-test.whip", || due.recv_timeout(PATIENCE).unwrap());

        assert_eq!(sandbox.report("run --instance last")["status"], "failed");
        assert_eq!(mock.requests().len(), step + 1, "the lost call was sent again unasked");
        sandbox.report("retry last");
        assert_eq!(
            assert_fixed(&sandbox, &sandbox.report("run --instance last")),
            ["# call 1", "# call 4"]
        );
        assert_eq!(mock.requests().len(), STEPS + 1);
        assert!(mock.last().tool_results()[1].contains("FAIL: expected hello-wide-world"));
    }
}

#[test]
fn killed_just_after_each_reply_the_turn_goes_on_and_repeats_no_tool() {
    for step in 0..STEPS {
        let (mock, due) = watched(move |request| request.number == step, fixer);
        let sandbox = mock.serving(&example());
        sandbox.kill_during("run fix-test.whip", || {
            drop(due.recv_timeout(PATIENCE).unwrap());
            // Where this lands varies, and the outcome must not.
            std::thread::sleep(std::time::Duration::from_millis(5));
        });
        assert_fixed(&sandbox, &sandbox.report("run --instance last --repeat-model-calls"));
    }
}
