//! The policy that the environment names.

use std::io;
use std::path::{Path, PathBuf};

use whip_policy::{Envelope, EnvelopeError, Policy, PublicKey};
use whip_providers::text::{self, NotUnicode};
use whip_providers::{Environment, whole_file};

const ENVELOPE: &str = "WHIPPLESCRIPT_IFC_ENVELOPE";
/// The variable that pins the key which must have signed every policy.
pub const PINNED_KEY: &str = "WHIPPLESCRIPT_GOV_PUBLIC_KEY";

#[derive(Debug, thiserror::Error)]
#[error("governance envelope rejected: {0}")]
pub struct PolicyError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("cannot read `{path}`: {1}", path = .0.display())]
    Unreadable(PathBuf, io::Error),
    #[error("`{path}`: {1}", path = .0.display())]
    Encoding(PathBuf, NotUnicode),
    #[error("`{path}`: {1}", path = .0.display())]
    Invalid(PathBuf, EnvelopeError),
    #[error("{PINNED_KEY}: {0}")]
    Key(EnvelopeError),
    #[error("{PINNED_KEY} is set, so {ENVELOPE} must name a policy that the key has signed")]
    Absent,
}

/// None only if no policy is named and no key is pinned.
pub fn load_policy(environment: &Environment) -> Result<Option<Policy>, PolicyError> {
    let pinned = pinned_key(environment)?;
    let Some(path) = environment.get(ENVELOPE) else {
        return pinned.map_or(Ok(None), |_| Err(Cause::Absent.into()));
    };
    let users = ["WHIPPLESCRIPT_PRINCIPAL", "USER", "USERNAME"];
    let user = users.into_iter().find_map(|name| environment.text(name));
    let mut policy = Policy::new(read_envelope(path.as_ref(), pinned.as_ref())?, user);
    if let Some(tracker) = environment.text("WHIPPLESCRIPT_HARNESS_TRACKER") {
        policy.share_tracker(tracker);
    }
    Ok(Some(policy))
}

pub fn pinned_key(environment: &Environment) -> Result<Option<PublicKey>, PolicyError> {
    let key = environment.get(PINNED_KEY).map(|key| key.to_string_lossy().parse());
    Ok(key.transpose().map_err(Cause::Key)?)
}

pub fn read_envelope(path: &Path, pinned: Option<&PublicKey>) -> Result<Envelope, PolicyError> {
    let bytes = whole_file::read(path).map_err(|it| Cause::Unreadable(path.into(), it))?;
    let text = text::decode(&bytes).map_err(|it| Cause::Encoding(path.into(), it))?;
    Ok(Envelope::parse(&text, pinned).map_err(|it| Cause::Invalid(path.into(), it))?)
}
