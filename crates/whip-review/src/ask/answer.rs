//! What a model said, and how far it is believed.

use serde::{Deserialize, Serialize};
use whip_models::ModelError;

/// How far three probabilities may be from adding up to 1, with room for rounding.
const TOLERANCE: f64 = 0.01 + 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Choice {
    Match,
    NoMatch,
    Uncertain,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probabilities {
    #[serde(rename = "match")]
    pub yes: f64,
    #[serde(rename = "no_match")]
    pub no: f64,
    pub uncertain: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub choice: Choice,
    pub confidence: f64,
    pub probabilities: Probabilities,
    #[serde(default)]
    pub model: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Routing {
    pub outcome: Choice,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    ModelUncertain,
    LowConfidence,
}

impl Answer {
    pub(super) fn is_coherent(&self) -> bool {
        let Probabilities { yes, no, uncertain } = self.probabilities;
        let chosen = match self.choice {
            Choice::Match => yes,
            Choice::NoMatch => no,
            Choice::Uncertain => uncertain,
        };
        [yes, no, uncertain, self.confidence].iter().all(|number| (0.0..=1.0).contains(number))
            && (yes + no + uncertain - 1.0).abs() <= TOLERANCE
            && chosen >= yes.max(no).max(uncertain)
    }

    pub(crate) fn routing(&self, min_confidence: f64) -> Routing {
        let reason = match self.choice {
            Choice::Uncertain => Some(Doubt::ModelUncertain),
            _ => (self.confidence < min_confidence).then_some(Doubt::LowConfidence),
        };
        Routing { outcome: reason.map_or(self.choice, |_| Choice::Uncertain), reason }
    }
}

/// The answers about one contract and one subject.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// Only a file is asked this.
    pub applicability: Option<Answer>,
    pub verification: Answer,
    /// What the model says breaks the contract. It is believed only if a file holds it.
    pub quote: String,
}

impl Verdict {
    pub(crate) fn is_irrelevant(&self, min_confidence: f64) -> bool {
        let routing = self.applicability.as_ref().map(|answer| answer.routing(min_confidence));
        routing.is_some_and(|routing| routing.outcome == Choice::NoMatch)
    }

    pub(super) fn is_doubtful(&self, min_confidence: f64) -> bool {
        self.verification.routing(min_confidence).reason.is_some()
            && !self.is_irrelevant(min_confidence)
    }
}

/// What one request used. Contracts that shared it each report the whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    pub provider_id: Option<String>,
    pub attempts: u32,
    /// Always 0: no request races a copy of itself.
    pub hedges: u32,
    pub elapsed_ms: u64,
}

/// What the store keeps of a request: a verdict for each contract, in the order asked.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Replied {
    pub verdicts: Vec<Verdict>,
    pub request: Request,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failed {
    pub failure: Failure,
    pub message: String,
    pub request: Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub retryable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    Connection,
    RateLimited,
    Interrupted,
    ServerError,
    Authentication,
    Configuration,
    InputTooLarge,
    InvalidRequest,
    Unknown,
}

impl Failed {
    pub(super) fn new(error: &ModelError, request: Request) -> Self {
        use FailureKind as Kind;
        let (kind, retryable) = match error {
            ModelError::TimedOut(_) | ModelError::Status { status: 408, .. } => {
                (Kind::Timeout, true)
            }
            ModelError::Network(_) => (Kind::Connection, true),
            ModelError::Status { status, .. } => match status {
                429 => (Kind::RateLimited, true),
                499 => (Kind::Interrupted, true),
                500.. => (Kind::ServerError, true),
                401 | 402 => (Kind::Authentication, false),
                300..=399 | 404 | 405 => (Kind::Configuration, false),
                413 => (Kind::InputTooLarge, false),
                _ => (Kind::InvalidRequest, false),
            },
            _ => (Kind::Unknown, false),
        };
        // The server's own words may repeat the source, which no report holds.
        Self { failure: Failure { kind, retryable }, message: error.to_string(), request }
    }

    /// Every other request would fail in the same way.
    pub(super) fn is_fatal(&self) -> bool {
        matches!(self.failure.kind, FailureKind::Authentication | FailureKind::Configuration)
    }
}
