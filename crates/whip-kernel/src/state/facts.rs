use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use whip_ir::{Text, Value};

use crate::FactId;

#[derive(Clone, Debug)]
pub struct Fact {
    pub name: Text,
    pub value: Value,
    pub provenance: Provenance,
    /// Its own id, unless it is a ready issue that came back as the same incarnation.
    pub incarnation: FactId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    Rule,
    Table,
    Input,
    /// A row of `import`.
    Import,
    /// A row of `exec .. -> each`.
    Ingest,
    /// Derived from an effect's outcome, or from a lapse.
    Effect,
    /// A signal, a message or a ready issue.
    External,
}

impl Provenance {
    /// Whether a live fact with the same value absorbs a new one.
    fn merges(self) -> bool {
        matches!(self, Self::Rule | Self::Table | Self::Input | Self::Ingest)
    }

    fn has_class(self) -> bool {
        self.merges() || self == Self::Import
    }
}

/// The live facts.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    live: HashMap<FactId, Fact>,
    extents: HashMap<Text, Extent>,
    issued: u64,
}

#[derive(Clone, Debug, Default)]
struct Extent {
    ids: BTreeSet<FactId>,
    /// How many live facts hold each value. Only an import makes it more than one.
    values: HashMap<Value, u32>,
}

impl Facts {
    pub fn get(&self, id: FactId) -> Option<&Fact> {
        self.live.get(&id)
    }

    pub fn count(&self) -> usize {
        self.live.len()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<(FactId, &Fact)> {
        let mut all: Vec<_> = self.live.iter().map(|(id, fact)| (*id, fact)).collect();
        all.sort_unstable_by_key(|(id, _)| *id);
        all
    }

    /// Oldest first.
    pub fn named(&self, name: &str) -> impl Iterator<Item = (FactId, &Fact)> + use<'_> {
        let ids = self.extents.get(name).into_iter().flat_map(|extent| &extent.ids);
        ids.filter_map(|id| Some((*id, self.live.get(id)?)))
    }

    /// The id that the next fact will have.
    pub(crate) fn frontier(&self) -> FactId {
        FactId(self.issued + 1)
    }

    /// Spends an id on a fact that is not kept, so that every retention numbers facts alike.
    pub(super) fn skip(&mut self) {
        self.issued += 1;
    }

    pub(super) fn add(
        &mut self,
        name: &Text,
        value: Value,
        provenance: Provenance,
    ) -> Option<FactId> {
        let id = self.frontier();
        let extent = self.extents.entry(name.clone()).or_default();
        if provenance.has_class() {
            let holders = extent.values.entry(value.clone()).or_default();
            if *holders > 0 && provenance.merges() {
                return None;
            }
            *holders += 1;
        }
        extent.ids.insert(id);
        self.live.insert(id, Fact { name: name.clone(), value, provenance, incarnation: id });
        self.issued += 1;
        Some(id)
    }

    pub(super) fn reincarnate(&mut self, id: FactId, incarnation: FactId) {
        self.live.entry(id).and_modify(|fact| fact.incarnation = incarnation);
    }

    pub(super) fn remove(&mut self, id: FactId) -> Option<Fact> {
        let fact = self.live.remove(&id)?;
        let extent = self.extents.get_mut(&fact.name)?;
        extent.ids.remove(&id);
        if fact.provenance.has_class()
            && let Entry::Occupied(mut holders) = extent.values.entry(fact.value.clone())
        {
            *holders.get_mut() -= 1;
            if *holders.get() == 0 {
                holders.remove();
            }
        }
        Some(fact)
    }

    pub(super) fn retain_derived(&mut self, wanted: impl Fn(&str) -> bool) {
        let unwanted = |fact: &Fact| fact.provenance == Provenance::Effect && !wanted(&fact.name);
        let doomed: Vec<_> = self.live.iter().filter(|(_, fact)| unwanted(fact)).collect();
        let doomed: Vec<_> = doomed.into_iter().map(|(id, _)| *id).collect();
        doomed.into_iter().for_each(|id| {
            self.remove(id);
        });
    }
}
