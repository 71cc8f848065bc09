//! The ways in which asking a model fails.

use whip_ir::{ErrorClass, Failure, object};

/// Its text never quotes a provider; [`ModelError::provider_text`] has that, for diagnostics.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    #[error("the model's server answered HTTP {status}{}", advice(*.status))]
    Status { status: u16, text: String },
    #[error("the model's server reported an error")]
    Reported { text: String },
    #[error("the model's server sent a reply that is not in its backend's format")]
    Malformed { text: String },
    #[error("{0}")]
    Network(String),
    #[error("{0}")]
    TimedOut(String),
    #[error("the model refused to answer")]
    Refused { text: String },
    #[error("the model's reply was truncated at its token limit")]
    Truncated,
    #[error("the model's reply is invalid: {0}")]
    InvalidOutput(String),
    /// `text` says where, and may quote the reply.
    #[error("the model's reply does not have the declared type")]
    WrongType { text: String },
}

impl ModelError {
    /// The failure that a workflow sees.
    pub fn failure(&self) -> Failure {
        let failure = Failure::new(self);
        match self {
            Self::Status { status, .. } => failure
                .class(ErrorClass::ProviderError)
                .details(object! { "http_status": u32::from(*status) }),
            Self::Reported { .. } | Self::Malformed { .. } | Self::Refused { .. } => {
                failure.class(ErrorClass::ProviderError)
            }
            Self::Network(_) | Self::TimedOut(_) => failure.class(ErrorClass::Network),
            Self::Truncated | Self::InvalidOutput(_) | Self::WrongType { .. } => {
                failure.class(ErrorClass::InvalidOutput)
            }
        }
    }

    /// The provider's own words. They may repeat a key, so scrub them before they are kept.
    pub fn provider_text(&self) -> Option<&str> {
        match self {
            Self::Status { text, .. }
            | Self::Reported { text }
            | Self::Malformed { text }
            | Self::WrongType { text }
            | Self::Refused { text } => Some(text.as_str()).filter(|text| !text.is_empty()),
            Self::Network(_) | Self::TimedOut(_) | Self::Truncated | Self::InvalidOutput(_) => None,
        }
    }
}

fn advice(status: u16) -> &'static str {
    match status {
        300..=399 => ": redirects are not followed, so set the base URL to the new address",
        401 | 403 => ": check the API key",
        404 => ": check the model's name and the base URL",
        429 => ": a rate or spend limit was reached",
        _ => "",
    }
}
