//! The log reduced to the lifecycles of effects, and a check of those that knows nothing of the kernel.

mod check;

pub use check::{Breach, check};
use serde::Serialize;
use whip_ir::{EffectId, RunId, Text};
use whip_kernel::{CancelPolicy, Change, Entry, Event, InstanceStatus, State};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Record {
    pub sequence: u64,
    pub event: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Step {
    EffectCreated {
        effect_id: Text,
    },
    EffectClaimed {
        effect_id: Text,
    },
    RunStarted {
        effect_id: Text,
        run_id: Text,
    },
    LeaseExpired {
        effect_id: Text,
        run_id: Text,
    },
    /// The run gave its effect back with no result.
    RunRequeued {
        effect_id: Text,
        run_id: Text,
    },
    ProviderDiagnostic {
        effect_id: Text,
        run_id: Text,
    },
    EffectTerminal {
        effect_id: Text,
        run_id: Option<Text>,
        status: &'static str,
    },
    EffectBlocked {
        effect_id: Text,
        status: &'static str,
    },
    EffectRetried {
        effect_id: Text,
    },
    /// Before any run.
    EffectCancelled {
        effect_id: Text,
    },
    EffectCancellationRequested {
        effect_id: Text,
    },
    RevisionActivated {
        from_epoch: usize,
        to_epoch: usize,
        cancellation_policy: CancelPolicy,
    },
    /// Each effect as it was at the cut: its id, its status and its live run.
    ContextRestored {
        effects: Vec<(Text, &'static str, Option<Text>)>,
    },
    InstancePaused,
    InstanceResumed,
    InstanceCompleted,
    InstanceCancelled,
    InstanceFailed {
        automatically: bool,
    },
}

/// Watches a fold that retains everything.
#[derive(Default)]
pub struct Tracer {
    pub records: Vec<Record>,
}

impl Tracer {
    pub fn observe(&mut self, state: &State, entry: &Entry, changes: &[Change]) {
        let created = changes.iter().filter_map(|change| match change {
            Change::Moved { effect, from: None } => {
                Some(Step::EffectCreated { effect_id: state.id.effect(*effect) })
            }
            _ => None,
        });
        let own = match crate::log::subject(&entry.event) {
            Some(effect) => effect_steps(state, effect, &entry.event).unwrap_or_default(),
            None => Vec::from_iter(instance_step(state, &entry.event)),
        };
        for event in created.chain(own) {
            self.records.push(Record { sequence: self.records.len() as u64 + 1, event });
        }
    }
}

fn effect_steps(state: &State, id: EffectId, event: &Event) -> Option<Vec<Step>> {
    let (effect, effect_id) = (state.effects.get(&id)?, state.id.effect(id));
    let run_id = Text::from(RunId { instance: state.id, effect: id, attempt: effect.attempts });
    let status = effect.status().name();
    Some(match event {
        Event::Blocked { .. } => vec![Step::EffectBlocked { effect_id, status }],
        Event::RunStarted { .. } => vec![
            Step::EffectClaimed { effect_id: effect_id.clone() },
            Step::RunStarted { effect_id, run_id },
        ],
        Event::Requeued { crashed: true, .. } => vec![Step::LeaseExpired { effect_id, run_id }],
        Event::Requeued { .. } => vec![Step::RunRequeued { effect_id, run_id }],
        Event::CancelRequested { .. } => vec![Step::EffectCancellationRequested { effect_id }],
        Event::Retried { .. } => vec![Step::EffectRetried { effect_id }],
        Event::Settled(_) => match effect.run_id(state.id, id).map(Text::from) {
            None if status == "cancelled" => vec![Step::EffectCancelled { effect_id }],
            run_id => {
                let failed = run_id.clone().filter(|_| status == "failed");
                let said = failed.map(|run_id| Step::ProviderDiagnostic {
                    effect_id: effect_id.clone(),
                    run_id,
                });
                said.into_iter()
                    .chain([Step::EffectTerminal { effect_id, run_id, status }])
                    .collect()
            }
        },
        _ => return None,
    })
}

fn instance_step(state: &State, event: &Event) -> Option<Step> {
    Some(match (event, state.status) {
        (Event::Ended(_), InstanceStatus::Completed) => Step::InstanceCompleted,
        (Event::Ended(_), _) => Step::InstanceFailed { automatically: false },
        (Event::Transitioned { .. }, InstanceStatus::Paused) => Step::InstancePaused,
        (Event::Transitioned { .. }, InstanceStatus::Running) => Step::InstanceResumed,
        (Event::Transitioned { .. }, InstanceStatus::Cancelled) => Step::InstanceCancelled,
        (Event::Transitioned { .. }, _) => Step::InstanceFailed { automatically: true },
        (Event::Revised(revision), _) => Step::RevisionActivated {
            from_epoch: state.epoch() - 1,
            to_epoch: state.epoch(),
            cancellation_policy: revision.policy,
        },
        (Event::Restored { .. }, _) => {
            let effect = |(id, effect): (&EffectId, &whip_kernel::Effect)| {
                let live = effect.run().and(effect.run_id(state.id, *id)).map(Text::from);
                (state.id.effect(*id), effect.status().name(), live)
            };
            Step::ContextRestored { effects: state.effects.iter().map(effect).collect() }
        }
        _ => return None,
    })
}
