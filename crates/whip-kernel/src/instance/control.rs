//! What an operator can do to an instance.

use serde::{Deserialize, Serialize};
use whip_ir::{Category, EffectId, Ending, ErrorClass, Outcome, Text, text};

use super::Instance;
use crate::{Budget, Effect, Event, InstanceStatus, Stage, Status};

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
}

fn hint(failed_on: &Option<Text>) -> String {
    failed_on.iter().map(|effect| format!(" (the instance failed on `{effect}`)")).collect()
}

impl Refusal {
    pub(super) fn undeclared<'a>(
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

    /// Whether an effect is blocked on something that only its worker's settings can change.
    pub fn lacks_setup(&self) -> bool {
        let mut blocked = self.state.tally.iter().filter(|(_, count)| **count > 0);
        blocked.any(|(key, _)| {
            matches!(key.status, Status::BlockedByCapability | Status::BlockedByProfile)
        })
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
            let (status, reason) = (InstanceStatus::Running, Some(text!("reopened by a retry")));
            self.emit(Event::Transitioned { status, reason, cause: None });
        }
        let sequence = self.state.sequence + 1;
        for effect in chosen.iter().chain(&swept) {
            self.emit(Event::Retried { effect: *effect });
        }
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
