//! Exactly once, on a service that has no idempotency keys: read, journal, send, and read again.

use std::collections::{HashMap, HashSet};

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
/// How the key starts under which a write is journalled before it is sent.
const BEGUN: &str = "begun:";

pub(super) struct Writer<'a> {
    journal: &'a Journal,
    calls: Calls<(), GitHubError>,
    has_written: bool,
}

/// How far one Effect has come in this command.
#[derive(Default)]
struct Progress {
    failures: HashMap<Digest, Failures>,
    has_sent: bool,
    /// The writes that GitHub has acknowledged.
    accepted: HashSet<Digest>,
    /// The writes that have been given time to show.
    settled: HashSet<Digest>,
    has_awaited_threads: bool,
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
        let mut progress = Progress::default();
        loop {
            let wait = match site.step(effect)? {
                Step::Send(call) => self.advance(site, call, &mut progress)?,
                Step::Done(shown) => {
                    let is_whole = shown.surfaces.iter().all(|(_, surface)| surface.is_some());
                    if is_whole || std::mem::replace(&mut progress.has_awaited_threads, true) {
                        let state =
                            if progress.has_sent { State::Applied } else { State::AlreadyApplied };
                        return Ok((state, shown));
                    }
                    SETTLING
                }
            };
            site.github.wait(wait);
        }
    }

    /// Deals with a write that GitHub does not show. Returns the seconds until the next look.
    fn advance(
        &mut self,
        site: &Site<'_>,
        call: Call,
        progress: &mut Progress,
    ) -> Result<u64, Error> {
        let digest = call.digest();
        let (begun, sent) = (format!("{BEGUN}{digest}"), format!("sent:{digest}"));
        let is_accepted = progress.accepted.contains(&digest) || self.journal.knew(&sent);
        if (is_accepted || self.journal.knew(&begun)) && progress.settled.insert(digest) {
            return Ok(SETTLING);
        }
        if is_accepted {
            let message = format_args!(
                "GitHub accepted a write and does not show it: it was undone, or the token is not that of `{}`",
                site.actor
            );
            return Err(Fault::new(Code::NotReadBack, "", message).into());
        }
        if std::mem::replace(&mut self.has_written, true) {
            site.github.wait(SPACING);
        }
        self.calls.call(&begun, async { Ok(()) })??;
        super::require_current(&site.github.pull(&site.task.item)?, site.task)?;
        progress.has_sent = true;
        let sending = site.github.send(call);
        match self.calls.call(&sent, async { sending.await.map(drop) })? {
            Ok(()) => {
                progress.accepted.insert(digest);
                progress.settled.remove(&digest);
                Ok(0)
            }
            Err(error) => {
                Ok(progress.failures.entry(digest).or_default().count(error, SETTLING)?)
            }
        }
    }
}
