//! The services that answer model calls, and a model on one of them.

use std::fmt;
use std::str::FromStr;

use strum::VariantArray;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Backend {
    Anthropic,
    Openai,
    Xai,
    /// Any server that speaks OpenAI's Chat Completions.
    OpenaiGeneric,
}

impl Backend {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn default_base_url(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("https://api.anthropic.com"),
            Self::Openai => Some("https://api.openai.com"),
            Self::Xai => Some("https://api.x.ai/v1"),
            Self::OpenaiGeneric => None,
        }
    }

    /// The URL that requests go to. A base that already ends in `/v1` does not get a second one.
    pub fn url(self, base: &str) -> String {
        let base = base.trim_end_matches('/');
        let unversioned = base.strip_suffix("/v1").unwrap_or(base);
        match self {
            Self::Anthropic => format!("{unversioned}/v1/messages"),
            Self::Openai => format!("{unversioned}/v1/responses"),
            Self::Xai | Self::OpenaiGeneric => format!("{base}/chat/completions"),
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Openai | Self::OpenaiGeneric => "OPENAI_API_KEY",
            Self::Xai => "XAI_API_KEY",
        }
    }

    /// The header that carries `key`. Requests are built without it, so that only the host holds keys.
    pub fn key_header(self, key: &str) -> (&'static str, String) {
        match self {
            Self::Anthropic => ("x-api-key", key.to_owned()),
            Self::Openai | Self::Xai | Self::OpenaiGeneric => {
                ("authorization", format!("Bearer {key}"))
            }
        }
    }
}

impl FromStr for Backend {
    type Err = ModelNameError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let known = Self::ALL.iter().find(|backend| backend.name() == name);
        known.copied().ok_or_else(|| ModelNameError::UnknownBackend(name.to_owned()))
    }
}

/// A model on a backend, written `BACKEND/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Model {
    pub backend: Backend,
    pub name: String,
}

impl FromStr for Model {
    type Err = ModelNameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/') {
            Some((backend, name)) if !name.is_empty() => {
                Ok(Self { backend: backend.parse()?, name: name.to_owned() })
            }
            _ => Err(ModelNameError::Shape(text.to_owned())),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.backend, self.name)
    }
}

const BACKENDS: &str = "anthropic, openai, xai and openai-generic";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelNameError {
    #[error("unknown backend `{0}`; the backends are {BACKENDS}")]
    UnknownBackend(String),
    #[error("`{0}` is not of the form BACKEND/NAME; the backends are {BACKENDS}")]
    Shape(String),
}
