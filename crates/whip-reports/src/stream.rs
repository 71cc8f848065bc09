//! The lines of `run --stream ndjson`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::assertions::ExecutableSpec;
use crate::{RunReport, StepReport, WorkerReport, record};

/// One line of a run's stream. Skip events that you do not know.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "schema", rename = "whipplescript.dev_stream.v0")]
pub struct StreamLine<'a> {
    /// From 0.
    pub sequence: u64,
    #[serde(flatten)]
    pub event: StreamEvent<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", content = "data")]
pub enum StreamEvent<'a> {
    /// The first line.
    #[serde(rename = "dev.started")]
    Started {
        instance_id: &'a str,
        program_id: &'a str,
        version_id: &'a str,
        workflow: &'a str,
        provider: &'a str,
    },
    /// Each event of the log comes exactly once, and in order.
    #[serde(rename = "dev.events")]
    Events { instance_id: String, after_sequence: u64, count: usize, events: Vec<record::Event> },
    #[serde(rename = "dev.evidence")]
    Evidence { instance_id: String, count: usize, evidence: Vec<record::Evidence> },
    #[serde(rename = "dev.step")]
    Step(StepReport),
    #[serde(rename = "dev.worker")]
    Worker(WorkerReport),
    #[serde(rename = "dev.idle")]
    Idle { instance_id: String, iterations: u64 },
    #[serde(rename = "dev.assertions")]
    Assertions(&'a ExecutableSpec),
    /// The last line.
    #[serde(rename = "dev.report")]
    Report(&'a RunReport),
}
