//! Exactly once, on a service that has no idempotency keys: read, journal, send, and read again.

use std::collections::HashMap;

use whip_ir::Digest;
use whip_runtime::Calls;

use super::step::{Shown, Site, Step};
use crate::document::{Effect, State};
use crate::github::{Call, Failures};
use crate::journal::Journal;
use crate::{Code, Error, Fault, GitHubError};

/// The seconds that GitHub is given to show a write that may have arrived.
const SETTLING: u64 = 10;
/// The seconds between two writes.
const SPACING: u64 = 1;
/// How the keys start under which a write is journalled: before it is sent, and once it is accepted.
const BEGUN: &str = "begun:";
const SENT: &str = "sent:";

pub(super) struct Writer<'a> {
    journal: &'a Journal,
    calls: Calls<(), GitHubError>,
    has_written: bool,
}

/// What is known of a write that GitHub does not show.
enum Fate {
    Unsent,
    /// It got no answer, or an earlier command may have sent it.
    Unknown,
    Accepted,
}

struct Progress {
    fate: Fate,
    has_settled: bool,
    failures: Failures,
}

impl<'a> Writer<'a> {
    pub(super) fn new(journal: &'a Journal) -> Result<Self, Error> {
        Ok(Self { calls: journal.calls()?, journal, has_written: false })
    }

    /// Whether an earlier command may have written anything.
    pub(super) fn has_begun(journal: &Journal) -> bool {
        journal.knew_any(BEGUN)
    }

    pub(super) fn close(self) -> Result<(), Error> {
        Ok(self.calls.close()?)
    }

    pub(super) fn carry_out<'e>(
        &mut self,
        site: &Site<'e>,
        effect: Effect<'e>,
    ) -> Result<(State, Shown<'e>), Error> {
        let (mut writes, mut state, mut has_settled) =
            (HashMap::new(), State::AlreadyApplied, false);
        loop {
            match site.step(effect)? {
                Step::Send(call, write) => {
                    let progress = writes.entry(write).or_insert_with(|| self.recall(write));
                    match progress.fate {
                        Fate::Unknown | Fate::Accepted if !progress.has_settled => {
                            progress.has_settled = true;
                            site.github.wait(SETTLING);
                        }
                        Fate::Accepted => return Err(not_read_back(site)),
                        Fate::Unknown | Fate::Unsent => {
                            self.send(site, call, write, progress)?;
                            state = State::Applied;
                        }
                    }
                }
                Step::Done(shown) if shown.is_whole() => return Ok((state, shown)),
                Step::Done(_) if !has_settled => {
                    has_settled = true;
                    site.github.wait(SETTLING);
                }
                Step::Done(_) if state == State::Applied => {
                    let message = "GitHub shows a review, but not all of its threads; run `whip role apply` again later";
                    return Err(Fault::new(Code::Unconfirmed, "", message).into());
                }
                // Somebody may have deleted a thread since.
                Step::Done(shown) => return Ok((state, shown)),
            }
        }
    }

    fn recall(&self, write: Digest) -> Progress {
        let fate = match [SENT, BEGUN].map(|stage| self.journal.knew(&format!("{stage}{write}"))) {
            [true, _] => Fate::Accepted,
            [_, true] => Fate::Unknown,
            _ => Fate::Unsent,
        };
        Progress { fate, has_settled: false, failures: Failures::default() }
    }

    fn send(
        &mut self,
        site: &Site<'_>,
        call: Call,
        write: Digest,
        progress: &mut Progress,
    ) -> Result<(), Error> {
        if std::mem::replace(&mut self.has_written, true) {
            site.github.wait(SPACING);
        }
        self.calls.call(&format!("{BEGUN}{write}"), async { Ok(()) })??;
        site.github.pull(&site.task.item)?.require_current(&site.task.content_id)?;
        let sending = site.github.send(call);
        let sent = self.calls.call(&format!("{SENT}{write}"), async { sending.await.map(drop) })?;
        progress.has_settled = false;
        progress.fate = match sent {
            Ok(()) => Fate::Accepted,
            Err(error) => {
                let may_have_arrived = matches!(error, GitHubError::Unanswered(_));
                site.github.wait(progress.failures.count(error)?);
                if may_have_arrived { Fate::Unknown } else { Fate::Unsent }
            }
        };
        Ok(())
    }
}

fn not_read_back(site: &Site<'_>) -> Error {
    let message = format_args!(
        "GitHub accepted a write and does not show it: it was undone, or the token is not that of `{}`",
        site.actor
    );
    Fault::new(Code::NotReadBack, "", message).into()
}
