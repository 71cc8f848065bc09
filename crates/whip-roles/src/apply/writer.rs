//! Exactly once, on a service that has no idempotency keys: read, journal, send, and read again.
//!
//! A write that may have arrived is never sent again by the same command, as no wait proves it lost.

use std::collections::HashMap;

use whip_ir::Digest;
use whip_runtime::Calls;

use super::step::{Shown, Site, Step};
use crate::document::{Effect, State};
use crate::github::{Call, Failures};
use crate::journal::Journal;
use crate::{Code, Error, Fault, GitHubError};

/// How many more times a write that GitHub does not show is looked for, and the seconds between.
const LOOKS: u32 = 3;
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
    /// An earlier command may have sent it.
    Inherited,
    Unanswered(GitHubError),
    Accepted,
}

struct Progress {
    fate: Fate,
    looks: u32,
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
        let (mut writes, mut state, mut looks) = (HashMap::new(), State::AlreadyApplied, 0);
        loop {
            match site.step(effect)? {
                Step::Send(call, write) => {
                    let progress = writes.entry(write).or_insert_with(|| self.recall(write));
                    if progress.is_due(site)? {
                        self.send(site, call, write, progress)?;
                        state = State::Applied;
                    }
                }
                Step::Done(shown) if shown.is_whole() => return Ok((state, shown)),
                Step::Done(_) if looks < LOOKS => {
                    looks += 1;
                    site.github.wait(SETTLING);
                }
                Step::Done(_) if state == State::Applied => {
                    return Err(unconfirmed("GitHub shows a review, but not all of its threads"));
                }
                // Somebody may have deleted a thread since.
                Step::Done(shown) => return Ok((state, shown)),
            }
        }
    }

    fn recall(&self, write: Digest) -> Progress {
        let fate = match [SENT, BEGUN].map(|stage| self.journal.knew(&format!("{stage}{write}"))) {
            [true, _] => Fate::Accepted,
            [_, true] => Fate::Inherited,
            _ => Fate::Unsent,
        };
        Progress { fate, looks: 0, failures: Failures::default() }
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
        progress.looks = 0;
        progress.fate = match sent {
            Ok(()) => Fate::Accepted,
            Err(error @ GitHubError::Unanswered(_)) => Fate::Unanswered(error),
            Err(error) => {
                site.github.wait(progress.failures.count(error)?);
                Fate::Unsent
            }
        };
        Ok(())
    }
}

impl Progress {
    /// Whether to send the write now. If not, this has waited for the next look.
    fn is_due(&mut self, site: &Site<'_>) -> Result<bool, Error> {
        match &self.fate {
            Fate::Unsent => Ok(true),
            _ if self.looks < LOOKS => {
                self.looks += 1;
                site.github.wait(SETTLING);
                Ok(false)
            }
            Fate::Inherited => Ok(true),
            Fate::Unanswered(error) => Err(unconfirmed(&format!(
                "{error}, and does not show the write, which may yet appear"
            ))),
            Fate::Accepted => {
                let message = format_args!(
                    "GitHub accepted a write and does not show it: it was undone, or the token is not that of `{}`",
                    site.actor
                );
                Err(Fault::new(Code::NotReadBack, "", message).into())
            }
        }
    }
}

fn unconfirmed(what: &str) -> Error {
    Fault::new(Code::Unconfirmed, "", format_args!("{what}; run `whip role apply` again later"))
        .into()
}
