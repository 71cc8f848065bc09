//! What an operator can do to an instance.

use serde::{Deserialize, Serialize};
use whip_ir::{Category, EffectId, Ending, ErrorClass, Outcome, Text};

use super::Instance;
use crate::{Budget, Effect, Event, FiringId, InstanceStatus, Stage, Status, TallyKey};

/// Why an instance did not take a command. It changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Refusal {
    #[error("the instance is {0}, so it cannot take this")]
    Status(InstanceStatus),
    #[error("the workflow declares no {kind} `{name}`; it declares {declared}")]
    Undeclared { kind: Text, name: Text, declared: Text },
    #[error("{0}")]
    BadPayload(Text),
    #[error("`{0}` is not a pending question")]
    NotPending(Text),
    #[error("the answer must be one of the choices {choices}")]
    NotOffered { choices: Text },
    #[error("the instance has no effect `{0}`")]
    UnknownEffect(Text),
    #[error("`{effect}` is {status}; only an effect that failed or timed out can be retried")]
    NotRetryable { effect: Text, status: Text },
    #[error("no effect is uncertain; name the one to retry{}", hint(.0))]
    NothingUncertain(Option<Text>),
    #[error("the instance failed on `{0}`, and only a retry of that effect reopens it")]
    FailedOnAnother(Text),
    #[error("the instance cannot go on without what it held when it failed: {0}")]
    Lost(Text),
    #[error("`{0}` is not an open firing of this instance")]
    NotOpen(Text),
    #[error("the instance already has a cut called `{0}`")]
    CutExists(Text),
    #[error("the instance has no cut `{0}`")]
    UnknownCut(Text),
    #[error("a fork needs a completed turn of {0} with `thread continue`, and there is none")]
    NoThread(Text),
    #[error("an effect is running; fork the instance when it is idle")]
    EffectRunning,
}

fn hint(failed_on: &Option<Text>) -> String {
    failed_on.iter().map(|effect| format!(" (the instance failed on `{effect}`)")).collect()
}

impl Refusal {
    pub(crate) fn undeclared<'a>(
        kind: &str,
        name: &str,
        declared: impl Iterator<Item = &'a Text>,
    ) -> Self {
        let declared: Vec<_> = declared.map(|name| format!("`{name}`")).collect();
        let declared = if declared.is_empty() { "none".into() } else { declared.join(", ").into() };
        Self::Undeclared { kind: kind.into(), name: name.into(), declared }
    }
}

/// Each command returns the sequence number of its event.
impl Instance {
    pub fn pause(&mut self) -> Result<u64, Refusal> {
        self.transition(InstanceStatus::Running, InstanceStatus::Paused)
    }

    pub fn unpause(&mut self) -> Result<u64, Refusal> {
        self.transition(InstanceStatus::Paused, InstanceStatus::Running)
    }

    pub fn cancel(&mut self, reason: &str) -> Result<u64, Refusal> {
        self.require_open()?;
        let (status, reason) = (InstanceStatus::Cancelled, Some(reason.into()));
        let sequence = self.emit(Event::Transitioned { status, reason, cause: None });
        self.sweep();
        Ok(sequence)
    }

    /// Cancels one firing's effects and runs no more of its blocks. Returns its rule and how many
    /// effects that was.
    pub fn cancel_firing(
        &mut self,
        id: FiringId,
        reason: Text,
    ) -> Result<(u64, Text, usize), Refusal> {
        self.require_open()?;
        let state = &self.state;
        let firing = state.firings.get(&id).filter(|it| !it.cancelled && !it.is_finished(state));
        let firing = firing.ok_or_else(|| Refusal::NotOpen(state.id.part("fir", id.0)))?;
        let is_unsettled =
            |id: &EffectId| state.effects.get(id).is_some_and(|it| it.outcome().is_none());
        let effects: Vec<_> =
            firing.effects.iter().flatten().copied().filter(is_unsettled).collect();
        let rule = state.rule_of(firing).0.clone();
        let sequence = self.emit(Event::FiringCancelled { firing: id, reason: reason.clone() });
        effects.iter().for_each(|effect| self.cancel_effect(*effect, &reason));
        Ok((sequence, rule, effects.len()))
    }

