//! Public ids. Each one embeds its instance, so that it can be found without a search.

use std::fmt::{self, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Text, text};

/// Ids are made for every effect, so each is allocated once.
const LONGEST_USUAL: usize = 48;

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an id of that kind")]
pub struct BadId(pub Text);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstanceId(pub u128);

/// An effect's number within its instance, in creation order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EffectId(pub u64);

/// One attempt at an effect. Attempts count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunId {
    pub instance: InstanceId,
    pub effect: EffectId,
    pub attempt: u32,
}

impl InstanceId {
    /// The id of this instance's `number`th thing of a kind, such as `evt` or `fact`.
    pub fn part(self, prefix: &str, number: impl fmt::Display) -> Text {
        let mut id = Text::with_capacity(LONGEST_USUAL);
        // Writing to memory cannot fail.
        let _ = write!(id, "{prefix}_{}_{number}", self.hex());
        id
    }

    /// The reverse of [`Self::part`].
    pub fn parse_part<N: FromStr>(prefix: &str, id: &str) -> Result<(Self, N), BadId> {
        let parse = || {
            let (instance, number) = id.strip_prefix(prefix)?.strip_prefix('_')?.split_once('_')?;
            Some((Self::from_hex(instance)?, number.parse().ok()?))
        };
        parse().ok_or_else(|| BadId(id.into()))
    }

    pub fn effect(self, effect: EffectId) -> Text {
        self.part("eff", effect.0)
    }

    pub fn inbox_item(self, effect: EffectId) -> Text {
        self.part("ask", effect.0)
    }

    pub fn event(self, sequence: u64) -> Text {
        self.part("evt", sequence)
    }

    fn hex(self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let mut digits = [0; 32];
            hex::encode_to_slice(self.0.to_be_bytes(), &mut digits).map_err(|_| fmt::Error)?;
            f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
        })
    }

    fn from_hex(digits: &str) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(digits, &mut bytes).ok()?;
        Some(Self(u128::from_be_bytes(bytes)))
    }
}

impl fmt::Display for InstanceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "inst_{}", self.hex())
    }
}

impl From<InstanceId> for Text {
    fn from(id: InstanceId) -> Self {
        text!("{id}")
    }
}

impl From<InstanceId> for String {
    fn from(id: InstanceId) -> Self {
        id.to_string()
    }
}

impl From<RunId> for Text {
    fn from(id: RunId) -> Self {
        id.instance.part("run", format_args!("{}_{}", id.effect.0, id.attempt))
    }
}

impl FromStr for InstanceId {
    type Err = BadId;

    fn from_str(id: &str) -> Result<Self, BadId> {
        id.strip_prefix("inst_").and_then(Self::from_hex).ok_or_else(|| BadId(id.into()))
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Text::from(*self))
    }
}

impl FromStr for RunId {
    type Err = BadId;

    fn from_str(id: &str) -> Result<Self, BadId> {
        let parse = || {
            let (effect, attempt) = id.rsplit_once('_')?;
            let (instance, effect) = InstanceId::parse_part("run", effect).ok()?;
            Some(Self { instance, effect: EffectId(effect), attempt: attempt.parse().ok()? })
        };
        parse().ok_or_else(|| BadId(id.into()))
    }
}
