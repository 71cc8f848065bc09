//! How records become bytes: one byte for the version of the encoding, then postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;
use whip_ir::text;
use whip_store::StoreError;

const VERSION: u8 = 1;

pub fn encode<T: Serialize + ?Sized>(record: &T) -> Result<Vec<u8>, StoreError> {
    let mut bytes = Vec::with_capacity(512);
    bytes.push(VERSION);
    postcard::to_extend(record, bytes).map_err(damaged)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StoreError> {
    match bytes.split_first() {
        Some((&VERSION, body)) => postcard::from_bytes(body).map_err(damaged),
        _ => Err(StoreError::Damaged(
            "a record is in an encoding that this whip does not know".into(),
        )),
    }
}

fn damaged(error: postcard::Error) -> StoreError {
    StoreError::Damaged(text!("a record is malformed: {error}"))
}
