//! Why a document or a schema is refused.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    FreeString,
    Unanchored,
    RefCycle,
    RefUnresolved,
    RefSiblings,
    Unsupported,
    InstanceInvalid,

    TaskInvalid,
    ResultInvalid,
    TaskMismatch,
    StatusIncoherent,
    EffectNotPermitted,
    Duplicate,
    FindingPosting,
    WrongSurface,
    LocationInvalid,
    DispositionHalves,
    FindingNotListed,
    NotAuthorised,
    Uncovered,
    BodyInvalid,
    ThreadNotOnItem,
    Unanchorable,
    Superseded,

    EngineFailed,
    EngineTimeout,
    TaskTooLarge,
    LimitReached,
    NotCompleted,

    /// GitHub turned a request down.
    GithubRefused,
    /// GitHub accepted a write, and does not show it as the role's actor's.
    NotReadBack,
    /// A write may have arrived, and GitHub does not show it yet.
    Unconfirmed,
    /// An earlier Effect failed.
    NotAttempted,
    RetryLater,
    /// A file, a flag or a setting cannot be used.
    Setup,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub code: Code,
    /// A JSON Pointer.
    pub path: String,
    #[serde(skip)]
    pub message: String,
}

impl Fault {
    pub fn new(code: Code, path: impl Display, message: impl Display) -> Self {
        Self { code, path: path.to_string(), message: message.to_string() }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => write!(f, "[{}]: {}", self.code, self.message),
            path => write!(f, "[{}] at {path}: {}", self.code, self.message),
        }
    }
}
