//! Running for as long as asked: riding out trouble, and telling those who wait for an ending.

use std::time::Duration;

use whip_engine::EngineError;
use whip_ir::{InstanceId, Outcome};

use super::{News, Stop, Until, Worker};
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Worker {
    /// Runs until stopped. While the store fails, results wait in memory and the round is tried again.
    pub fn serve(mut self, mut tell: impl FnMut(&mut Self, News)) -> Result<Stop, Error> {
        let (mut pause, mut failed_round) = (FIRST_PAUSE, None);
        let stop = loop {
            let stopped = self.run(Until::Stopped, |worker| {
                if failed_round.take_if(|failed| worker.engine.rounds() > *failed).is_some() {
                    worker.news.push(News::Recovered);
                    pause = FIRST_PAUSE;
                }
                worker.take_news().into_iter().for_each(|news| tell(worker, news));
                true
            });
            match stopped {
                Err(error) if self.stops == 0 => {
                    if failed_round.replace(self.engine.rounds()).is_none() {
                        tell(&mut self, News::Trouble(error));
                    }
                    std::thread::sleep(pause);
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                stopped => break stopped?,
            }
        };
        self.close().map(|()| stop)
    }

    /// Other workers do not say when they end an instance.
    pub(super) fn look_for_endings(&mut self) {
        self.awaited.retain(|_, waiters| {
            waiters.retain(|waiter| !waiter.is_closed());
            !waiters.is_empty()
        });
        let elsewhere = self
            .awaited
            .keys()
            .copied()
            .filter(|id| self.engine.state(*id).is_none_or(|it| it.parent.is_some()));
        elsewhere.collect::<Vec<_>>().into_iter().for_each(|id| self.announce_ending(id));
    }

    pub(super) fn announce_ending(&mut self, id: InstanceId) {
        let ending = self.awaited.contains_key(&id).then(|| self.ending(id).transpose()).flatten();
        let Some(ending) = ending else { return };
        for waiter in self.awaited.remove(&id).into_iter().flatten() {
            // Whoever has stopped waiting needs no answer.
            let _ = waiter.send(ending.clone().map_err(Error::from));
        }
    }

    fn ending(&mut self, id: InstanceId) -> Result<Option<Outcome>, EngineError> {
        if let Some(state) = self.engine.state(id) {
            return Ok(state.outcome());
        }
        let archive = self.engine.archive();
        let has_ended =
            |status: &str| status.parse().is_ok_and(whip_kernel::InstanceStatus::is_final);
        match archive.row(id).map(|row| has_ended(&row.status)) {
            Ok(true) => archive.state(id).map(|state| state.outcome()),
            Err(error) if !error.concerns_the_store() => Err(error),
            _ => Ok(None),
        }
    }
}
