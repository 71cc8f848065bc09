//! Moves a `"""` text sideways, which leaves its value as it is.

use crate::parser::{dedent, shared};

const QUOTES: &str = "\"\"\"";

/// The token with `indentation` in place of that which its lines have in common.
pub(super) fn reindented(token: &str, indentation: &str) -> String {
    let unclosed = token.strip_suffix(QUOTES).unwrap_or(token);
    let Some((opening, body)) = unclosed.split_once('\n') else { return token.into() };
    let (content, common) = dedent(body, 0..body.len());
    let mut text = opening.trim_end().to_owned();
    let mut lines = body.split('\n').peekable();
    while let Some(line) = lines.next() {
        let own = if content.is_empty() { "" } else { &line[shared(common, line).len()..] };
        let is_last = lines.peek().is_none();
        text.push('\n');
        if is_last || !own.is_empty() {
            text.push_str(indentation);
        }
        if !is_last || !own.trim_start_matches([' ', '\t']).is_empty() {
            text.push_str(own);
        }
    }
    text + QUOTES
}
