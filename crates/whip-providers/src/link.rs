use std::sync::Arc;

use tokio::sync::oneshot;
use whip_ir::{Answer, Progress, RunId};

type Deliver = dyn Fn(RunId, Progress, oneshot::Sender<Answer>) + Send + Sync;

/// A run's way back to the engine.
#[derive(Clone)]
pub struct Link(Arc<Deliver>);

impl Link {
    pub fn new(
        deliver: impl Fn(RunId, Progress, oneshot::Sender<Answer>) + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(deliver))
    }

    /// Returns once the progress is durable. A run commits one thing at a time.
    pub async fn commit(&self, run: RunId, progress: Progress) -> Answer {
        let (sender, answer) = oneshot::channel();
        (self.0)(run, progress, sender);
        answer.await.unwrap_or(Answer::Stop)
    }
}
