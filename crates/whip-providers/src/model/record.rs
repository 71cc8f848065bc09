//! The report of a run, and the evidence that it leaves: sizes and shapes, never content.

use whip_ir::{
    Artifact, Digest, Evidence, Job, Outcome, Report, RunRecord, Text, Usage, Value, object, text,
};

use super::Scrubber;
use super::journal::Halt;

/// How a run ended, fit to be stored.
pub(crate) struct Ended {
    outcome: Outcome,
    provider_text: Option<Text>,
}

impl Ended {
    pub(crate) fn new(result: Result<Value, Halt>, scrubber: &Scrubber) -> Self {
        match result {
            Ok(value) => Outcome::Completed(value).into(),
            Err(Halt::Stopped) => Outcome::Cancelled("the run was stopped".into()).into(),
            Err(Halt::TimedOut(reason)) => Outcome::TimedOut(reason).into(),
            Err(Halt::Failed(failure, said)) => {
                let provider_text =
                    said.map(|said| scrubber.provider_text(&said)).filter(|said| !said.is_empty());
                Self {
                    outcome: Outcome::Failed(failure),
                    provider_text: provider_text.map(Text::from),
                }
            }
        }
    }

    /// One line for people. Only here does a failure carry its provider's words.
    fn summary(&self, success: &str) -> Text {
        match (&self.outcome, &self.provider_text) {
            (Outcome::Completed(_), _) => success.into(),
            (Outcome::Failed(failure), Some(said)) => text!("{} ({said})", failure.reason),
            (Outcome::Failed(failure), None) => failure.reason.clone(),
            (Outcome::TimedOut(reason) | Outcome::Cancelled(reason), _) => reason.clone(),
        }
    }

    fn status(&self) -> &'static str {
        self.outcome.ending().into()
    }
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, provider_text: None }
    }
}

pub(crate) fn usage(usage: Usage) -> Value {
    object! {
        "calls": usage.calls,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_micro_usd": usage.cost,
        "unpriced": usage.unpriced_calls > 0,
    }
}

pub(super) fn coercion(ended: Ended, metadata: Value) -> Report {
    let summary = ended.summary("coerce succeeded");
    let evidence = vec![evidence("schema.coerce.provider", summary.clone(), metadata.clone())];
    let record = RunRecord { summary: Some(summary), metadata, evidence, artifacts: Vec::new() };
    Report { record, ..ended.outcome.into() }
}

/// What a turn has to tell besides its outcome.
#[derive(Default)]
pub(crate) struct TurnRecord {
    /// The run's metadata, which its evidence repeats.
    pub(crate) metadata: Value,
    pub(crate) skills: Vec<Text>,
    pub(crate) evidence: Vec<Evidence>,
}

pub(crate) fn turn(job: &Job, ended: Ended, told: TurnRecord) -> Report {
    let said = match &ended.outcome {
        Outcome::Completed(value) => value.get("summary").as_text(),
        _ => None,
    };
    let failure = ended.outcome.failure().map(|failure| {
        object! { "error_kind": failure.class.map(<&str>::from), "message": ended.summary("") }
    });
    let terminal = object! {
        "agent": job.target.as_ref(),
        "profile": job.agent().map(|agent| &agent.profile),
        "status": ended.status(),
        "stdout": said.map(|said| object! { "redacted": true, "bytes": said.len(), "chars": said.chars().count() }),
        "exit_code": ended.outcome.failure().map(|failure| failure.details.get("exit_code")),
        "failure": failure,
    };
    let artifact = |kind: &str, content_hash| Artifact {
        kind: kind.into(),
        path: None,
        mime_type: "text/plain".into(),
        content_hash,
    };
    let artifacts = vec![
        artifact("transcript_ref", None),
        artifact("stdout_ref", said.map(|said| Digest::of(said.as_bytes()))),
    ];
    let skills = evidence(
        "skills.injected",
        text!("{} skills", told.skills.len()),
        object! { "skills": Value::array(told.skills) },
    );
    let terminal =
        evidence("agent.turn.provider", ended.status().into(), terminal.merge(&told.metadata));
    let evidence = [skills].into_iter().chain(told.evidence).chain([terminal]).collect();
    // The outcome holds a completed turn's summary already.
    let summary = said.is_none().then(|| ended.summary(""));
    Report {
        record: RunRecord { summary, metadata: told.metadata, evidence, artifacts },
        ..ended.outcome.into()
    }
}

pub(crate) fn evidence(kind: &str, summary: Text, metadata: Value) -> Evidence {
    Evidence { kind: kind.into(), summary, metadata }
}
