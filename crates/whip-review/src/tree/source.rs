//! What files hold. Each is read once, so every question is about the same text.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::{Change, ChangeKind, Tree};
use crate::{Error, Lines, Project, Result, hash};

pub(crate) const CAPTURE_BYTES: usize = 64 << 20;
/// As in Git, a NUL among the first so many bytes marks a binary file.
const SNIFFED_BYTES: u64 = 8000;

/// Why a model is not shown a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unassessable {
    #[error("empty file")]
    Empty,
    #[error("binary file")]
    Binary,
    #[error("not UTF-8")]
    NotUtf8,
    #[error("symbolic link")]
    Link,
    #[error("cannot be read: {0}")]
    Unreadable(String),
}

/// One version of a file.
#[derive(Debug)]
pub(crate) struct Content {
    pub hash: String,
    pub text: Result<String, Unassessable>,
}

/// A file as it was and is. Without a base, every file is an added one.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: String,
    pub previous_path: Option<String>,
    pub kind: ChangeKind,
    pub before: Option<Content>,
    pub after: Option<Arc<Content>>,
    edits: OnceLock<Edits>,
}

#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// Unified, without the names of the files.
    pub hunks: Vec<String>,
    /// The lines that were written, and those on either side of a deletion.
    pub changed: Vec<Lines>,
}

impl Content {
    pub(crate) fn of_text(text: String) -> Self {
        Self { hash: hash::of(&text), text: Ok(text) }
    }

    /// None if it is text that needs more than the `room` that is left.
    fn read(from: &mut dyn Read, room: &mut usize) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        from.take(SNIFFED_BYTES).read_to_end(&mut bytes)?;
        if bytes.contains(&0) {
            let hash = blake3::Hasher::new().update(&bytes).update_reader(from)?.finalize();
            return Ok(Some(Self { hash: hash.to_string(), text: Err(Unassessable::Binary) }));
        }
        from.take(*room as u64).read_to_end(&mut bytes)?;
        let Some(left) = room.checked_sub(bytes.len()) else { return Ok(None) };
        let hash = hash::of(&bytes);
        let text = String::from_utf8(bytes).map_err(|_| Unassessable::NotUtf8);
        *room = if text.is_ok() { left } else { *room };
        Ok(Some(Self { hash, text }))
    }

    fn of_file(file: &Path, room: &mut usize) -> Option<Self> {
        let mut read = || match fs::symlink_metadata(file)?.file_type() {
            kind if kind.is_file() => Self::read(&mut File::open(file)?, room),
            _ => {
                let hash = hash::of(fs::read_link(file)?.as_os_str().as_encoded_bytes());
                Ok(Some(Self { hash, text: Err(Unassessable::Link) }))
            }
        };
        read().unwrap_or_else(|error: io::Error| {
            let text = Err(Unassessable::Unreadable(error.to_string()));
            Some(Self { hash: String::new(), text })
        })
    }

    pub(crate) fn known_hash(&self) -> Option<String> {
        Some(self.hash.clone()).filter(|hash| !hash.is_empty())
    }
}

