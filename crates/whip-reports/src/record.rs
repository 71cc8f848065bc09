//! The public shapes. A field may be added to one, but never removed or retyped.

use serde::Serialize;
use serde_json::Value as Json;
use whip_ir::{Digest, EffectId, InstanceId, Outcome, Program, Text, Timestamp, Value, text};
use whip_kernel::{InstanceStatus, State};

/// The `worker_id` of every run.
pub const WORKER: &str = "whip-worker";

pub use whip_ir::program_id;

pub fn version_id(version: Digest) -> Text {
    text!("ver_{version:.24}")
}

#[derive(Clone, Debug, Serialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub construct: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Instance {
    pub instance_id: Text,
    pub workflow: Text,
    pub program_id: Text,
    pub version_id: Text,
    pub revision_epoch: usize,
    pub status: Text,
    pub input: Value,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub event_id: Text,
    pub instance_id: Text,
    pub sequence: u64,
    pub event_type: Text,
    pub payload: Json,
    pub occurred_at: Timestamp,
    pub source: &'static str,
    pub causation_id: Option<Text>,
    pub correlation_id: Option<Text>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fact {
    pub fact_id: Text,
    pub name: Text,
    pub key: Text,
    pub value: Value,
    pub provenance_class: &'static str,
    pub program_version_id: Text,
    pub revision_epoch: usize,
    pub source_span: Option<Span>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub effect_id: Text,
    pub kind: &'static str,
    pub target: Option<Text>,
    pub status: &'static str,
    pub input: Value,
    pub profile: Option<Text>,
    pub policy_block_reason: Option<Text>,
    pub policy_block: Option<PolicyBlock>,
    pub cancel_requested: bool,
    pub created_by_rule: Text,
    pub required_capabilities: Vec<Text>,
    pub program_version_id: Text,
    pub revision_epoch: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct PolicyBlock {
    pub category: &'static str,
    pub detail: Text,
}

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub run_id: Text,
    pub effect_id: Text,
    pub provider: Text,
    pub worker_id: &'static str,
    pub status: &'static str,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub cancel_requested: bool,
    pub artifact_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    pub diagnostic_id: Text,
    pub instance_id: Text,
    pub severity: Severity,
    pub code: Text,
    pub message: Text,
    pub source_span: Option<Span>,
    pub event_id: Text,
    pub effect_id: Option<Text>,
    pub run_id: Option<Text>,
    pub program_id: Text,
    pub program_version_id: Text,
    pub subject_type: &'static str,
    pub subject_id: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assertion_id: Option<Text>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub evidence_id: Text,
    pub instance_id: Text,
    pub kind: Text,
    pub subject_type: &'static str,
    pub subject_id: Text,
    pub summary: Text,
    pub metadata: Value,
    pub causation_id: Text,
    pub correlation_id: Text,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub evidence_id: Text,
    pub relation: &'static str,
    pub target_type: &'static str,
    pub target_id: Text,
}

#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    pub artifact_id: Text,
    pub run_id: Text,
    pub kind: Text,
    pub path: Text,
    pub mime_type: Text,
    pub content_hash: Option<Text>,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Serialize)]
pub struct Terminal {
    pub event_id: Text,
    pub event_type: &'static str,
    pub status: InstanceStatus,
    pub name: Text,
    pub payload: Value,
}

#[derive(Clone, Debug, Serialize)]
pub struct InboxItem {
    pub inbox_item_id: Text,
    pub instance_id: Text,
    pub effect_id: Text,
    pub status: &'static str,
    pub prompt: Text,
    pub choices: Vec<Value>,
    pub freeform_allowed: bool,
    pub severity: &'static str,
    pub created_at: Timestamp,
    pub answer: Option<Value>,
}

impl Span {
    pub fn new(program: &Program, span: whip_ir::Span) -> Self {
        let path = program.bundle.files.get(span.file as usize).map(|file| file.path.clone());
        Self { start: span.start, end: span.end, path, construct: None }
    }
}

