//! What the state does not keep: runs, diagnostics, evidence, and where each fact came from.

use foldhash::HashMap;
use whip_ir::{EffectId, InstanceId, RunId, RunRecord, Span, Text, Timestamp, text};
use whip_kernel::{Change, Entry, Event, FactId, FiringId, State, Step};

use crate::diagnostic::diagnostic;
use crate::record;

/// Watches a fold that retains everything.
#[derive(Default)]
pub struct Recorder {
    sequence: u64,
    origins: HashMap<FactId, Origin>,
    runs: Vec<PastRun>,
    /// Into `runs`.
    last_run: HashMap<EffectId, usize>,
    commits: Vec<PastCommit>,
    diagnostics: Vec<record::Diagnostic>,
    children: Vec<(EffectId, InstanceId)>,
}

/// An instance with its whole past.
pub struct History {
    pub state: State,
    past: Recorder,
}

struct Origin {
    epoch: usize,
    span: Option<(Span, &'static str)>,
}

struct PastRun {
    id: RunId,
    provider: Text,
    status: &'static str,
    started_at: Timestamp,
    /// With the sequence number of the event that ended it.
    ended: Option<(u64, Timestamp)>,
    cancel_requested: bool,
    record: RunRecord,
}

struct PastCommit {
    sequence: u64,
    at: Timestamp,
    firing: FiringId,
}

/// The firing that a step belongs to, just after it was applied.
pub(crate) fn firing_of(state: &State, step: &Step) -> Option<FiringId> {
    match step {
        Step::Admit { .. } => state.firings.keys().next_back().copied(),
        Step::Continue { firing, .. } => Some(*firing),
    }
}

impl Recorder {
    /// Takes note of an event that has just been applied. Returns its sequence number.
    pub fn observe(&mut self, state: &State, entry: &Entry, changes: &[Change]) -> u64 {
        let sequence = std::mem::replace(&mut self.sequence, state.sequence) + 1;
        for change in changes {
            match change {
                Change::FactAdded { id, position, .. } => {
                    self.origins.insert(*id, origin(state, &entry.event, *position));
                }
                Change::FactRemoved(id, _) => {
                    self.origins.remove(id);
                }
                Change::Moved { .. } | Change::Touched(_) => {}
            }
        }
        let ended = Some((sequence, entry.at));
        match &entry.event {
            Event::Committed(commit) => {
                let firing = firing_of(state, &commit.step);
                self.commits.extend(firing.map(|firing| PastCommit {
                    sequence,
                    at: entry.at,
                    firing,
                }));
            }
            Event::RunStarted { effect, start } => self.start_run(state, *effect, &start.provider),
            Event::CancelRequested { effect, .. } => {
                self.live_run(*effect).into_iter().for_each(|run| run.cancel_requested = true);
            }
            Event::Requeued { effect, crashed, .. } => {
                let status = if *crashed { "lease_expired" } else { "cancelled" };
                self.live_run(*effect)
                    .into_iter()
                    .for_each(|run| (run.status, run.ended) = (status, ended));
            }
            Event::Settled(settlement) => {
                if let Some(run) = self.live_run(settlement.effect) {
                    (run.status, run.ended) = (settlement.outcome.ending().into(), ended);
                    run.record = settlement.record.clone();
                }
            }
            Event::ChildStarted { effect, child, .. } => self.children.push((*effect, *child)),
            _ => {}
        }
        self.diagnostics.extend(diagnostic(state, &entry.event, sequence));
        sequence
    }

    pub fn finish(self, state: State) -> History {
        History { state, past: self }
    }

    fn start_run(&mut self, state: &State, effect: EffectId, provider: &Text) {
        let Some(id) = state.effects.get(&effect).and_then(|it| it.run_id(state.id, effect)) else {
            return;
        };
        self.last_run.insert(effect, self.runs.len());
        self.runs.push(PastRun {
            id,
            provider: provider.clone(),
            status: "running",
            started_at: state.updated_at,
            ended: None,
            cancel_requested: false,
            record: RunRecord::default(),
        });
    }

    fn live_run(&mut self, effect: EffectId) -> Option<&mut PastRun> {
        self.runs.get_mut(*self.last_run.get(&effect)?).filter(|run| run.ended.is_none())
    }
}

fn origin(state: &State, event: &Event, position: usize) -> Origin {
    let firing = |step| state.firings.get(&firing_of(state, step)?);
    match event {
        Event::Seeded { table, .. } => {
            let row =
                state.version().workflow().tables.get(table).and_then(|it| it.rows.get(position));
            Origin { epoch: state.epoch(), span: row.map(|(_, span)| (*span, "table_row")) }
        }
        Event::Committed(commit) if let Some(firing) = firing(&commit.step) => {
            Origin { epoch: firing.epoch, span: Some((state.rule_of(firing).1.span, "rule")) }
        }
        _ => Origin { epoch: state.epoch(), span: None },
    }
}

impl History {
    /// The live facts, oldest first.
    pub fn facts(&self) -> impl Iterator<Item = record::Fact> {
        self.state.facts.all().into_iter().map(|(id, fact)| {
            let origin = self.past.origins.get(&id);
            let epoch = origin.map_or(0, |origin| origin.epoch);
            let version = &self.state.versions[epoch];
            let locate = |(span, construct)| record::Span {
                construct: Some(construct),
                ..record::Span::new(&version.program, span)
            };
            record::Fact {
                fact_id: self.state.id.part("fact", id.0),
                name: fact.name.clone(),
                key: record::fact_key(fact),
                value: fact.value.clone(),
                provenance_class: record::provenance_class(fact),
                program_version_id: record::version_id(version.id),
                revision_epoch: epoch,
                source_span: origin.and_then(|origin| origin.span).map(locate),
            }
        })
    }

