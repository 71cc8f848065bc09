use std::sync::Arc;

use jiff::SpanRelativeTo;
use jiff::fmt::temporal::SpanParser;

use crate::{SignedDuration, Text, Timestamp, text};

/// A time or duration with the text that it arrived in, so that passing it on changes nothing.
#[derive(Clone, Debug)]
pub struct Spelled<T>(Arc<(T, Text)>);

pub type Time = Spelled<Timestamp>;
pub type Duration = Spelled<SignedDuration>;

impl<T: Copy> Spelled<T> {
    pub fn get(&self) -> T {
        self.0.0
    }

    pub fn spelling(&self) -> &Text {
        &self.0.1
    }
}

impl Time {
    /// Reads an RFC 3339 instant.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(Arc::new((text.parse().ok()?, text.into()))))
    }
}

impl Duration {
    /// Reads an ISO 8601 duration. Months and years have no fixed length, so they are refused.
    pub fn parse(text: &str) -> Option<Self> {
        let span = SpanParser::new().parse_span(text).ok()?;
        let length = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Some(Self(Arc::new((length, text.into()))))
    }
}

impl From<Timestamp> for Time {
    fn from(instant: Timestamp) -> Self {
        Self(Arc::new((instant, text!("{instant}"))))
    }
}

impl From<SignedDuration> for Duration {
    fn from(length: SignedDuration) -> Self {
        let sign = if length.is_negative() { "-" } else { "" };
        let size = length.unsigned_abs();
        let fraction = format!(".{:09}", size.subsec_nanos());
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        Self(Arc::new((length, text!("{sign}PT{}{fraction}S", size.as_secs()))))
    }
}
