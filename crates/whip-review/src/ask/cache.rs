//! The answers that have been paid for.
//!
//! A request's key lists the keys of its inquiries. So an answer is found again whichever
//! contracts it shared a request with.

use std::path::Path;

use foldhash::{HashMap, HashSet};
use whip_ir::InstanceId;
use whip_runtime::Answers;

use super::answer::Replied;
use super::{Inquiry, Judge, Response, prompt};
use crate::Result;

pub(super) struct Cache {
    answers: Answers<Replied>,
    /// The newest request that answered each inquiry, and its position there.
    places: HashMap<String, (InstanceId, usize)>,
    used: HashMap<InstanceId, Option<Replied>>,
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
    pub(super) fn open(store: &Path) -> Result<Self> {
        let (mut answers, mut places) = (Answers::open(store)?, HashMap::default());
        for (call, key) in answers.list()? {
            let inquiries = inquiries_of(&key).enumerate();
            places.extend(inquiries.map(|(position, key)| (key.to_owned(), (call, position))));
        }
        Ok(Self { answers, places, used: HashMap::default() })
    }

    pub(super) fn get(&mut self, judge: &Judge, inquiry: &Inquiry) -> Result<Option<Response>> {
        let Some(&(call, position)) = self.places.get(&inquiry_key(judge, inquiry)) else {
            return Ok(None);
        };
        if !self.used.contains_key(&call) {
            self.used.insert(call, self.answers.get(call)?);
        }
        Ok(self.used[&call].as_ref().and_then(|replied| Response::of(replied, position, true)))
    }

    /// How many stored requests have answered something.
    pub(super) fn requests_used(&self) -> usize {
        self.used.len()
    }
}

/// Drops the answers to other prompts and those that newer ones replace. Gives their number.
pub(crate) fn prune(store: &Path) -> Result<usize> {
    let mut answers = Answers::<Replied>::open(store)?;
    let (listed, mut seen, mut unusable) = (answers.list()?, HashSet::default(), Vec::new());
    for (call, key) in listed.iter().rev() {
        if inquiries_of(key).filter(|inquiry| seen.insert(*inquiry)).count() == 0 {
            unusable.push(*call);
        }
    }
    answers.forget(&unusable)?;
    Ok(unusable.len())
}