    pub fn effects(&self) -> impl Iterator<Item = record::Effect> {
        self.state.effects.iter().map(|(id, effect)| record::Effect::of(&self.state, *id, effect))
    }

    pub fn runs(&self) -> impl Iterator<Item = record::Run> {
        self.past.runs.iter().map(|run| record::Run {
            run_id: run.id.into(),
            effect_id: self.state.id.effect(run.id.effect),
            provider: run.provider.clone(),
            worker_id: record::WORKER,
            status: run.status,
            started_at: run.started_at,
            completed_at: run.ended.map(|(_, at)| at),
            cancel_requested: run.cancel_requested,
            artifact_count: run.record.artifacts.len(),
        })
    }

    pub fn diagnostics(&self) -> &[record::Diagnostic] {
        &self.past.diagnostics
    }

    pub fn artifacts(&self) -> impl Iterator<Item = record::Artifact> {
        self.past.runs.iter().flat_map(|run| {
            let (sequence, at) = run.ended.unwrap_or((0, run.started_at));
            run.record.artifacts.iter().enumerate().map(move |(index, artifact)| record::Artifact {
                artifact_id: run.id.instance.part("art", format_args!("{sequence}_{index}")),
                run_id: run.id.into(),
                kind: artifact.kind.clone(),
                path: artifact
                    .path
                    .clone()
                    .unwrap_or_else(|| text!("whip://{}/{}", run.id, artifact.kind)),
                mime_type: artifact.mime_type.clone(),
                content_hash: artifact.content_hash.map(|hash| text!("{hash}")),
                created_at: at,
            })
        })
    }

    /// That of commits and that of runs, oldest first.
    pub fn evidence(&self) -> Vec<record::Evidence> {
        let mut all: Vec<_> = self.commit_evidence().chain(self.run_evidence()).collect();
        all.sort_by_key(|(sequence, _)| *sequence);
        all.into_iter().map(|(_, evidence)| evidence).collect()
    }

    /// The effect that started each child, and the child.
    pub fn children(&self) -> &[(EffectId, InstanceId)] {
        &self.past.children
    }

    /// None unless the effect is a question that has been asked.
    pub fn inbox_item(&self, id: EffectId) -> Option<record::InboxItem> {
        let effect =
            self.state.effects.get(&id).filter(|it| it.kind == whip_ir::EffectKind::Ask)?;
        let asked_at = self.past.runs.get(*self.past.last_run.get(&id)?)?.started_at;
        Some(record::InboxItem::new(self.state.id, id, asked_at, &effect.input, effect.outcome()))
    }

    fn commit_evidence(&self) -> impl Iterator<Item = (u64, record::Evidence)> {
        let id = self.state.id;
        self.past.commits.iter().filter_map(move |PastCommit { sequence, at, firing }| {
            let (rule, _) = self.state.rule_of(self.state.firings.get(firing)?);
            let evidence = record::Evidence {
                evidence_id: id.part("evd", sequence),
                instance_id: id.into(),
                kind: "rule.committed".into(),
                subject_type: "rule_commit",
                subject_id: id.event(*sequence),
                summary: text!("rule `{rule}` committed"),
                metadata: whip_ir::object! { "rule": rule },
                causation_id: id.event(*sequence),
                correlation_id: id.part("fir", firing.0),
                created_at: *at,
            };
            Some((*sequence, evidence))
        })
    }

    pub(crate) fn run_evidence(&self) -> impl Iterator<Item = (u64, record::Evidence)> {
        let id = self.state.id;
        self.past.runs.iter().flat_map(move |run| {
            let (sequence, at) = run.ended.unwrap_or((0, run.started_at));
            run.record.evidence.iter().enumerate().map(move |(index, given)| {
                let evidence = record::Evidence {
                    evidence_id: id.part("evd", format_args!("{sequence}_{index}")),
                    instance_id: id.into(),
                    kind: given.kind.clone(),
                    subject_type: "run",
                    subject_id: run.id.into(),
                    summary: given.summary.clone(),
                    metadata: given.metadata.clone(),
                    causation_id: id.event(sequence),
                    correlation_id: id.effect(run.id.effect),
                    created_at: at,
                };
                (sequence, evidence)
            })
        })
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
