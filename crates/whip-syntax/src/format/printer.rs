//! Writes tokens in order, with the comments that stand before each.

use super::{spacing, text};
use crate::{SyntaxKind as K, SyntaxToken};

const INDENTATION: &str = "  ";

/// What may stand before a token, counted in line ends: 1 starts a line and 2 leaves a blank one.
/// Between the bounds, the author decides.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    least: usize,
    most: usize,
}

impl Gap {
    pub(super) const NONE: Self = Gap { least: 0, most: 0 };
    pub(super) const AS_WRITTEN: Self = Gap { least: 0, most: 2 };
    pub(super) const AT_MOST_LINE: Self = Gap { least: 0, most: 1 };
    pub(super) const LINE: Self = Gap { least: 1, most: 1 };
    pub(super) const AT_LEAST_LINE: Self = Gap { least: 1, most: 2 };
    pub(super) const BLANK_LINE: Self = Gap { least: 2, most: 2 };
}

#[derive(Default)]
pub(super) struct Printer {
    text: String,
    /// The level of the line being written.
    level: usize,
    previous: Option<SyntaxToken>,
    /// Those since the previous token, each with the line ends above it.
    comments: Vec<(usize, SyntaxToken)>,
    /// Those since the last token or comment.
    line_ends: usize,
}

impl Printer {
    pub(super) fn level(&self) -> usize {
        self.level
    }

    pub(super) fn trivia(&mut self, token: SyntaxToken) {
        match token.kind() {
            K::Comment => self.comments.push((std::mem::take(&mut self.line_ends), token)),
            _ => self.line_ends += token.text().matches('\n').count(),
        }
    }

    /// Writes a token, at `level` if it starts a line.
    pub(super) fn token(&mut self, token: SyntaxToken, gap: Gap, level: usize) {
        let comment_level = level + usize::from(token.kind().is_closer());
        let mut gap = self.comments(gap, comment_level);
        if token.kind().is_closer() {
            gap.most = gap.most.min(1);
        }
        match std::mem::take(&mut self.line_ends).clamp(gap.least, gap.most) {
            0 if self.previous.as_ref().is_some_and(|left| spacing::is_spaced(left, &token)) => {
                self.text.push(' ');
            }
            0 => {}
            line_ends => self.start_line(line_ends, level),
        }
        if token.kind() == K::Text {
            self.text += &text::reindented(token.text(), &INDENTATION.repeat(self.level + 1));
        } else {
            self.text += token.text();
        }
        self.previous = Some(token);
    }

    pub(super) fn finish(mut self) -> String {
        self.comments(Gap::AT_LEAST_LINE, 0);
        self.start_line(1, 0);
        self.text
    }

    /// The first comment on a line of its own takes the gap. Returns the one left for the token.
    fn comments(&mut self, mut gap: Gap, level: usize) -> Gap {
        for (line_ends, comment) in std::mem::take(&mut self.comments) {
            gap = Gap { least: gap.least.max(1), most: gap.most.max(1) };
            if line_ends == 0 && !self.text.is_empty() {
                self.text.push(' ');
            } else {
                self.start_line(line_ends.clamp(gap.least, gap.most), level);
                gap = Gap::AT_LEAST_LINE;
            }
            self.text += comment.text().trim_end();
        }
        gap
    }

    fn start_line(&mut self, line_ends: usize, level: usize) {
        if !self.text.is_empty() {
            self.text += &"\n".repeat(line_ends);
            self.text += &INDENTATION.repeat(level);
        }
        self.level = level;
    }
}