    /// Replaces the limits that `changes` gives.
    pub fn set_budget(&mut self, changes: Budget) -> u64 {
        self.emit(Event::BudgetSet(self.state.budget.with(changes)))
    }

    /// Has the next pass ask again about each effect that is blocked for such a reason.
    pub fn reconsider(&mut self, reason: impl Fn(Category) -> bool) {
        let is_blocked =
            |effect: &Effect| matches!(&effect.stage, Stage::Blocked(why) if reason(why.category));
        let blocked = self.state.effects.iter().filter(|(_, effect)| is_blocked(effect));
        self.worklist.offered.extend(blocked.map(|(id, _)| id));
    }

    /// Whether it may have work without any input or timer: it follows something outside, or an
    /// effect is blocked on its worker's set-up.
    pub fn needs_watching(&self, follows: bool) -> bool {
        let lacks_setup = |(key, count): (&TallyKey, &u64)| {
            *count > 0
                && matches!(key.status, Status::BlockedByCapability | Status::BlockedByProfile)
        };
        self.is_running() && (follows || self.state.tally.iter().any(lacks_setup))
    }

    /// Queues an effect again, or else every uncertain one. The state must retain everything.
    pub fn retry(&mut self, named: Option<EffectId>) -> Result<(u64, Vec<EffectId>), Refusal> {
        let state = &self.state;
        let cause = state.failed_on.filter(|_| state.parent.is_none());
        if cause.is_none() {
            self.require_open()?;
        }
        let chosen = named
            .map_or_else(|| Ok(self.uncertain()), |id| self.retryable(id).map(|()| vec![id]))?;
        let cause_id = cause.map(|cause| state.id.effect(cause));
        if chosen.is_empty() {
            return Err(Refusal::NothingUncertain(cause_id));
        }
        if let Some(cause_id) =
            cause_id.filter(|_| cause.is_some_and(|cause| !chosen.contains(&cause)))
        {
            return Err(Refusal::FailedOnAnother(cause_id));
        }
        let swept = state.swept.clone();
        if cause.is_some() {
            let status = InstanceStatus::Running;
            self.emit(Event::Transitioned { status, reason: None, cause: None });
        }
        let sequence = self.state.sequence + 1;
        self.emit_all(chosen.iter().chain(&swept).map(|effect| Event::Retried { effect: *effect }));
        Ok((sequence, chosen))
    }

    pub fn require_open(&self) -> Result<(), Refusal> {
        if self.state.status.is_final() { Err(Refusal::Status(self.state.status)) } else { Ok(()) }
    }

    fn transition(&mut self, from: InstanceStatus, status: InstanceStatus) -> Result<u64, Refusal> {
        if self.state.status != from {
            return Err(Refusal::Status(self.state.status));
        }
        Ok(self.emit(Event::Transitioned { status, reason: None, cause: None }))
    }

    fn retryable(&self, id: EffectId) -> Result<(), Refusal> {
        let name = self.state.id.effect(id);
        let effect = self.state.effects.get(&id).ok_or(Refusal::UnknownEffect(name.clone()))?;
        match effect.outcome().map(Outcome::ending) {
            Some(Ending::Failed | Ending::TimedOut) => Ok(()),
            _ => Err(Refusal::NotRetryable { effect: name, status: effect.status().name().into() }),
        }
    }

    fn uncertain(&self) -> Vec<EffectId> {
        let class = |effect: &Effect| effect.outcome()?.failure()?.class;
        let uncertain =
            self.state.effects.iter().filter(|(_, e)| class(e) == Some(ErrorClass::Uncertain));
        uncertain.map(|(id, _)| *id).collect()
    }
}
