//! A project's files and contracts as they are now, and how they differ from a commit.

mod capture;
mod changes;
mod edits;
mod inventory;
mod source;
mod walk;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use capture::{CAPTURE_BYTES, Capture};
pub(crate) use changes::Change;
pub use changes::ChangeKind;
pub use edits::patch;
pub(crate) use inventory::Inventory;
use serde::Serialize;
pub(crate) use source::{Content, Source, Unassessable};
pub(crate) use walk::Exclusions;

use crate::library::Lock;
use crate::{Contract, Error, Mode, Project, Result, contract, path};

pub(crate) struct Tree {
    /// Sorted by component, as are the changes.
    files: Vec<String>,
    runs: Vec<Range<usize>>,
    pub contracts: Vec<Arc<Contract>>,
    /// The commit that it is compared with.
    pub base: Option<String>,
    pub changes: Vec<Change>,
}

/// How much of a diff the contracts speak about.
#[derive(Clone, Debug, Serialize)]
pub struct Coverage {
    pub changed_files: usize,
    pub ungoverned_files: Vec<String>,
    /// The other changed files, each with the contracts that govern it.
    pub governed: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ContractChange {
    pub path: String,
    pub kind: ChangeKind,
    pub previous_path: Option<String>,
}

impl Tree {
    pub(crate) fn survey(project: &Project, base: Option<String>) -> Result<Self> {
        let exclusions = Exclusions::new(&Lock::read(&project.root)?)?;
        let walk = || exclusions.walk(&project.root, project.git.has_repository());
        let (files, changes) = match &base {
            Some(base) => changes::since(project, base, &exclusions, walk)?,
            None => (walk()?, Vec::new()),
        };
        let contracts = Contract::discover(&project.root, &files)?;
        Ok(Self { contracts, runs: inventory::runs(&files), files, base, changes })
    }

    pub(crate) fn mode(&self) -> Mode {
        if self.base.is_some() { Mode::Diff } else { Mode::Full }
    }

    pub(crate) fn contract(&self, name: &str) -> Result<&Arc<Contract>> {
        let found = self.contracts.iter().find(|contract| contract.name == name);
        found.ok_or_else(|| Error::UnknownContract(name.to_owned()))
    }

    pub(crate) fn change(&self, file: &str) -> Option<&Change> {
        let found = self.changes.binary_search_by(|change| path::order(&change.path, file));
        found.ok().map(|index| &self.changes[index])
    }

    pub(crate) fn has_file(&self, file: &str) -> bool {
        self.files.binary_search_by(|known| path::order(known, file)).is_ok()
            || self.change(file).is_some_and(|change| change.kind() != ChangeKind::Deleted)
    }

    /// Whether a file under review, present or deleted, is at or below this path.
    pub(crate) fn has_any_in(&self, folder: &str) -> bool {
        path::has_any_in(&self.files, folder) || self.has_change_in(folder)
    }

    pub(crate) fn has_change_in(&self, folder: &str) -> bool {
        self.changes.iter().flat_map(Change::names).any(|name| path::below(folder, name).is_some())
    }

    /// The files that a contract must answer for, each with its former name.
    pub(crate) fn subjects(&self, contract: &Contract) -> Vec<(&str, Option<&str>)> {
        if self.base.is_none() {
            return self.inventory(contract).paths().map(|file| (file, None)).collect();
        }
        let governed = self.changes.iter().filter(|change| change.concerns(contract));
        governed.map(|change| (change.path.as_str(), change.previous_path.as_deref())).collect()
    }

    pub(crate) fn coverage(&self) -> Option<Coverage> {
        self.base.as_ref()?;
        let (mut ungoverned_files, mut governed) = (Vec::new(), BTreeMap::new());
        for change in &self.changes {
            let contracts = self.contracts.iter().filter(|contract| change.concerns(contract));
            let names: Vec<_> = contracts.map(|contract| contract.name.clone()).collect();
            if !names.is_empty() {
                governed.insert(change.path.clone(), names);
            } else if contract::split(&change.path).is_none() {
                ungoverned_files.push(change.path.clone());
            }
        }
        Some(Coverage { changed_files: self.changes.len(), ungoverned_files, governed })
    }

    pub(crate) fn contract_changes(&self) -> Vec<ContractChange> {
        let changed = self.contracts.iter().filter(|it| self.has_change_in(it.folder()));
        let changed = changed.map(|contract| {
            let own = self.change(&contract.path);
            ContractChange {
                path: contract.path.clone(),
                kind: own.map_or(ChangeKind::Modified, Change::kind),
                previous_path: own.and_then(|change| change.previous_path.clone()),
            }
        });
        let deleted = self.deleted_contracts().into_iter();
        let kind = ChangeKind::Deleted;
        changed
            .chain(deleted.map(|path| ContractChange { path, kind, previous_path: None }))
            .collect()
    }

    /// The paths of the contracts that the base has and the tree does not.
    pub(crate) fn deleted_contracts(&self) -> Vec<String> {
        let left = self.changes.iter().filter_map(|change| match change.kind() {
            ChangeKind::Deleted => Some(&change.path),
            _ => change.previous_path.as_ref().filter(|_| !contract::is_document(&change.path)),
        });
        left.filter(|path| contract::is_document(path)).cloned().collect()
    }
}
