//! The working tree against a commit.

use std::collections::BTreeMap;
use std::{fs, panic, thread};

use foldhash::HashSet;

use super::Exclusions;
use crate::git::{self, Git};
use crate::{Contract, Error, Project, Result, path};

const DIFF: [&str; 6] =
    ["diff", "-z", "--relative", "--no-ext-diff", "--no-color", "--ignore-submodules=all"];
const ABSENT: &str = "000000";
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub path: String,
    pub previous_path: Option<String>,
    pub(super) before: Option<Blob>,
    pub(super) exists: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Blob {
    pub id: String,
    pub is_link: bool,
}

type Changes = BTreeMap<String, Change>;

impl Change {
    pub(super) fn added(path: &str) -> Self {
        Self { path: path.to_owned(), previous_path: None, before: None, exists: true }
    }

    pub(crate) fn kind(&self) -> ChangeKind {
        match (&self.previous_path, &self.before, self.exists) {
            (Some(_), ..) => ChangeKind::Renamed,
            (_, None, _) => ChangeKind::Added,
            (_, _, false) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        [self.path.as_str()].into_iter().chain(self.previous_path.as_deref())
    }

    pub(super) fn concerns(&self, contract: &Contract) -> bool {
        self.names().any(|name| contract.governs(name))
    }
}

/// The files that `walk` finds, and the changes. Git works while the tree is walked.
pub(super) fn since(
    project: &Project,
    base: &str,
    exclusions: &Exclusions,
    walk: impl FnOnce() -> Result<Vec<String>>,
) -> Result<(Vec<String>, Vec<Change>)> {
    let git = &project.git;
    let diff = [&DIFF[..], &["--raw", "--no-abbrev", "--no-renames", base, "--"]].concat();
    let (files, (raw, index)) = thread::scope(|scope| {
        let asked = scope.spawn(|| (git.text(&diff), git.text(&["ls-files", "-z"])));
        (walk(), asked.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    });
    let (files, raw, index) = (files?, raw?, index?);
    let (mut changes, mut doubtful) = tracked(&raw, exclusions);
    let index: HashSet<&str> = index.split('\0').collect();
    let untracked: Vec<&str> =
        files.iter().map(String::as_str).filter(|file| !index.contains(file)).collect();
    for file in &untracked {
        let change = changes.entry((*file).to_owned()).or_insert_with(|| Change::added(file));
        if !std::mem::replace(&mut change.exists, true) {
            doubtful.push(change.path.clone());
        }
    }
    drop_unedited(project, &mut changes, &doubtful)?;
    let has = |kind| changes.values().any(|change| change.kind() == kind);
    if has(ChangeKind::Added) && has(ChangeKind::Deleted) {
        pair(&renames(project, base, &untracked)?, &mut changes);
    }
    let mut changes: Vec<_> = changes.into_values().collect();
    changes.sort_by(|left, right| path::order(&left.path, &right.path));
    Ok((files, changes))
}

/// The changes in Git's raw format, and those among them that may concern only a file's mode.
fn tracked(raw: &str, exclusions: &Exclusions) -> (Changes, Vec<String>) {
    let (mut changes, mut doubtful, mut fields) = (Changes::new(), Vec::new(), raw.split('\0'));
    while let Some((header, path)) = fields.next().zip(fields.next()) {
        let header: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, id, ..] = header[..] else { continue };
        let [existed, exists] =
            [old_mode, new_mode].map(|mode| !matches!(mode, ABSENT | SUBMODULE));
        if (existed || exists) && !exclusions.omit(path) {
            let before = existed.then(|| Blob { id: id.to_owned(), is_link: old_mode == LINK });
            changes.insert(path.to_owned(), Change { before, exists, ..Change::added(path) });
            doubtful.extend((existed && exists && old_mode != new_mode).then(|| path.to_owned()));
        }
    }
    (changes, doubtful)
}

fn drop_unedited(project: &Project, changes: &mut Changes, doubtful: &[String]) -> Result<()> {
    let plain = doubtful.iter().filter_map(|path| {
        let blob = changes.get(path)?.before.as_ref()?;
        (!blob.is_link && !project.root.join(path).is_symlink()).then_some((path, blob.id.as_str()))
    });
    let (paths, ids): (Vec<_>, Vec<_>) = plain.unzip();
    for (path, before) in paths.into_iter().zip(project.git.blobs(&ids)?) {
        if fs::read(project.root.join(path)).is_ok_and(|after| after == before) {
            changes.remove(path);
        }
    }
    Ok(())
}

/// Asks with a copy of the index that knows the untracked files, so that staging changes nothing.
fn renames(project: &Project, base: &str, untracked: &[&str]) -> Result<String> {
    let scratch = tempfile::tempdir().map_err(Error::at(std::env::temp_dir()))?;
    let mut git: Git = project.git.clone();
    if !untracked.is_empty() {
        let index = git.text(&["rev-parse", "--git-path", "index"])?;
        let (index, copy) = (project.root.join(index.trim_end()), scratch.path().join("index"));
        if index.exists() {
            fs::copy(&index, &copy).map_err(Error::at(&index))?;
        }
        git = git.with("GIT_INDEX_FILE", copy);
        let present = untracked.iter().filter(|file| project.root.join(file).is_file());
        let paths: Vec<_> = present.map(|file| git::literal(file)).collect();
        let add = ["add", "-N", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"];
        git.feed(&add, paths.join("\0").as_bytes())?;
    }
    git.text(&[&DIFF[..], &["--name-status", "-M", "--diff-filter=R", base, "--"]].concat())
}

fn pair(renames: &str, changes: &mut Changes) {
    for [_, old, new] in renames.split('\0').collect::<Vec<_>>().as_chunks().0 {
        let kind = |path: &str| changes.get(path).map(Change::kind);
        if (kind(old), kind(new)) == (Some(ChangeKind::Deleted), Some(ChangeKind::Added)) {
            let before = changes.remove(*old).and_then(|deleted| deleted.before);
            let previous_path = Some((*old).to_owned());
            changes
                .insert((*new).to_owned(), Change { previous_path, before, ..Change::added(new) });
        }
    }
}
