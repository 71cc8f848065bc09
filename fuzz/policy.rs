//! Any text is a policy or is refused, and a policy's canonical form reads back as itself.
#![no_main]

use whip_policy::Envelope;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(canonical) = Envelope::parse(text, None).map(|envelope| envelope.canonical()) {
        assert_eq!(Envelope::parse(&canonical, None).unwrap().canonical(), canonical);
    }
});
