//! What a run commits on its way: its steps, and each model call against the budget.

use std::mem::take;

use whip_ir::{Answer, Failure, Progress, RunId, Text, Usage, Value};
use whip_models::ModelError;

use crate::Link;

/// Why a run ends without a result.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The engine ended it.
    Stopped,
    TimedOut(Text),
    /// With the provider's own words, not yet scrubbed, which only diagnostics may show.
    Failed(Box<Failure>, Option<String>),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure), None)
    }
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::Failed(Box::new(error.failure()), error.provider_text().map(str::to_owned))
    }
}

/// Gathers steps and usage until the run is about to act, and commits them together.
pub(crate) struct Journal {
    link: Link,
    run: RunId,
    steps: Vec<Value>,
    /// What the last model call used, until the engine is told.
    pub(crate) unreported: Option<Usage>,
    pub(crate) total: Usage,
}

impl Journal {
    pub(crate) fn new(link: Link, run: RunId) -> Self {
        Self { link, run, steps: Vec::new(), unreported: None, total: Usage::default() }
    }

    pub(crate) fn record(&mut self, step: Value) {
        self.steps.push(step);
    }

    /// Ends the model call in flight.
    pub(crate) fn charge(&mut self, used: Usage) {
        self.unreported = Some(used);
        self.total += used;
    }

    pub(crate) async fn save(&mut self) -> Result<(), Halt> {
        let (steps, used) = (take(&mut self.steps), self.unreported.take());
        if steps.is_empty() && used.is_none() {
            Ok(())
        } else {
            self.commit(Progress::Save { steps, used }).await
        }
    }

    /// Saves, and asks for leave to make one more model call.
    pub(crate) async fn reserve(&mut self, next: Usage) -> Result<(), Halt> {
        let (steps, used) = (take(&mut self.steps), self.unreported.take());
        self.commit(Progress::Reserve { steps, used, next }).await
    }

    /// Logs an `agent.turn.<event>`.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) async fn note(&self, event: &str, payload: Value) -> Result<(), Halt> {
        self.commit(Progress::Note { event: event.into(), payload }).await
    }

    async fn commit(&self, progress: Progress) -> Result<(), Halt> {
        match self.link.commit(self.run, progress).await {
            Answer::Stop => Err(Halt::Stopped),
            Answer::Committed | Answer::Tool(_) => Ok(()),
        }
    }
}
