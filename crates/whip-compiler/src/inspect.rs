//! What an editor asks of a program: its problems, and what each name in it means.

mod scenario;
mod uses;

use std::path::Path;

use foldhash::HashSet;
pub(crate) use uses::{Target, Uses};
use whip_ir::{Schema, Span, Type};

use crate::checker::Checker;
use crate::{CompileError, Options, Report, Sources, analysis, build};

/// A name in the source.
#[derive(Clone, Debug)]
pub struct Mention {
    pub span: Span,
    /// The name that declares it, unless it is built in. A declaration is its own.
    pub definition: Option<Span>,
    pub ty: Option<Type>,
}

/// The names that the compiler could resolve, whatever else is wrong with the program.
#[derive(Debug, Default)]
pub struct Index {
    pub schema: Schema,
    /// In source order.
    pub mentions: Vec<Mention>,
    /// Declarations that are also used where their name is not theirs alone, or is not written.
    implied: HashSet<Span>,
}

#[derive(Debug)]
pub struct Inspection {
    pub report: Report,
    pub index: Index,
}

/// Checks a program as [`crate::compile`] does. The errors are an unreadable root file or lock.
pub fn inspect(
    path: &Path,
    sources: &dyn Sources,
    options: &Options,
) -> Result<Inspection, CompileError> {
    let mut index = Index::default();
    let mut review = |checker: &mut Checker, _: &[_]| index = checker.take_index();
    let compiled = build(path, sources, options, analysis::run, Some(&mut review));
    match compiled.map(|compiled| compiled.warnings) {
        Ok(report) | Err(CompileError::Refused(report)) => Ok(Inspection { report, index }),
        Err(unreadable) => Err(unreadable),
    }
}

impl Index {
    /// The name that holds this offset, or ends at it.
    pub fn at(&self, file: u32, offset: u32) -> Option<&Mention> {
        let past = self.mentions.partition_point(|m| (m.span.file, m.span.start) <= (file, offset));
        self.mentions[..past].last().filter(|m| m.span.file == file && offset <= m.span.end)
    }

    /// Every place that names a declaration, itself included.
    pub fn references(&self, definition: Span) -> impl Iterator<Item = Span> {
        let mentions = self.mentions.iter().filter(move |m| m.definition == Some(definition));
        mentions.map(|mention| mention.span)
    }

    /// Whether something relies on the name besides its references, as a `from` that copies it.
    pub fn is_implied(&self, definition: Span) -> bool {
        self.implied.contains(&definition)
    }

    /// The declarations that something refers to.
    pub(crate) fn used(&self) -> HashSet<Span> {
        let uses = self.mentions.iter().filter_map(|m| m.definition.filter(|at| *at != m.span));
        uses.chain(self.implied.iter().copied()).collect()
    }
}
