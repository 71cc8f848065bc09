//! The Worker's HTTP surface.

use serde_json::json;

use super::workerd::{Edge, deploy};
use super::{TOKEN, post, request};
use crate::sandbox::{Sandbox, repository};

const LISTENER: &str = r#"use std.ingress
    use std.messaging
    @service workflow Listen
    class Heard { text string }
    signal bell.rang { times int }
    channel lobby
    rule hear when message from lobby as message => { record Heard { text message.text } }"#;

#[test]
#[ignore = "needs workerd"]
fn a_wrong_or_missing_token_changes_nothing() {
    let sandbox = Sandbox::with_main(LISTENER);
    let edge = Edge::running(&sandbox, &[]);
    edge.post("/start", &json!({}));
    let (log, objects) =
        (edge.get("/log"), || sandbox.path("objects/whip").read_dir().unwrap().count());
    let (before, ring) = (objects(), json!({"name": "bell.rang", "data": {"times": 1}}));
    for token in [None, Some(""), Some("the-right-toke"), Some("the-right-token2")] {
        for (path, body) in
            [("/signal", &ring), ("/start?id=other", &json!({})), ("/nowhere", &ring)]
        {
            let (status, answer) = post(&format!("{}{path}", edge.url), token, body).unwrap();
            assert!(status == 401 && answer["error"].is_string(), "{status} {answer}");
        }
        assert_eq!(
            request("GET", &format!("{}/facts", edge.url), token, Vec::new()).unwrap().0,
            401
        );
    }
    assert_eq!((edge.get("/log"), objects()), (log, before));
    let health = request("GET", &format!("{}/healthz", edge.url), None, Vec::new());
    assert_eq!(health, Some((200, br#"{"ok":true}"#.into())));

    drop(edge);
    let unset = Edge::start(&sandbox, &[]);
    assert_eq!(post(&format!("{}/signal", unset.url), Some(""), &ring).unwrap().0, 503);
}

#[test]
#[ignore = "needs workerd"]
fn each_object_takes_one_program_and_bad_requests_start_nothing() {
    let sandbox = Sandbox::empty();
    assert_eq!(deploy(&sandbox, "").code, 0);
    let edge = Edge::start(&sandbox, &[("WHIP_CONTROL_TOKEN", TOKEN)]);
    let echo = "workflow Echo input n N output result int class N { n int }\n rule go when N as n => { complete result n.n }";
    let raw =
        "use std.script\n@service workflow Raw rule go when started => { exec \"true\" as ran }";
    for (body, status, reason) in [
        (json!({}), 400, "no program"),
        (json!({"program": "workflow {"}), 400, "main.whip:1"),
        (json!({"program": raw}), 400, "raw command"),
        (json!({"program": echo, "input": "{"}), 400, "`input`"),
        (json!({"program": echo, "input": "{}"}), 400, "`input`"),
        (json!({"programme": echo}), 400, "unknown field"),
        (json!({"command": "checkpoint"}), 400, "no instance"),
        (json!({"program": " ".repeat(1 << 20)}), 413, "1 MiB"),
    ] {
        let (actual, answer) = edge.try_post("/start", &body);
        assert!(
            actual == status && answer["error"].as_str().unwrap().contains(reason),
            "{actual} {answer}"
        );
    }
    assert_eq!(edge.bytes("GET", "/status", "").0, 404);

    let start = |n: i64| json!({"program": echo, "input": json!({"n": {"n": n}}).to_string()});
    assert_eq!(edge.finish(&start(i64::MIN + 1)), i64::MIN + 1);
    assert_eq!(edge.try_post("/start?id=default", &start(2)).0, 409);
    assert_eq!(edge.post("/start?id=second", &start(2))["status"], "completed");
    assert_eq!(edge.finish(&json!({})), i64::MIN + 1);
}

#[test]
#[ignore = "needs workerd"]
fn a_program_that_nests_too_deeply_is_refused_and_the_worker_lives_on() {
    let edge = Edge::running(&Sandbox::with_main(LISTENER), &[]);
    let statuses = [10, 50, 90, 120, 190, 250, 100_000].map(|depth| {
        let sum = format!("{}1{}", "(1 + ".repeat(depth), ")".repeat(depth));
        let program = format!(
            "workflow Deep output result int rule go when started => {{ complete result {sum} }}"
        );
        edge.try_post(&format!("/start?id={depth}"), &json!({"program": program})).0
    });
    assert!(matches!(statuses, [200, .., 400]) && statuses.is_sorted(), "{statuses:?}");
    assert_eq!(edge.post("/start", &json!({}))["outcome"], "parked");
}

#[test]
#[ignore = "needs workerd"]
fn a_delivery_is_admitted_once_even_across_a_restart() {
    let mut edge = Edge::running(&Sandbox::with_main(LISTENER), &[]);
    edge.post("/start", &json!({}));
    for duplicate in [false, true] {
        let ring = json!({"name": "bell.rang", "data": {"times": 1}, "delivery_id": "d"});
        let hello = json!({"channel": "lobby", "text": "hello", "delivery_id": "d"});
        assert_eq!(edge.post("/signal", &ring)["duplicate"], duplicate);
        assert_eq!(edge.post("/message", &hello)["duplicate"], duplicate);
        edge.crash();
    }
    assert_eq!(edge.facts("Heard"), json!([{"text": "hello"}]));
    assert_eq!(
        edge.try_post("/signal", &json!({"name": "bell.rang", "data": {"times": "x"}})).0,
        400
    );
}

#[test]
#[ignore = "needs workerd"]
fn the_deployed_policy_judges_each_principal_at_every_load() {
    let sandbox = Sandbox::empty().env("WHIPPLESCRIPT_IFC_ENVELOPE", "governance.policy");
    sandbox.copy(&repository().join("tests/conformance/governance/allow-party-with-clearance"), "");
    let mut edge = Edge::running(&sandbox.env("WHIPPLESCRIPT_PRINCIPAL", "marta"), &[]);
    edge.bytes("PUT", "/file?path=accounts/friday.txt", "12");
    for start in [json!({}), json!({"principal": "visitor"})] {
        let (status, answer) = edge.try_post("/start", &start);
        assert!(
            status == 400 && answer["error"].as_str().unwrap().contains("denied read"),
            "{answer}"
        );
    }
    assert_eq!(edge.finish(&json!({"principal": "marta"})), json!({"text": "12"}));
    edge.crash();
    assert_eq!(edge.finish(&json!({})), json!({"text": "12"}));
}
