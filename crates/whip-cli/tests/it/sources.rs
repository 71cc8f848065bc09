//! Sources and channels, from the workflow's side.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Starts a workflow that keeps one text field of each of a source's observations.
fn watching(sandbox: &Sandbox, kind: &str, clauses: &str, field: &str) {
    let source = format!(
        "use std.ingress
        @service workflow Watch
        signal thing.seen {{ text string }}
        source {kind} as things {{ {clauses} observe as seen emit thing.seen {{ text seen.{field} }} }}"
    );
    sandbox.write("main.whip", source);
    sandbox.ok(["start", "main.whip"]);
}

/// Everything that it has seen after one more run.
fn seen(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.ok(["run", "--instance", "last"]);
    sandbox.facts("last", "thing.seen").iter().map(|fact| fact["text"].clone()).collect()
}

/// A server on loopback, and the body that it answers with.
fn feed() -> (String, Arc<Mutex<String>>) {
    let (listener, body) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<String>>::default());
    let (url, served) =
        (format!("http://{}/feed", listener.local_addr().unwrap()), Arc::clone(&body));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{}",
                served.lock().unwrap()
            );
        }
    });
    (url, body)
}

#[test]
fn an_http_source_keyed_by_value_follows_a_feed_that_puts_new_items_first() {
    let (sandbox, (url, body)) = (Sandbox::empty(), feed());
    *body.lock().unwrap() = r#"[{"id": 1, "at": null}]"#.into();
    watching(&sandbox, "http", &format!("url {url:?} dedup seen.item"), "item");
    assert!(seen(&sandbox).is_empty(), "loopback is private");

    let sandbox = sandbox.env("WHIPPLESCRIPT_HTTP_SOURCE_ALLOW_PRIVATE", "1");
    assert_eq!(seen(&sandbox), [r#"{"at":null,"id":1}"#]);
    *body.lock().unwrap() = r#"[2, {"at":null,"id":1}]"#.into();
    assert_eq!(seen(&sandbox), [r#"{"at":null,"id":1}"#, "2"]);

    *body.lock().unwrap() = format!("[3{}]", " ".repeat(16 << 20));
    assert_eq!(seen(&sandbox).len(), 2);
    assert!(sandbox.ok(["diagnostics", "last"]).contains("larger than the limit of 16 MiB"));
}

#[test]
fn a_watch_on_everything_does_not_feed_on_the_store() {
    let sandbox = Sandbox::empty().env("WHIPPLESCRIPT_STORE", "runs.sqlite");
    watching(&sandbox, "file", r#"watch "**/*""#, "path");
    sandbox.write("notes/a.md", "");
    assert_eq!(seen(&sandbox), ["main.whip", "notes/a.md"]);
}

#[test]
fn a_line_that_is_not_text_is_skipped_with_a_diagnostic() {
    let sandbox = Sandbox::empty();
    watching(&sandbox, "file", r#"path "book.txt""#, "line");
    sandbox.write("book.txt", b"Ada\nZo\xeb\nBo");
    assert_eq!(seen(&sandbox), ["Ada", "Bo"]);
    assert!(sandbox.ok(["diagnostics", "last"]).contains("line 2 of `book.txt` was skipped"));
}

fn sending(provider: &str) -> Sandbox {
    let source = format!(
        r#"use std.messaging
        workflow Notify
        output result string
        channel alerts {{ provider {provider} }}
        flow go when started {{
          send via alerts {{ text "-n $(one)\ntwo" }} as sent
          complete result sent.status
        }}"#
    );
    let sandbox = Sandbox::empty();
    sandbox.write("main.whip", source);
    sandbox
}

#[test]
fn a_stdio_message_is_one_line_and_keeps_out_of_json_output() {
    let (sandbox, line) =
        (sending("stdio"), "[messaging.stdio] channel=alerts text=-n $(one)\\ntwo\n");
    assert!(sandbox.ok(["run", "main.whip"]).contains(line));
    let ran = sandbox.whip(["--json", "run", "main.whip"]);
    assert!(
        ran.stderr.contains(line) && serde_json::from_str::<Value>(&ran.stdout).is_ok(),
        "{ran:?}"
    );
}

#[test]
fn a_desktop_message_waits_for_its_notifier_and_reaches_it_as_two_arguments() {
    let sandbox = sending("desktop").env("WHIPPLESCRIPT_DESKTOP_NOTIFIER", "./notify");
    sandbox.ok(["run", "main.whip"]);
    assert_eq!(sandbox.json(["effects", "last"])[0]["policy_block"]["category"], "provider_config");
    sandbox.write("notify", "#!/bin/sh\nprintf '[%s]' \"$@\" > shown\n");
    std::fs::set_permissions(sandbox.path("notify"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.ok(["run", "--instance", "last"]);
    assert_eq!(sandbox.read("shown"), "[alerts][-n $(one)\ntwo]");
}
