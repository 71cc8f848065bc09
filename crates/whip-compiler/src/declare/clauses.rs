//! Typed access to the clauses of one declaration.

use whip_ir::{SignedDuration, Text};
use whip_syntax::Span;
use whip_syntax::ast::{Clause, Name, Setting};

use crate::checker::Checker;

pub(crate) struct Clauses<'a>(Vec<&'a Clause>);

impl<'a> Clauses<'a> {
    /// Reports each clause that repeats an earlier one.
    pub(crate) fn new(checker: &mut Checker, all: &'a [Clause]) -> Self {
        let mut clauses = Self(Vec::new());
        for clause in all {
            match clauses.get(clause.key.value) {
                Some(first) => {
                    let key = Name { value: clause.key.value.into(), span: clause.key.span };
                    checker.duplicate("clause", &key, first.key.span);
                }
                None => clauses.0.push(clause),
            }
        }
        clauses
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a Clause> {
        self.0.iter().copied()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a Clause> {
        self.iter().find(|clause| clause.key.value == key)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub(crate) fn setting(&self, key: &str) -> Option<(&'a Setting, Span)> {
        self.get(key).map(|clause| (&clause.value.value, clause.value.span))
    }

    /// A word or a string.
    pub(crate) fn name(&self, key: &str) -> Option<Name> {
        let (Setting::Name(value), span) = self.setting(key)? else { return None };
        Some(Name { value: value.clone(), span })
    }

    pub(crate) fn text(&self, key: &str) -> Option<Text> {
        self.name(key).map(|name| name.value)
    }

    pub(crate) fn names(&self, key: &str) -> &'a [Name] {
        if let Some((Setting::Names(names), _)) = self.setting(key) { names } else { &[] }
    }

    pub(crate) fn int(&self, key: &str) -> Option<(u64, Span)> {
        let (Setting::Int(int), span) = self.setting(key)? else { return None };
        Some((int.unsigned_abs(), span))
    }

    pub(crate) fn duration(&self, key: &str) -> Option<SignedDuration> {
        let (Setting::Duration(seconds), _) = self.setting(key)? else { return None };
        Some(SignedDuration::from_secs(*seconds))
    }
}