impl Source {
    pub(crate) fn new(path: &str, before: Option<Content>, after: Option<Arc<Content>>) -> Self {
        let kind = match (&before, &after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let (path, edits) = (path.to_owned(), OnceLock::new());
        Self { path, previous_path: None, kind, before, after, edits }
    }

    pub(crate) fn text_before(&self) -> Option<&str> {
        self.before.as_ref()?.text.as_deref().ok()
    }

    pub(crate) fn text_after(&self) -> Option<&str> {
        self.after.as_ref()?.text.as_deref().ok()
    }

    /// Why its latest version is not text. Text that replaces something else counts as new.
    pub(crate) fn not_text(&self) -> Option<&Unassessable> {
        self.after.as_deref().or(self.before.as_ref())?.text.as_ref().err()
    }

    pub(crate) fn unassessable(&self) -> Option<Unassessable> {
        let is_empty =
            [self.text_before(), self.text_after()].iter().flatten().all(|it| it.is_empty());
        self.not_text().cloned().or(is_empty.then_some(Unassessable::Empty))
    }

    pub(crate) fn edits(&self) -> &Edits {
        self.edits.get_or_init(|| match self.not_text() {
            Some(_) => Edits::default(),
            None => Edits::between(
                self.text_before().unwrap_or_default(),
                self.text_after().unwrap_or_default(),
            ),
        })
    }

    pub(crate) fn patch(&self) -> String {
        self.edits().hunks.concat()
    }
}

impl Edits {
    fn between(before: &str, after: &str) -> Self {
        // Git may keep LF where the working tree has CRLF, which is no edit.
        let plain = [before, after].map(|text| text.replace("\r\n", "\n"));
        let [before, after] =
            if plain[0] == plain[1] { [before, after] } else { [&*plain[0], &*plain[1]] };
        let (patch, length) = (diffy::create_patch(before, after), after.lines().count());
        let mut changed = Vec::new();
        for hunk in patch.hunks() {
            let mut next = hunk.new_range().start();
            let is_context = |line: &diffy::Line<'_, str>| matches!(line, diffy::Line::Context(_));
            for run in hunk.lines().chunk_by(|a, b| is_context(a) == is_context(b)) {
                let kept =
                    run.iter().filter(|line| !matches!(line, diffy::Line::Delete(_))).count();
                if kept == 0 {
                    changed.push(Lines(next.saturating_sub(1).max(1), next.min(length)));
                } else if !run.iter().any(is_context) {
                    changed.push(Lines(next, next + kept - 1));
                }
                next += kept;
            }
        }
        changed.retain(|lines| lines.is_valid());
        let mut hunks: Vec<String> = Vec::new();
        for line in patch.to_string().split_inclusive('\n') {
            if line.starts_with("@@ ") {
                hunks.push(String::new());
            }
            hunks.last_mut().into_iter().for_each(|hunk| hunk.push_str(line));
        }
        Self { hunks, changed: Lines::merged(changed) }
    }
}

/// The hunks that turn one text into another.
pub fn patch(before: &str, after: &str) -> String {
    Edits::between(before, after).hunks.concat()
}

/// The files that have been read so far.
pub(crate) struct Capture {
    sources: HashMap<String, Arc<Source>>,
    room: usize,
}

impl Capture {
    pub(crate) fn new() -> Self {
        Self { sources: HashMap::default(), room: CAPTURE_BYTES }
    }

    pub(crate) fn take(
        &mut self,
        project: &Project,
        tree: &Tree,
        files: &[&str],
    ) -> Result<Vec<Arc<Source>>> {
        let new = files.iter().filter(|file| !self.sources.contains_key(**file));
        let changes: Vec<Change> = new
            .map(|file| tree.change(file).cloned().unwrap_or_else(|| Change::added(file)))
            .collect();
        let blobs: Vec<_> =
            changes.iter().filter_map(|change| Some((change, change.before.as_ref()?))).collect();
        let ids: Vec<_> = blobs.iter().map(|(_, blob)| blob.id.as_str()).collect();
        let too_much = |change: &Change| Error::TooMuchText(change.path.clone());
        let befores = project.git.read_blobs(&ids, |index, bytes| {
            let (change, blob) = blobs[index];
            let content = Content::read(bytes, &mut self.room).map_err(Error::NoGit)?;
            let Content { hash, text } = content.ok_or_else(|| too_much(change))?;
            Ok(Content { hash, text: if blob.is_link { Err(Unassessable::Link) } else { text } })
        })?;
        let mut befores = befores.into_iter();
        for change in &changes {
            let file = project.root.join(&change.path);
            let read = || Content::of_file(&file, &mut self.room).ok_or_else(|| too_much(change));
            let after = change.exists.then(read).transpose()?.map(Arc::new);
            let before = change.before.as_ref().and_then(|_| befores.next());
            let source = Source {
                previous_path: change.previous_path.clone(),
                kind: change.kind(),
                ..Source::new(&change.path, before, after)
            };
            self.sources.insert(change.path.clone(), Arc::new(source));
        }
        Ok(files.iter().filter_map(|file| self.sources.get(*file).cloned()).collect())
    }
}
