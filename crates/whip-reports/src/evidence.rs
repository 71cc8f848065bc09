//! What commits and runs leave on record.

use whip_ir::{RunId, RunRecord, Text, Timestamp, Value, object, text};
use whip_kernel::{Change, Entry, Event, State};

use crate::history::{firing_of, own_sequence};
use crate::record;

/// The evidence of an entry that has just been applied.
pub fn evidence(state: &State, entry: &Entry, changes: &[Change]) -> Vec<record::Evidence> {
    let (id, sequence) = (state.id, own_sequence(state, changes));
    match &entry.event {
        Event::Committed(commit) => {
            let firing =
                firing_of(state, &commit.step).and_then(|id| state.firings.get_key_value(&id));
            Vec::from_iter(firing.map(|(number, firing)| record::Evidence {
                evidence_id: id.part("evd", sequence),
                instance_id: id.into(),
                kind: "rule.committed".into(),
                subject_type: "rule_commit",
                subject_id: id.event(sequence),
                summary: text!("rule `{}` committed", state.rule_of(firing).0),
                metadata: object! { "rule": state.rule_of(firing).0 },
                causation_id: id.event(sequence),
                correlation_id: id.part("fir", number.0),
                created_at: entry.at,
            }))
        }
        Event::Settled(settled) => {
            let run =
                state.effects.get(&settled.effect).and_then(|it| it.run_id(id, settled.effect));
            run.into_iter()
                .flat_map(|run| of_run(run, &settled.record, sequence, entry.at))
                .collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn of_run(
    run: RunId,
    record: &RunRecord,
    sequence: u64,
    at: Timestamp,
) -> impl Iterator<Item = record::Evidence> {
    let id = run.instance;
    record.evidence.iter().enumerate().map(move |(index, given)| record::Evidence {
        evidence_id: id.part("evd", format_args!("{sequence}_{index}")),
        instance_id: id.into(),
        kind: given.kind.clone(),
        subject_type: "run",
        subject_id: run.into(),
        summary: given.summary.clone(),
        metadata: match given.kind.as_str() {
            "agent.turn.provider" => given.metadata.merge(&turn_members(run, record, sequence, at)),
            _ => given.metadata.clone(),
        },
        causation_id: id.event(sequence),
        correlation_id: id.effect(run.effect),
        created_at: at,
    })
}

pub(crate) fn artifacts(
    run: RunId,
    record: &RunRecord,
    sequence: u64,
    at: Timestamp,
) -> impl Iterator<Item = record::Artifact> {
    record.artifacts.iter().enumerate().map(move |(index, artifact)| record::Artifact {
        artifact_id: run.instance.part("art", format_args!("{sequence}_{index}")),
        run_id: run.into(),
        kind: artifact.kind.clone(),
        path: artifact.path.clone().unwrap_or_else(|| text!("whip://{run}/{}", artifact.kind)),
        mime_type: artifact.mime_type.clone(),
        content_hash: artifact.content_hash.map(|hash| text!("{hash}")),
        created_at: at,
    })
}

/// The members of a turn's evidence that need ids, which its provider does not know.
fn turn_members(run: RunId, record: &RunRecord, sequence: u64, at: Timestamp) -> Value {
    let artifacts: Vec<_> = artifacts(run, record, sequence, at).collect();
    let entry = |artifact: &record::Artifact| {
        object! {
            "artifact_id": &artifact.artifact_id,
            "content_hash": artifact.content_hash.as_ref().map(|hash| object! { "algorithm": "sha256", "value": hash }),
            "kind": &artifact.kind,
            "mime_type": &artifact.mime_type,
            "redaction_status": "unredacted_metadata_only",
            "required": false,
            "retention_policy": "provider_default",
            "uri": object! { "type": if artifact.path.contains("://") { "ref" } else { "path" }, "value": &artifact.path },
        }
    };
    object! {
        "artifact_ids": Value::array(artifacts.iter().map(|artifact| &artifact.artifact_id)),
        "artifact_manifest": object! {
            "entries": Value::array(artifacts.iter().map(entry)),
            "entry_count": artifacts.len(),
            "schema_version": "whipplescript.artifact_manifest.v1",
        },
        "effect_id": run.instance.effect(run.effect),
    }
}

impl record::Evidence {
    pub fn links(&self) -> [record::Link; 2] {
        let link = |relation, target_type, target_id: &Text| record::Link {
            evidence_id: self.evidence_id.clone(),
            relation,
            target_type,
            target_id: target_id.clone(),
        };
        let whole = if self.subject_type == "run" { "effect" } else { "firing" };
        [
            link("caused_by", "event", &self.causation_id),
            link("belongs_to", whole, &self.correlation_id),
        ]
    }
}
