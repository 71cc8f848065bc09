//! The stores under `tests/stores`, which earlier versions wrote.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::conformance::matching::subset;
use crate::sandbox::{Sandbox, repository};

fn assert_reports_hold(sandbox: &Sandbox, reports: &Path) {
    for report in reports.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let then: Value = serde_json::from_slice(&fs::read(&report).unwrap()).unwrap();
        let now = sandbox.json(report.file_stem().unwrap().to_str().unwrap().split('_'));
        assert!(subset(&then, &now), "{} is now {now}", report.display());
    }
}

#[test]
fn a_store_of_every_released_format_opens_whole_and_runs_on() {
    let entries = repository().join("tests/stores").read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let formats: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!formats.is_empty());
    for kept in formats {
        let sandbox = Sandbox::empty();
        sandbox.copy(&kept.join("store"), ".whipplescript");
        assert_reports_hold(&sandbox, &kept.join("reports"));

        let order = r#"{"item": "hinge", "price": 1, "due": "2030-01-01T09:00:00Z"}"#;
        let again =
            ["signal", "last", "--name", "order.placed", "--delivery-id", "hinge", "--data", order];
        assert_eq!(sandbox.json(again)["duplicate"], true);

        let question = sandbox.json(["inbox"])[0]["inbox_item_id"].take();
        sandbox.ok(["inbox", "answer", question.as_str().unwrap(), "--choice", "yes"]);
        sandbox.report("run --instance last");
        assert_eq!(sandbox.result("last"), "2 parcels: yes");
        sandbox.assert_trace_conforms("last");
    }
}
