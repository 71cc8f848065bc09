//! What a `pattern` admits, judged from its parse.

use regex::Regex;
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{AssertionKind, Ast};
use regex_syntax::hir::{Class, Hir, HirKind};

/// Classes such as `\d` have the meaning that they have in ECMA-262, as JSON Schema asks.
pub(super) struct Pattern {
    regex: Regex,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Option<Self> {
        let translated = jsonschema_regex::to_standard_regex(source).ok()?;
        Regex::new(&translated).ok().map(|regex| Self { regex })
    }

    pub(super) fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// Whether it is one sequence from `^` to `$`, which stand for the ends of the whole text.
    pub(super) fn is_anchored(&self) -> bool {
        let Ok(Ast::Concat(ref sequence)) = Parser::new().parse(self.regex.as_str()) else {
            return false;
        };
        let is =
            |ast: Option<&Ast>, kind| matches!(ast, Some(Ast::Assertion(it)) if it.kind == kind);
        is(sequence.asts.first(), AssertionKind::StartLine)
            && is(sequence.asts.last(), AssertionKind::EndLine)
            && self.meaning().is_some_and(|it| !it.properties().look_set().contains_anchor_line())
    }

    /// Whether it admits any amount of white space, and so whole sentences.
    pub(super) fn admits_prose(&self) -> bool {
        self.meaning().is_some_and(|meaning| has_space(&meaning, false))
    }

    fn meaning(&self) -> Option<Hir> {
        regex_syntax::parse(self.regex.as_str()).ok()
    }
}

/// Whether white space can stand under a repetition with no bound.
fn has_space(hir: &Hir, is_repeated: bool) -> bool {
    const SPACES: [char; 3] = [' ', '\t', '\n'];
    match hir.kind() {
        HirKind::Literal(bytes) => is_repeated && bytes.0.iter().any(u8::is_ascii_whitespace),
        HirKind::Class(Class::Unicode(class)) => {
            let holds =
                |space| class.iter().any(|range| (range.start()..=range.end()).contains(space));
            is_repeated && SPACES.iter().any(holds)
        }
        HirKind::Repetition(it) => has_space(&it.sub, is_repeated || it.max.is_none()),
        kind => kind.subs().iter().any(|sub| has_space(sub, is_repeated)),
    }
}
