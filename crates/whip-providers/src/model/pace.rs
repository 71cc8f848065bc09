//! Slows every call to a provider once it has said that they come too fast.

use std::time::Duration;

use parking_lot::Mutex;

use crate::platform::{Instant, sleep, until};

const FIRST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_secs(2);
const NEGLIGIBLE_GAP: Duration = Duration::from_millis(1);

/// After a 429 nothing is sent until the wait is over, and then calls leave one by one. The gap
/// between them doubles with each further 429 and shrinks with each success.
#[derive(Debug, Default)]
pub(super) struct Pace {
    state: Mutex<State>,
    /// Held by the call that leaves next. Its waiters are served in order.
    queue: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    paused_until: Option<Instant>,
    last_sent: Option<Instant>,
    gap: Duration,
}

impl Pace {
    /// Returns when a call may be sent.
    pub(super) async fn turn(&self) {
        let _first_in_line = self.queue.lock().await;
        while let Some(due) = self.due().filter(|due| *due > Instant::now()) {
            sleep(until(due)).await;
        }
        self.state.lock().last_sent = Some(Instant::now());
    }

    pub(super) fn throttled(&self, wait: Duration) {
        let (now, mut state) = (Instant::now(), self.state.lock());
        // Calls that were in flight together are refused together, and count once.
        if state.paused_until.is_none_or(|until| until <= now) {
            state.gap = (state.gap * 2).clamp(FIRST_GAP, LONGEST_GAP);
        }
        state.paused_until = state.paused_until.max(Some(now + wait));
    }

    pub(super) fn succeeded(&self) {
        let mut state = self.state.lock();
        state.gap = if state.gap < NEGLIGIBLE_GAP { Duration::ZERO } else { state.gap * 19 / 20 };
    }

    fn due(&self) -> Option<Instant> {
        let state = self.state.lock();
        state.paused_until.max(state.last_sent.map(|sent| sent + state.gap))
    }
}
