//! Any text compiles or is refused, and formatting settles at once.
#![no_main]

use whip_compiler::{CompileError, Options, Tests};

libfuzzer_sys::fuzz_target!(|source: &str| {
    let options = Options { tests: Tests::Checked, ..Options::default() };
    match whip_compiler::compile_text(source, &options) {
        Ok(compiled) => _ = whip_compiler::snapshot(&compiled.program),
        Err(CompileError::Refused(report)) => _ = report.render(false),
        Err(_) => {}
    }
    if let Ok(formatted) = whip_syntax::format(source, &[]) {
        assert_eq!(whip_syntax::format(&formatted, &[]).ok(), Some(formatted));
    }
});
