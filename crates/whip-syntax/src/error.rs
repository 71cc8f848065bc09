use crate::{Span, nearest};

/// A longer list of choices is cut short.
const MOST_LISTED: usize = 12;

/// One mistake in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: ErrorKind,
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
    /// The word that was probably meant.
    pub likely: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A token that the grammar does not allow here.
    Unexpected,
    /// A bracket, string or template hole that never ends.
    Unclosed,
    /// A `"""` that never ends, which hides the rest of the file.
    UnclosedText,
    /// A malformed number, duration, time of day, escape or content type.
    Literal,
    /// A form that belongs to another language, or to another place in this one.
    Misplaced,
    /// A malformed or misplaced tag or description.
    Tag,
    /// A modifier or clause given twice.
    Repeated,
    /// `then` before something that is not an effect.
    NotAnEffect,
    /// A form of the language that is not implemented.
    Unsupported,
    TooDeep,
    TooLarge,
}

impl SyntaxError {
    pub(crate) fn new(kind: ErrorKind, span: Span, message: impl Into<String>) -> Self {
        SyntaxError { kind, span, message: message.into(), help: None, likely: None }
    }

    /// Help that is already there is closer to the cause, and stays.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help.get_or_insert_with(|| help.into());
        self
    }

    /// Points to the one of `options` that `word` resembles, or else lists them.
    pub(crate) fn offering(self, word: &str, options: &[&str]) -> Self {
        match nearest(word, options.iter().copied()) {
            Some(option) => Self { likely: Some(option.into()), ..self }
                .help(format!("did you mean `{option}`?")),
            None if options.len() > MOST_LISTED => {
                self.help(format!("the most common are `{}`", options[..MOST_LISTED].join("`, `")))
            }
            None => self.help(format!("write one of `{}`", options.join("`, `"))),
        }
    }
}
