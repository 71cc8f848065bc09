//! Places in source, for people.

use whip_ir::{SourceFile, Span};

/// `path:line`, and the rest of the span's first line.
pub(crate) fn locate(files: &[SourceFile], span: Span) -> (String, &str) {
    let Some(SourceFile { path, text }) = files.get(span.file as usize) else {
        return Default::default();
    };
    let (before, rest) = text.split_at_checked(span.start as usize).unwrap_or_default();
    let line = 1 + before.matches('\n').count().max(before.matches('\r').count());
    let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let end = before.len() + rest.find(['\n', '\r']).unwrap_or(rest.len());
    (format!("{path}:{line}"), text.get(start..end).unwrap_or_default().trim())
}
