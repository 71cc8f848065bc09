//! What an idle instance waits for.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use whip_ir::{EffectId, EffectKind, IndexMap, Origin, READY_ISSUE, Text};
use whip_kernel::{Effect, InstanceStatus, Stage, State};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Wait {
    pub kind: &'static str,
    /// Completes "waiting for ..".
    pub description: String,
    /// How many effects wait alike.
    pub count: usize,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)?;
        if self.count > 1 { write!(f, " ({} effects)", self.count) } else { Ok(()) }
    }
}

/// Unsettled effects first, then what could come from outside.
pub fn waits(state: &State) -> Vec<Wait> {
    let mut waits = IndexMap::<_, usize>::new();
    if state.status.is_final() {
        return Vec::new();
    }
    if state.status == InstanceStatus::Paused {
        waits.insert(("operator", format!("`whip resume {}`", state.id)), 1);
    }
    let unsettled = state.effects.iter().filter(|(_, effect)| effect.outcome().is_none());
    let all = unsettled.map(|(id, effect)| effect_wait(state, *id, effect)).chain(outside(state));
    all.for_each(|wait| *waits.entry(wait).or_default() += 1);
    waits
        .into_iter()
        .map(|((kind, description), count)| Wait { kind, description, count })
        .collect()
}

fn effect_wait(state: &State, id: EffectId, effect: &Effect) -> (&'static str, String) {
    let target: String = effect.target.iter().map(|target| format!(" `{target}`")).collect();
    let what = format!("{}{target} in rule `{}`", effect.kind.name(), state.requester(effect).0);
    match (&effect.stage, effect.kind, effect.due()) {
        (Stage::Blocked(why), ..) => {
            ("blocked", format!("{what}, which is blocked: {}", why.detail))
        }
        (_, _, Some(due)) => ("timer", format!("{what}, due at {due:.0}")),
        (Stage::Running(_), EffectKind::Ask, _) => {
            let (item, prompt) = (state.id.inbox_item(id), effect.input.get("prompt").excerpt());
            ("person", format!("an answer to {prompt}: whip inbox answer {item}"))
        }
        (Stage::Running(_), EffectKind::Invoke, _) => ("child", what),
        (Stage::Running(_), ..) => ("run", format!("{what}, which is running")),
        _ => ("queued", format!("{what}, which is queued")),
    }
}

fn outside(state: &State) -> impl Iterator<Item = (&'static str, String)> {
    let (version, workflow) = (state.version(), state.version().workflow());
    let signal =
        |name: &Text| match workflow.sources.iter().find(|(_, source)| source.signal == *name) {
            Some((source, declared)) => match &declared.origin {
                Origin::Clock(clock)
                    if let Some(next) = clock.next_after(state.started_at, state.updated_at) =>
                {
                    ("clock", format!("source `{source}`, next due at {next:.0}"))
                }
                _ => ("source", format!("signal `{name}` from source `{source}`")),
            },
            None => ("signal", format!("signal `{name}`")),
        };
    let signals = workflow.signals.keys().filter(|name| version.mentions(name)).map(signal);
    let channels =
        workflow.channels.keys().filter(|name| version.mentions(&format!("message.{name}")));
    let trackers = workflow.trackers.iter().filter(|_| version.mentions(READY_ISSUE));
    signals
        .chain(channels.map(|name| ("message", format!("a message on channel `{name}`"))))
        .chain(trackers.map(|name| ("issue", format!("a ready issue in tracker `{name}`"))))
}
