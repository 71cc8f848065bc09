use super::{CopyState, Kind};

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error(".tenet.lock is not valid: {0}")]
    LockSyntax(Box<dyn std::error::Error + Send + Sync>),
    #[error(".tenet.lock has version {0}, and only 1 to 3 can be read")]
    LockVersion(u32),
    #[error(
        ".tenet.lock: the entry `{0}` has a path, source, name, commit or hash that is not valid"
    )]
    LockEntry(String),
    #[error(".tenet.lock: `projects`: {0}")]
    Projects(globset::Error),
    #[error("`{0}` is not SOURCE/NAME[@REF], with a name of lowercase words and hyphens")]
    Reference(String),
    #[error("`{0}` is not a name of lowercase words and hyphens")]
    Name(String),
    #[error("`{0}` is not ALIAS=URL")]
    SourceSyntax(String),
    #[error(
        "the address of `{0}` holds a password, and .tenet.lock is committed; use a Git credential helper"
    )]
    Password(String),
    #[error("the source `{0}` is not known; pass `--source {0}=URL`")]
    UnknownSource(String),
    #[error("the source `{0}` is `{1}` already")]
    SourceTaken(String, String),
    #[error("`{0}` has no tag of the form vX.Y.Z; name a ref")]
    NoRelease(String),
    #[error("`{url}` has no ref `{reference}`")]
    UnknownRef { url: String, reference: String },
    #[error("the library has no {0} `{1}` at {2}")]
    NotShared(Kind, String, String),
    #[error(
        "the library's `{0}` is a stray file: a contract has only CONTRACT.md and assets/TOOL/…, and nothing may be a link"
    )]
    Stray(String),
    #[error("`{0}` is not UTF-8 text")]
    NotText(String),
    #[error("`{0}` is not in .tenet.lock")]
    NotLocked(String),
    #[error("`{0}` is occupied")]
    Occupied(String),
    #[error("`{0}` has the name `{1}` already; choose another with --name")]
    NameTaken(String, String),
    #[error("Git ignores `{0}`, so nobody else would get the copy")]
    Ignored(String),
    #[error("`{0}` is missing; restore it, or `remove` its entry")]
    Missing(String),
    #[error("`{0}` is read-only, and is {1}; restore it")]
    ReadOnly(String, CopyState),
    #[error("`{0}` has uncommitted changes; commit them first")]
    Uncommitted(String),
}
