//! How an instance ended, as whoever started it sees that.

use whip_ir::{Failure, Outcome, Text, Verdict, text};

use crate::{InstanceStatus, State};

/// What stands between a rule and its error, in the reason why an instance failed.
pub(crate) const UNEVALUATED: &str = " failed to evaluate";

impl State {
    /// None while it has not ended.
    pub fn outcome(&self) -> Option<Outcome> {
        Some(match (self.terminal.as_ref().map(|(_, end)| end), self.status) {
            (Some(end), _) if end.verdict == Verdict::Complete => {
                Outcome::Completed(end.payload.clone())
            }
            (Some(end), _) if end.payload.as_object().is_none() => {
                Failure::new(end.payload.to_text()).into()
            }
            (Some(end), _) => {
                let given = end.payload.get("reason").as_text().cloned();
                let reason = given.unwrap_or_else(|| self.told("failed"));
                Failure::new(reason).details(end.payload.clone()).into()
            }
            (None, InstanceStatus::Failed) => Failure::new(self.told("failed")).into(),
            (None, InstanceStatus::Cancelled) => Outcome::Cancelled(self.told("was cancelled")),
            (None, _) => return None,
        })
    }

    fn told(&self, verb: &str) -> Text {
        let ended = text!("workflow `{}` {verb}", self.version().workflow().name);
        let Some(reason) = &self.reason else { return ended };
        // An error may quote a value, which must not reach a parent unseen by the policy.
        match reason.split_once(UNEVALUATED).filter(|_| self.parent.is_some()) {
            Some((rule, _)) => text!("{ended}: {rule}{UNEVALUATED}"),
            None => text!("{ended}: {reason}"),
        }
    }
}
