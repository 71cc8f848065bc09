//! Following a text file as it grows.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult};
use whip_ir::TooBig;
use whip_ir::limits::VALUE_BYTES;

use super::{Stamp, settle};
use crate::files::if_present;

const CHUNK_BYTES: usize = 64 << 10;
/// How much of what was last read must still be in place for the file to count as only appended to.
const OVERLAP_BYTES: usize = 256;

pub(super) struct Line {
    /// From 0, blank lines included.
    pub(super) index: usize,
    pub(super) text: Result<String, BadLine>,
    /// False for a last line with no line end, which its writer may yet continue.
    pub(super) ended: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum BadLine {
    #[error("it holds bytes that are not Unicode text")]
    NotUnicode,
    #[error(transparent)]
    TooBig(TooBig),
    #[error("it is not a message: {0}")]
    NotAMessage(String),
}

pub(super) struct Tail {
    path: PathBuf,
    seen: Option<Stamp>,
    offset: u64,
    overlap: Vec<u8>,
    /// Honours a byte-order mark, and holds a character that is split between reads.
    decoder: Decoder,
    index: usize,
    line: Result<String, BadLine>,
    after_cr: bool,
}

impl Tail {
    pub(super) fn new(path: PathBuf) -> Self {
        let (decoder, line) = (encoding_rs::UTF_8.new_decoder(), Ok(String::new()));
        let overlap = Vec::new();
        Self { path, seen: None, offset: 0, overlap, decoder, index: 0, line, after_cr: false }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The lines, other than blank ones, that are new since the last call. A file that was
    /// replaced or rewritten is read again from its start, and a missing one is empty.
    pub(super) fn read(&mut self) -> io::Result<Vec<Line>> {
        let mut lines = Vec::new();
        let Some(metadata) = self.catch_up(&mut lines)? else { return Ok(lines) };
        if !self.is_blank() {
            settle(&metadata);
            if self.catch_up(&mut lines)?.is_some() {
                // Its writer is still busy, so the unfinished line waits for the next call.
                self.seen = None;
            } else {
                lines.push(Line { index: self.index, text: self.line.clone(), ended: false });
            }
        }
        Ok(lines)
    }

    /// Reads to the end of the file. Gives its metadata if it had changed.
    fn catch_up(&mut self, lines: &mut Vec<Line>) -> io::Result<Option<Metadata>> {
        let Some(metadata) = if_present(self.path.metadata())? else { return Ok(None) };
        if self.seen == Some(Stamp::of(&metadata)) {
            return Ok(None);
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::open(&self.path)?;
        if !self.only_grew(&file, &metadata) {
            *self = Self::new(std::mem::take(&mut self.path));
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut fresh = file.take(metadata.len().saturating_sub(self.offset));
        let mut chunk = vec![0; CHUNK_BYTES];
        while let count @ 1.. = fresh.read(&mut chunk)? {
            self.decode(&chunk[..count], lines);
            self.offset += count as u64;
            self.overlap = chunk[count.saturating_sub(OVERLAP_BYTES)..count].to_vec();
        }
        self.seen = Some(Stamp::of(&metadata));
        Ok(Some(metadata))
    }

    fn only_grew(&self, file: &File, metadata: &Metadata) -> bool {
        let mut found = vec![0; self.overlap.len()];
        let start = self.offset - found.len() as u64;
        self.seen.is_none_or(|seen| seen.inode == metadata.ino() && seen.bytes < metadata.len())
            && file.read_exact_at(&mut found, start).is_ok()
            && found == self.overlap
    }

    fn decode(&mut self, mut bytes: &[u8], lines: &mut Vec<Line>) {
        let mut text = String::with_capacity(CHUNK_BYTES);
        loop {
            let (result, read) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut text, false);
            text.split_inclusive(['\n', '\r']).for_each(|piece| self.take(piece, lines));
            text.clear();
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty => return,
                DecoderResult::Malformed(..) => self.line = Err(BadLine::NotUnicode),
                DecoderResult::OutputFull => {}
            }
        }
    }

    /// Takes text that holds a line end at most as its last character.
    fn take(&mut self, piece: &str, lines: &mut Vec<Line>) {
        if std::mem::replace(&mut self.after_cr, piece.ends_with('\r')) && piece == "\n" {
            return;
        }
        let content = piece.trim_end_matches(['\n', '\r']);
        match &mut self.line {
            Ok(line) if line.len() + content.len() > VALUE_BYTES => {
                self.line = Err(BadLine::TooBig(TooBig::Size));
            }
            Ok(line) => line.push_str(content),
            Err(_) => {}
        }
        if content.len() < piece.len() {
            let blank = self.is_blank();
            let text = std::mem::replace(&mut self.line, Ok(String::new()));
            lines.extend((!blank).then_some(Line { index: self.index, text, ended: true }));
            self.index += 1;
        }
    }

    fn is_blank(&self) -> bool {
        self.line.as_ref().is_ok_and(|line| line.trim().is_empty())
    }
}