impl Instance {
    pub fn of(state: &State) -> Self {
        let workflow = state.version().workflow().name.clone();
        Self {
            instance_id: state.id.into(),
            program_id: program_id(&workflow),
            workflow,
            version_id: version_id(state.version().id),
            revision_epoch: state.epoch(),
            status: text!("{}", state.status),
            input: state.input.clone(),
            created_at: state.started_at,
            updated_at: state.updated_at,
        }
    }
}

impl Effect {
    pub fn of(state: &State, id: EffectId, effect: &whip_kernel::Effect) -> Self {
        let (rule, _) = state.requester(effect);
        let blockage = match &effect.stage {
            whip_kernel::Stage::Blocked(blockage) => Some(blockage),
            _ => None,
        };
        let block = |why: &whip_ir::Blockage| PolicyBlock {
            category: why.category.into(),
            detail: why.detail.clone(),
        };
        Self {
            effect_id: state.id.effect(id),
            kind: effect.kind.name(),
            target: effect.target.clone(),
            status: effect.status().name(),
            input: public_input(effect).merge(&whip_ir::object! { "rule": rule }),
            profile: state.profile_of(effect).cloned(),
            policy_block_reason: blockage.map(|blockage| blockage.detail.clone()),
            policy_block: blockage.map(block),
            cancel_requested: effect.cancel_requested,
            created_by_rule: rule.clone(),
            required_capabilities: state.request_of(effect).requires.clone(),
            program_version_id: version_id(state.versions[effect.epoch].id),
            revision_epoch: effect.epoch,
        }
    }
}

/// A coercion's prompt is kept in pieces around its output format, and shown as one text.
fn public_input(effect: &whip_kernel::Effect) -> Value {
    let Value::Array(pieces) = effect.input.get("prompt") else { return effect.input.clone() };
    let pieces: Vec<_> = pieces.iter().filter_map(Value::as_str).collect();
    effect.input.merge(&whip_ir::object! { "prompt": pieces.join("{{ ctx.output_format }}") })
}

impl Terminal {
    pub fn of(state: &State) -> Option<Self> {
        let (sequence, terminal) = state.terminal.as_ref()?;
        let completed = state.status == InstanceStatus::Completed;
        Some(Self {
            event_id: state.id.event(*sequence),
            event_type: if completed { "workflow.completed" } else { "workflow.failed" },
            status: state.status,
            name: terminal.name.clone(),
            payload: terminal.payload.clone(),
        })
    }
}

impl InboxItem {
    /// A question with this input, and the outcome of its effect if it has one.
    pub fn new(
        instance: InstanceId,
        effect: EffectId,
        asked_at: Timestamp,
        input: &Value,
        outcome: Option<&Outcome>,
    ) -> Self {
        let (status, answer) = match outcome {
            None => ("pending", None),
            Some(Outcome::Completed(answer)) => ("answered", Some(answer)),
            Some(_) => ("cancelled", None),
        };
        let shown = |answer: &Value| {
            Value::object(
                ["answered_by", "choice", "text"].map(|name| (name, answer.get(name).clone())),
            )
        };
        Self {
            inbox_item_id: instance.inbox_item(effect),
            instance_id: instance.into(),
            effect_id: instance.effect(effect),
            status,
            prompt: input.get("prompt").to_text(),
            choices: input.get("choices").items().to_vec(),
            freeform_allowed: input.get("choices").is_null(),
            severity: "normal",
            created_at: asked_at,
            answer: answer.map(shown),
        }
    }
}

pub(crate) fn fact_key(fact: &whip_kernel::Fact) -> Text {
    text!("{}:{:.32}", fact.name, Digest::of(fact.value.to_string()))
}

pub(crate) fn provenance_class(fact: &whip_kernel::Fact) -> &'static str {
    use whip_kernel::Provenance::*;
    match fact.provenance {
        Rule => "rule",
        Table => "table",
        Import => "import",
        Ingest => "ingest",
        Effect => "effect",
        Input | External => "external",
    }
}
