//! Wording that messages share.

use std::fmt::Display;

/// "1 state", "2 states".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
