//! Acceptance fixtures: a run described in JSON, with what it must leave behind.

mod compare;
mod fixture;
mod observe;

pub use fixture::{ActionKind, BadFixture, Fixture, Outcome};
pub use observe::Run;
use serde_json::{Value as Json, json};

pub struct Acceptance {
    /// Each expectation that does not hold.
    pub failures: Vec<String>,
    observed: Json,
    dev_report: Json,
}

impl Fixture {
    pub fn judge(&self, run: Run<'_>) -> Acceptance {
        let observed = observe::observed(&run, &self.actions);
        let failures = compare::failures(&self.expect, &observed, &run);
        Acceptance { failures, observed, dev_report: run.report }
    }
}

impl Acceptance {
    pub fn to_json(&self, fixture: &str, workflow: &str) -> Json {
        json!({
            "schema": "whipplescript.acceptance_report.v0",
            "fixture": fixture,
            "workflow": workflow,
            "passed": self.failures.is_empty(),
            "failures": self.failures,
            "observed": self.observed,
            "dev_report": self.dev_report,
        })
    }
}
