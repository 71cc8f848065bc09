//! Any bytes in a journal's row decode or are refused, and what decodes is encoded stably.
#![no_main]

use whip_engine::codec::{decode, encode};
use whip_kernel::Entry;

libfuzzer_sys::fuzz_target!(|row: &[u8]| {
    if let Ok(entries) = decode::<Vec<Entry>>(row) {
        let bytes = encode(&entries).unwrap();
        assert_eq!(encode(&decode::<Vec<Entry>>(&bytes).unwrap()).unwrap(), bytes);
    }
});
