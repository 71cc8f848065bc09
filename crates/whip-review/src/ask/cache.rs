//! The answers that have been paid for.
//!
//! A request's key lists the keys of its inquiries, and `requests.sqlite` leads from each of those
//! to its requests. So an answer is found at once, whichever contracts it shared a request with.

use std::collections::hash_map::Entry;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, TransactionBehavior, params};
use whip_ir::Digest;
use whip_runtime::Answers;

use super::answer::Replied;
use super::{Inquiry, Judge, Response, prompt};
use crate::{Project, Result};

const STORE: &str = "whip.sqlite";
const INDEX: &str = "requests.sqlite";
const EMPTY_INDEX: &str = "
    DROP TABLE IF EXISTS asked;
    CREATE TABLE asked (inquiry TEXT, start_key BLOB, position INTEGER, UNIQUE (inquiry, start_key));";

pub(crate) struct Cache {
    pub(super) store: PathBuf,
    answers: Answers<Replied>,
    /// A request is entered before it is sent, so one that is here may have no answer.
    index: Connection,
    looked_up: HashMap<Digest, Option<Replied>>,
}

pub(super) fn inquiry_key(judge: &Judge, inquiry: &Inquiry) -> String {
    let Inquiry { contract, subject, mode, is_combined, .. } = inquiry;
    let who = (judge.provider, &judge.model);
    let parts = format!("{who:?} {mode} {is_combined} {} {}", contract.hash, subject.hash);
    blake3::hash(parts.as_bytes()).to_hex()[..32].to_owned()
}

/// Requests with different `occasion`s never share an answer.
pub(super) fn request_key(occasion: &str, inquiries: impl Iterator<Item = String>) -> String {
    format!("{}/{occasion}/{}", prompt::VERSION, inquiries.collect::<Vec<_>>().join(" "))
}

fn inquiries_of(request_key: &str) -> impl Iterator<Item = &str> {
    let current = request_key.strip_prefix(prompt::VERSION).and_then(|key| key.strip_prefix('/'));
    current.and_then(|key| key.split_once('/')).into_iter().flat_map(|(_, keys)| keys.split(' '))
}

impl Cache {
    /// The state folder must be there.
    pub(crate) fn open(project: &Project) -> Result<Self> {
        Self::with(project, Connection::open(project.state_folder.join(INDEX))?)
    }

    /// Creates no file.
    pub(crate) fn read(project: &Project) -> Result<Self> {
        match project.state_folder.join(INDEX).exists() {
            true => Self::open(project),
            false => Self::with(project, Connection::open_in_memory()?),
        }
    }

    /// A new index is first built from the store.
    fn with(project: &Project, mut index: Connection) -> Result<Self> {
        let store = project.state_folder.join(STORE);
        let mut answers = Answers::open(&store)?;
        // Two checks at once then wait for each other, where they could fail.
        index.set_transaction_behavior(TransactionBehavior::Immediate);
        let change = index.transaction()?;
        if !change.table_exists(None, "asked")? {
            rebuild(&change, &mut answers)?;
        }
        change.commit()?;
        Ok(Self { store, answers, index, looked_up: HashMap::default() })
    }

    pub(super) fn note(&mut self, request_key: &str) -> Result<()> {
        let change = self.index.transaction()?;
        enter(&change, request_key)?;
        Ok(change.commit()?)
    }

    /// The newest answer.
    pub(super) fn get(&mut self, judge: &Judge, inquiry: &Inquiry) -> Result<Option<Response>> {
        let query = "SELECT start_key, position FROM asked WHERE inquiry = ? ORDER BY rowid DESC";
        let mut query = self.index.prepare_cached(query)?;
        for request in query.query_map([inquiry_key(judge, inquiry)], |row| row.try_into())? {
            let (start_key, position): ([u8; 32], u32) = request?;
            let replied = match self.looked_up.entry(Digest(start_key)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.answers.get(Digest(start_key))?),
            };
            if let Some(replied) = replied {
                return Ok(Response::of(replied, position as usize, true));
            }
        }
        Ok(None)
    }

    /// How many stored requests have answered something.
    pub(super) fn requests_used(&self) -> usize {
        self.looked_up.values().flatten().count()
    }
}

fn rebuild(index: &Connection, answers: &mut Answers<Replied>) -> Result<()> {
    index.execute_batch(EMPTY_INDEX)?;
    Ok(answers.list()?.iter().try_for_each(|(_, key)| enter(index, key))?)
}

fn enter(index: &Connection, request_key: &str) -> rusqlite::Result<()> {
    let mut insert = index.prepare_cached("INSERT OR REPLACE INTO asked VALUES (?, ?, ?)")?;
    (0_u32..).zip(inquiries_of(request_key)).try_for_each(|(position, inquiry)| {
        insert
            .execute(params![inquiry, Answers::<Replied>::name(request_key).0, position])
            .map(drop)
    })
}

impl Project {
    /// Drops the answers to other prompts and those that newer ones replace. Gives their number.
    pub fn prune_answers(&self) -> Result<usize> {
        let Cache { mut answers, mut index, .. } = Cache::read(self)?;
        let (listed, mut seen, mut unusable) = (answers.list()?, HashSet::default(), Vec::new());
        for (call, key) in listed.iter().rev() {
            if inquiries_of(key).filter(|inquiry| seen.insert(*inquiry)).count() == 0 {
                unusable.push(*call);
            }
        }
        answers.forget(&unusable)?;
        let change = index.transaction()?;
        rebuild(&change, &mut answers)?;
        change.commit()?;
        Ok(unusable.len())
    }
}
