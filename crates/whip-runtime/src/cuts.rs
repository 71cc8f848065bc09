//! Checkpoints and restores, with the files that an instance's effects wrote.

use std::path::{Path, PathBuf};

use whip_engine::{Checkpoint, Command, Receipt, Rejection};
use whip_ir::limits::IMPORT_BYTES;
use whip_ir::{Digest, InstanceId, Text, Value, text};
use whip_kernel::{Refusal, SavedFile};
use whip_providers::files::{FileError, FileStore, WriteMode};
use whip_reports::{History, Written};

use crate::{Error, Worker};

#[derive(Debug, thiserror::Error)]
pub enum CutError {
    #[error("in the file store at `{root}`: {cause}")]
    File { root: Text, cause: FileError },
    #[error("the saved copy of `{0}` is missing or damaged, so nothing was restored")]
    MissingCopy(Text),
}

#[derive(Debug)]
pub struct Restoration {
    pub receipt: Receipt,
    pub restored_to: u64,
    /// The cut that undoes this restore.
    pub auto_checkpoint: Text,
    pub files_written: usize,
    pub files_removed: usize,
    /// Files that effects changed after the cut but did not make, of which it has no copy.
    pub files_kept: Vec<PathBuf>,
}

impl Worker {
    /// Saves a cut, with a copy of each file that the instance has written, as it is now.
    pub fn checkpoint(
        &mut self,
        id: InstanceId,
        cut: Option<Text>,
        external: Value,
    ) -> Result<(Receipt, Text, Vec<SavedFile>), Error> {
        let history = self.inspect().history(id)?;
        let cut = cut.unwrap_or_else(|| unused(&history, &text!("cut-{}", history.state.sequence)));
        let (receipt, manifest) = self.save(&history, cut.clone(), external)?;
        Ok((receipt, cut, manifest))
    }

    /// Saves the present as a cut of its own, puts the files back, and then the instance.
    pub fn restore(&mut self, id: InstanceId, name: &str) -> Result<Restoration, Error> {
        let history = self.inspect().history(id)?;
        let cut = history.cuts().iter().find(|cut| cut.id == name);
        let cut = cut.ok_or_else(|| Rejection::from(Refusal::UnknownCut(name.into())))?;
        let (mut wanted, mut files_kept) = (Vec::new(), Vec::new());
        for file in history.written() {
            match cut
                .manifest
                .iter()
                .find(|saved| saved.root == file.root && saved.path == file.path)
            {
                Some(saved) => wanted
                    .push((saved.hash.map(|hash| self.copy(id, hash, &file)).transpose()?, file)),
                None if file.created_at.is_some() => wanted.push((None, file)),
                // It was there before any effect wrote it, so it is not ours to delete.
                None => files_kept.push(Path::new(file.root.as_str()).join(file.path.as_str())),
            }
        }
        let auto_checkpoint = unused(&history, &text!("auto-before-{name}"));
        self.save(&history, auto_checkpoint.clone(), Value::Null)?;
        let (mut files_written, mut files_removed) = (0, 0);
        for (content, file) in wanted {
            let store = FileStore::unrestricted(file.root.as_str());
            match (content, read(&file)?) {
                (Some(bytes), _) => {
                    store.write(&file.path, &bytes, WriteMode::Upsert).map(|()| files_written += 1)
                }
                (None, Some(_)) => store.remove(&file.path).map(|()| files_removed += 1),
                (None, None) => Ok(()),
            }
            .map_err(|cause| CutError::File { root: file.root, cause })?;
        }
        let receipt = self.command(id, Command::Restore { cut: cut.id.clone() })?;
        Ok(Restoration {
            receipt,
            restored_to: cut.sequence,
            auto_checkpoint,
            files_written,
            files_removed,
            files_kept,
        })
    }

    fn save(
        &mut self,
        history: &History,
        cut: Text,
        external: Value,
    ) -> Result<(Receipt, Vec<SavedFile>), Error> {
        let (mut manifest, mut contents) = (Vec::new(), Vec::new());
        for file in history.written() {
            let content = read(&file)?;
            manifest.push(SavedFile {
                root: file.root,
                path: file.path,
                hash: content.as_ref().map(Digest::of),
            });
            contents.extend(content);
        }
        let checkpoint = Checkpoint { cut, manifest: manifest.clone(), contents, external };
        Ok((self.command(history.state.id, Command::Checkpoint(Box::new(checkpoint)))?, manifest))
    }

    fn copy(&mut self, id: InstanceId, hash: Digest, file: &Written) -> Result<Vec<u8>, Error> {
        let bytes = self.inspect().0.journal.attachment(id, &hash.to_string(), 0)?;
        Ok(bytes.ok_or_else(|| CutError::MissingCopy(file.path.clone()))?)
    }
}

fn read(file: &Written) -> Result<Option<Vec<u8>>, CutError> {
    match FileStore::unrestricted(file.root.as_str()).read(&file.path, IMPORT_BYTES as u64) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(FileError::Missing(_)) => Ok(None),
        Err(cause) => Err(CutError::File { root: file.root.clone(), cause }),
    }
}

/// A name for a cut, with a number after it if it is taken.
fn unused(history: &History, name: &Text) -> Text {
    let mut names =
        [name.clone()].into_iter().chain((2_u64..).map(|number| text!("{name}-{number}")));
    names.find(|name| !history.state.cuts.contains_key(name)).unwrap_or_default()
}
