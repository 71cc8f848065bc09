//! Any bytes are a contract or are refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parsed = whip_review::Contract::parse(".contracts/001-any/CONTRACT.md", bytes);
    let _ = parsed.map_err(|error| error.to_string());
});
