//! Choosing scenarios by their ids.

use whip_ir::{Text, text};

/// A pattern matches a name or, with `::`, a workflow and a name. `*` is the only wildcard.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// With none, everything is included.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

pub fn id(workflow: &str, name: &str) -> Text {
    text!("{workflow}::{name}")
}

impl Selection {
    pub fn admits(&self, workflow: &str, name: &str) -> bool {
        let half = |pattern: &str, text| pattern.is_empty() || matches(pattern, text);
        let fits = |pattern: &String| match pattern.split_once("::") {
            Some((first, second)) => half(first, workflow) && half(second, name),
            None => matches(pattern, name),
        };
        (self.include.is_empty() || self.include.iter().any(fits)) && !self.exclude.iter().any(fits)
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}
