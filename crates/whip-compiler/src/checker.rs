//! What the passes share: the program's declarations and types, and the problems found so far.

use std::fmt::Display;
use std::str::FromStr;

use foldhash::HashSet;
use strum::VariantNames;
use whip_ir::{Annotation, IndexMap, Schema, Text, Type};
use whip_syntax::Span;
use whip_syntax::ast::Name;

use crate::bundle::Files;
use crate::diagnostic::{Diagnostics, Draft, listed, quoted};
use crate::expand::{Declaration, Home, Instance, Unit};
use crate::inspect::Uses;
use crate::names::Names;
use crate::types::Types;
use crate::{Code, Options, Severity};

/// Patterns, actions, prompts, flows and shared items are copied to each use. This many bytes may
/// be, so that a small file cannot take quadratic time.
const MOST_EXPANDED: usize = 32 << 20;

pub(crate) struct Checker<'a> {
    pub(crate) files: &'a Files,
    pub(crate) options: &'a Options,
    pub(crate) diagnostics: Diagnostics,
    pub(crate) units: Vec<Unit<'a>>,
    /// In source order, with each `apply` replaced by its pattern's items.
    pub(crate) declarations: Vec<Declaration<'a>>,
    pub(crate) instances: Vec<Instance<'a>>,
    pub(crate) names: Names,
    pub(crate) schema: Schema,
    pub(crate) types: Types,
    /// Standard packages, without `std.`, that are imported or whose absence has been reported.
    pub(crate) packages: HashSet<&'a str>,
    pub(crate) annotations: Vec<Annotation>,
    /// The tools of packages that agents list, each with its first mention.
    pub(crate) wanted_tools: IndexMap<Text, Span>,
    /// Where the text being checked stands, which decides what its names mean.
    pub(crate) home: Home,
    /// Absent unless somebody will ask what the names mean.
    pub(crate) uses: Option<Uses>,
    expanded: usize,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(files: &'a Files, options: &'a Options, diagnostics: Diagnostics) -> Self {
        let mut schema = Schema::default();
        Checker {
            files,
            options,
            diagnostics,
            units: Vec::new(),
            declarations: Vec::new(),
            instances: Vec::new(),
            names: Names::default(),
            types: Types::new(&mut schema),
            schema,
            packages: HashSet::default(),
            annotations: Vec::new(),
            wanted_tools: IndexMap::new(),
            home: Home::default(),
            uses: None,
            expanded: 0,
        }
    }

    pub(crate) fn error(&mut self, code: Code, at: Span, message: impl Into<String>) -> &mut Draft {
        self.diagnostics.report(Severity::Error, code, at, message)
    }

    pub(crate) fn warn(&mut self, code: Code, at: Span, message: impl Into<String>) -> &mut Draft {
        self.diagnostics.report(Severity::Warning, code, at, message)
    }

    /// Reports that `name` is not among `choices`, and offers the nearest or else all of them.
    pub(crate) fn not_among<S: AsRef<str> + Display>(
        &mut self,
        code: Code,
        name: &Name,
        message: String,
        choices: impl IntoIterator<Item = S> + Clone,
    ) -> &mut Draft {
        let likely = self.diagnostics.nearest(name, choices.clone());
        let all = listed(choices);
        let draft = self.error(code, name.span, message);
        if !all.is_empty() {
            draft.help(format!("write one of {all}"));
        }
        draft.suggest(likely)
    }

    /// The value of `T` that `name` spells.
    pub(crate) fn choice<T: FromStr + VariantNames>(
        &mut self,
        code: Code,
        name: &Name,
        what: &str,
    ) -> Option<T> {
        let value = name.parse().ok();
        if value.is_none() {
            self.not_among(code, name, format!("`{name}` is not {what}"), T::VARIANTS);
        }
        value
    }

    pub(crate) fn duplicate(&mut self, what: impl Display, name: &Name, first: Span) {
        self.error(Code::Duplicate, name.span, format!("the {what} `{name}` is given twice"))
            .related(first, "first given here")
            .help("remove or rename one of them");
    }

    /// The items, without those whose name repeats an earlier one, which are reported.
    pub(crate) fn distinct<'i, T>(
        &mut self,
        what: &str,
        items: &'i [T],
        name_of: impl Fn(&'i T) -> &'i Name,
    ) -> Vec<&'i T> {
        let mut seen = foldhash::HashMap::default();
        let is_first = |item: &&'i T| {
            let name = name_of(item);
            let first = *seen.entry(&name.value).or_insert(name.span);
            if first != name.span {
                self.duplicate(what, name, first);
            }
            first == name.span
        };
        items.iter().filter(is_first).collect()
    }

    pub(crate) fn distinct_texts(&mut self, what: &str, names: &[Name]) -> Vec<Text> {
        let names = self.distinct(what, names, |name| name);
        names.into_iter().map(|name| name.value.clone()).collect()
    }

    /// Accounts for one more copy of `copied`, made for the text at `at`. False past the limit.
    pub(crate) fn may_copy(&mut self, copied: Span, at: Span) -> bool {
        if self.expanded > MOST_EXPANDED {
            return false;
        }
        self.expanded += (copied.end - copied.start) as usize;
        if self.expanded > MOST_EXPANDED {
            self.error(Code::TooLarge, at, "expanding this program adds more than 32 MiB to it")
                .help("patterns, actions, prompts and shared items are copied to each use");
        }
        self.expanded <= MOST_EXPANDED
    }

    /// A type, for a message.
    pub(crate) fn show(&self, ty: &Type) -> String {
        quoted(self.schema.show(ty))
    }

    /// Source text, for a message.
    pub(crate) fn quote(&self, span: Span) -> String {
        quoted(self.files.text(span))
    }

    /// Checks text that stands somewhere else, such as a coercion's prompt.
    pub(crate) fn at_home<T>(&mut self, home: Home, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.home, home);
        let checked = check(self);
        self.home = outer;
        checked
    }
}
