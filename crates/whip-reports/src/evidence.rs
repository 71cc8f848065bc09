//! What commits and runs leave on record.

use whip_ir::{
    Digest, EffectKind, ErrorClass, Evidence, Failure, Outcome, RunId, RunRecord, Timestamp, Value,
    object, text,
};
use whip_kernel::{Change, Effect, Entry, Event, Settlement, State};

use crate::history::{firing_of, own_sequence};
use crate::{ArtifactManifest, record};

/// The evidence of an entry that has just been applied.
pub fn evidence(state: &State, entry: &Entry, changes: &[Change]) -> Vec<record::Evidence> {
    let (id, sequence) = (state.id, own_sequence(state, changes));
    match &entry.event {
        Event::Committed(commit) => {
            let firing =
                firing_of(state, &commit.step).and_then(|id| state.firings.get_key_value(&id));
            Vec::from_iter(firing.map(|(number, firing)| record::Evidence {
                evidence_id: id.part("evd", sequence).into(),
                instance_id: id.into(),
                kind: "rule.committed".into(),
                subject_type: "rule_commit",
                subject_id: id.event(sequence).into(),
                summary: format!("rule `{}` committed", state.rule_of(firing).0),
                metadata: object! { "rule": state.rule_of(firing).0 },
                causation_id: id.event(sequence).into(),
                correlation_id: id.part("fir", number.0).into(),
                created_at: entry.at,
            }))
        }
        Event::Settled(settled) => {
            let ended = EndedRun::new(state, settled, sequence);
            ended.map(|ended| ended.evidence(state)).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// A run that settled its effect.
pub(crate) struct EndedRun {
    run: RunId,
    is_turn: bool,
    outcome: Outcome,
    record: RunRecord,
    sequence: u64,
    at: Timestamp,
}

const TURN_ARTIFACTS: [&str; 2] = ["transcript_ref", "stdout_ref"];

impl EndedRun {
    pub(crate) fn new(state: &State, settled: &Settlement, sequence: u64) -> Option<Self> {
        let effect = state.effects.get(&settled.effect)?;
        Some(Self {
            run: effect.run_id(state.id, settled.effect)?,
            is_turn: effect.kind == EffectKind::Tell,
            outcome: settled.outcome.clone(),
            record: settled.record.clone(),
            sequence,
            at: state.updated_at,
        })
    }

    pub(crate) fn artifact_count(&self) -> usize {
        if self.is_turn { TURN_ARTIFACTS.len() } else { 0 }
    }

    pub(crate) fn artifacts(&self) -> impl Iterator<Item = record::Artifact> {
        TURN_ARTIFACTS.into_iter().take(self.artifact_count()).enumerate().map(|(index, kind)| {
            record::Artifact {
                artifact_id: self
                    .run
                    .instance
                    .part("art", format_args!("{}_{index}", self.sequence))
                    .into(),
                run_id: self.run.to_string(),
                kind: kind.into(),
                path: format!("whip://{}/{kind}", self.run),
                mime_type: "text/plain".into(),
                content_hash: self
                    .said()
                    .filter(|_| kind == "stdout_ref")
                    .map(|said| Digest::of(said).to_string()),
                created_at: self.at,
            }
        })
    }

    pub(crate) fn evidence(&self, state: &State) -> Vec<record::Evidence> {
        let (id, RunRecord { summary, metadata, evidence }) = (state.id, &self.record);
        let of_kind =
            |kind: &str, summary, metadata| Evidence { kind: kind.into(), summary, metadata };
        let mut all = evidence.clone();
        match state.effects.get(&self.run.effect) {
            Some(effect) if self.is_turn => {
                let skills = metadata.get("skills").items();
                let injected = object! { "skills": Value::array(skills) };
                all.insert(
                    0,
                    of_kind("skills.injected", text!("{} skills", skills.len()), injected),
                );
                let status: &str = self.outcome.ending().into();
                all.push(of_kind(
                    "agent.turn.provider",
                    status.into(),
                    self.turn(state, effect).merge(metadata),
                ));
            }
            Some(effect) if effect.kind == EffectKind::Coerce => {
                let summary =
                    summary.clone().unwrap_or_else(|| whip_kernel::summary(effect, &self.outcome));
                all.push(of_kind("schema.coerce.provider", summary, metadata.merge(&Value::Null)));
            }
            _ => {}
        }
        let record = |(index, Evidence { kind, summary, metadata })| record::Evidence {
            evidence_id: id.part("evd", format_args!("{}_{index}", self.sequence)).into(),
            instance_id: id.into(),
            kind: String::from(kind),
            subject_type: "run",
            subject_id: self.run.to_string(),
            summary: String::from(summary),
            metadata,
            causation_id: id.event(self.sequence).into(),
            correlation_id: id.effect(self.run.effect).into(),
            created_at: self.at,
        };
        all.into_iter().enumerate().map(record).collect()
    }

    fn said(&self) -> Option<&str> {
        let Outcome::Completed(turn) = &self.outcome else { return None };
        turn.get("summary").as_str()
    }

    /// How a turn ended, without anything that it said.
    fn turn(&self, state: &State, effect: &Effect) -> Value {
        let (artifacts, failure): (Vec<_>, _) =
            (self.artifacts().collect(), self.outcome.failure());
        let redacted = |said: &str| object! { "bytes": said.len(), "chars": said.chars().count(), "redacted": true };
        let complaint =
            |failure: &Failure| self.record.summary.as_ref().unwrap_or(&failure.reason).clone();
        let failed = |failure: &Failure| {
            object! {
                "adapter": effect.provider.as_ref(),
                "error_kind": failure.class.map(<&str>::from),
                "message": complaint(failure),
                "missing_config_keys": Value::array::<Value>([]),
                "phase": "run",
                "provider": effect.provider.as_ref(),
                "provider_session_id": Value::Null,
                "provider_thread_id": Value::Null,
                "raw": Value::Null,
                "recoverable": matches!(failure.class, Some(ErrorClass::Network | ErrorClass::Uncertain)),
                "retry_after": Value::Null,
                "workspace_id": Value::Null,
            }
        };
        object! {
            "agent": effect.target.as_ref(),
            "artifact_ids": Value::array(artifacts.iter().map(|artifact| artifact.artifact_id.as_str())),
            "artifact_manifest": ArtifactManifest::of(&artifacts).into_value(),
            "effect_id": state.id.effect(self.run.effect),
            "exit_code": failure.map(|failure| failure.details.get("exit_code")),
            "failure": failure.map(failed),
            "profile": state.profile_of(effect),
            "status": <&str>::from(self.outcome.ending()),
            "stderr": failure.map(|failure| redacted(&complaint(failure))),
            "stdout": self.said().map(redacted),
            "transcript": object! { "redacted": true },
        }
    }
}

impl record::Evidence {
    pub fn links(&self) -> [record::Link; 2] {
        let link = |relation, target_type, target_id: &String| record::Link {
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
