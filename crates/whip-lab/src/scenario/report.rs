//! The result of each scenario, and of them all.

use std::fmt;

use serde::Serialize;
use serde_json::{Value as Json, json};
use whip_compiler::{Report, Severity};
use whip_ir::Text;
use whip_reports::record::Span;

const EXPECTATION_FAILED: &str = "test.expectation_failed";
const UNSUPPORTED_CLAUSE: &str = "test.unsupported_clause";
const HARNESS_ERROR: &str = "test.harness_error";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    Invalid,
    /// Only of a whole run.
    NoTests,
}

#[derive(Debug)]
pub struct Verdict {
    pub id: Text,
    workflow: Text,
    span: Span,
    /// The kind of each, and its text.
    pub(crate) steps: Vec<(&'static str, Text)>,
    pub(crate) checks: Vec<Check>,
    obstacle: Option<Obstacle>,
}

#[derive(Debug)]
pub struct Check {
    pub description: Text,
    /// What was expected, and what happened.
    pub failure: Option<String>,
}

/// Why a scenario did not run.
#[derive(Debug)]
struct Obstacle {
    code: &'static str,
    messages: Vec<String>,
    rendered: String,
}

impl Verdict {
    pub(crate) fn new(workflow: &Text, name: &str, span: Span) -> Self {
        let (id, workflow) = (super::id(workflow, name), workflow.clone());
        Self { id, workflow, span, steps: Vec::new(), checks: Vec::new(), obstacle: None }
    }

    pub(super) fn refuse(&mut self, mistakes: &Report) {
        let errors = mistakes.diagnostics().iter().filter(|it| it.severity == Severity::Error);
        let messages = errors.map(|error| error.message.clone()).collect();
        self.obstacle =
            Some(Obstacle { code: UNSUPPORTED_CLAUSE, messages, rendered: mistakes.render(false) });
    }

    pub(super) fn break_off(&mut self, cause: &dyn fmt::Display) {
        let rendered = cause.to_string();
        self.obstacle =
            Some(Obstacle { code: HARNESS_ERROR, messages: vec![rendered.clone()], rendered });
    }

    pub fn status(&self) -> Status {
        match (&self.obstacle, self.failures().next()) {
            (Some(_), _) => Status::Invalid,
            (None, Some(_)) => Status::Failed,
            (None, None) => Status::Passed,
        }
    }

    fn failures(&self) -> impl Iterator<Item = &String> {
        self.checks.iter().filter_map(|check| check.failure.as_ref())
    }

    fn to_json(&self) -> Json {
        let step = |(kind, text): &(_, _)| json!({ "kind": kind, "description": text });
        let expectation = |Check { description, failure }: &Check| match failure {
            None => json!({ "description": description, "status": Status::Passed }),
            Some(_) => {
                json!({ "description": description, "status": Status::Failed, "diagnostic_code": EXPECTATION_FAILED })
            }
        };
        let obstacles = self
            .obstacle
            .iter()
            .flat_map(|it| it.messages.iter().map(|message| (it.code, message)));
        let diagnostics =
            obstacles.chain(self.failures().map(|failure| (EXPECTATION_FAILED, failure))).map(
                |(code, message)| json!({ "code": code, "severity": "error", "message": message }),
            );
        json!({
            "id": self.id,
            "workflow": self.workflow,
            "status": self.status(),
            "source_span": self.span,
            "steps": Vec::from_iter(self.steps.iter().map(step)),
            "expectations": Vec::from_iter(self.checks.iter().map(expectation)),
            "diagnostics": Vec::from_iter(diagnostics),
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.status() {
            Status::Failed => "FAIL",
            Status::Invalid => "INVALID",
            Status::Passed | Status::NoTests => "ok",
        };
        writeln!(f, "{word} {}", self.id)?;
        let reasons =
            self.obstacle.iter().map(|obstacle| &obstacle.rendered).chain(self.failures());
        reasons.flat_map(|reason| reason.lines()).try_for_each(|line| writeln!(f, "  {line}"))
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    pub verdicts: Vec<Verdict>,
    /// Why each file that has no verdicts could not be read or compiled.
    pub broken_files: Vec<String>,
}

impl Summary {
    pub fn status(&self) -> Status {
        if !self.broken_files.is_empty() || self.count(Status::Invalid) > 0 {
            Status::Invalid
        } else if self.count(Status::Failed) > 0 {
            Status::Failed
        } else if self.verdicts.is_empty() {
            Status::NoTests
        } else {
            Status::Passed
        }
    }

    pub fn to_json(&self) -> Json {
        json!({
            "schema": "whipplescript.test_report.v0",
            "status": self.status(),
            "summary": {
                "selected": self.verdicts.len(),
                "passed": self.count(Status::Passed),
                "failed": self.count(Status::Failed),
                "invalid": self.count(Status::Invalid),
                "skipped": 0,
            },
            "scenarios": Vec::from_iter(self.verdicts.iter().map(Verdict::to_json)),
            "errors": self.broken_files,
        })
    }

    fn count(&self, status: Status) -> usize {
        self.verdicts.iter().filter(|verdict| verdict.status() == status).count()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [passed, failed, invalid] =
            [Status::Passed, Status::Failed, Status::Invalid].map(|it| self.count(it));
        write!(f, "{passed} passed, {failed} failed, {invalid} invalid")?;
        match self.broken_files.len() {
            0 => Ok(()),
            files => write!(f, "; {} did not compile", crate::source::counted(files, "file")),
        }
    }
}
