//! Going on after a mistake, so that it gives one error and hides no other.
//!
//! While every bracket of the file has its partner, a list skips to its next element. Otherwise
//! brackets say nothing, and indentation decides where a declaration ends.

use super::item::DECLARATIONS;
use super::{K, Parsed, Parser, compact, error};
use crate::{ErrorKind, SyntaxError};

impl Parser<'_> {
    /// Elements between brackets, with optional commas. Those with a mistake are left out.
    pub(super) fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let opener = self.position;
        self.expect(open)?;
        let mut elements = Vec::new();
        while !self.at(close) {
            let start = self.position;
            if self.kind() == K::End || self.kind().is_closer() {
                return Err(self.unclosed(opener));
            }
            self.element_start = start;
            match element(self) {
                Ok(parsed) => elements.push(parsed),
                Err(mistake) => self.recover_element(start, mistake)?,
            }
            self.eat(",");
        }
        if self.nth(0).starts_line && self.nth(0).indent < self.token(opener).indent {
            self.suspect_bracket.get_or_insert(opener);
        }
        self.bump();
        self.mark(K::List, opener);
        Ok(compact(elements))
    }

    pub(super) fn braced<T>(
        &mut self,
        element: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.list(["{", "}"], element)
    }

    pub(super) fn unclosed(&self, opener: usize) -> Box<SyntaxError> {
        let bracket = self.token(self.suspect_bracket.unwrap_or(opener));
        let close = if bracket.kind == K::OpenBracket { "]" } else { "}" };
        let message = format!("this `{}` is never closed", self.text_of(bracket));
        let help = format!("add the missing `{close}`");
        error(ErrorKind::Unclosed, self.span_of(bracket), message, &help)
    }

    fn recover_element(&mut self, start: usize, mistake: Box<SyntaxError>) -> Parsed<()> {
        if !self.balanced || matches!(mistake.kind, ErrorKind::TooDeep | ErrorKind::Unsupported) {
            return Err(mistake);
        }
        self.errors.push(*mistake);
        let first = self.token(start);
        let next = self.find(self.position.max(start + 1), |index| {
            let token = self.token(index);
            let continues =
                token.kind.is_closer() || matches!(self.text_of(token), "on" | "else" | "as" | "{");
            let aligned = token.starts_line && token.indent <= first.indent;
            token.depth < first.depth || (token.depth == first.depth && aligned && !continues)
        });
        self.advance_to(next);
        Ok(())
    }

    /// Where the declaration that began at `start` ends, whatever is in it.
    pub(super) fn item_end(&self, start: usize) -> usize {
        let first = self.token(start);
        self.find(self.position.max(start + 1), |index| {
            let token = self.token(index);
            let aligned = token.starts_line && token.indent <= first.indent;
            if self.balanced {
                let follows_block = self.token(index - 1).kind.is_closer() && !token.starts_line;
                let may_start = token.depth == first.depth && (aligned || follows_block);
                token.depth < first.depth || (may_start && self.starts_item(index))
            } else {
                let is_outer_brace = token.kind == K::CloseBrace && token.indent < first.indent;
                let closes_parent = is_outer_brace && self.nesting > 0;
                aligned && (closes_parent || self.starts_item(index))
            }
        })
    }

    pub(super) fn starts_item(&self, index: usize) -> bool {
        let token = self.token(index);
        let word = self.text_of(token);
        let is_declaration =
            |declaration: &&str| declaration.split(' ').next().is_some_and(|first| first == word);
        token.kind == K::Tag || word == "description" || DECLARATIONS.iter().any(is_declaration)
    }

    fn find(&self, from: usize, stops: impl Fn(usize) -> bool) -> usize {
        (from..self.limit).find(|&index| stops(index)).unwrap_or(self.limit)
    }
}
