//! BLAKE3, in hex.

pub(crate) fn of(bytes: impl AsRef<[u8]>) -> String {
    blake3::hash(bytes.as_ref()).to_string()
}

/// Of the compact JSON, with its keys sorted.
pub(crate) fn of_json(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    of(value.to_string())
}
