//! A file's text, and the protocol's way of pointing into it: by line and UTF-16 unit.

use std::path::{Path, PathBuf};

use lsp_types::{Position, Range, Uri};
use url::Url;
use whip_ir::Text;

pub(crate) struct Source {
    pub(crate) text: Text,
    line_starts: Vec<usize>,
}

impl Source {
    pub(crate) fn new(text: Text) -> Self {
        let ends =
            text.match_indices(['\n', '\r']).filter(|(at, _)| !text[*at..].starts_with("\r\n"));
        let line_starts = [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect();
        Source { text, line_starts }
    }

    /// As [`Self::new`], for a file that an editor would show without its byte-order mark.
    pub(crate) fn saved(text: Text) -> Self {
        let mut source = Self::new(text);
        source.line_starts[0] =
            source.text.len() - source.text.trim_start_matches('\u{feff}').len();
        source
    }

    pub(crate) fn position(&self, offset: u32) -> Position {
        let offset = self.text.floor_char_boundary(offset as usize).max(self.line_starts[0]);
        let line = self.line_starts.partition_point(|&start| start <= offset) - 1;
        let character = self.text[self.line_starts[line]..offset].encode_utf16().count();
        Position { line: line as u32, character: character as u32 }
    }

    pub(crate) fn range(&self, start: u32, end: u32) -> Range {
        Range { start: self.position(start), end: self.position(end) }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub(crate) fn offset(&self, Position { line, character }: Position) -> u32 {
        let start = self.line_starts.get(line as usize).copied().unwrap_or(self.text.len());
        let mut units = 0;
        let length = self.text[start..].find(|next: char| {
            units += next.len_utf16();
            units > character as usize || matches!(next, '\n' | '\r')
        });
        length.map_or(self.text.len(), |length| start + length) as u32
    }

    pub(crate) fn slice(&self, start: u32, end: u32) -> &str {
        self.text.get(start as usize..end as usize).unwrap_or_default()
    }
}

/// A document that is no file goes by its address.
pub(crate) fn path_of(uri: &Uri) -> PathBuf {
    let address = uri.to_string();
    let file = Url::parse(&address).ok().filter(|url| url.scheme() == "file");
    file.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| address.into())
}

pub(crate) fn uri_of(path: &Path) -> Uri {
    Url::from_file_path(path).map_or_else(|()| path.display().to_string(), String::from).into()
}
