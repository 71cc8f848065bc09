#![cfg(test)]

mod explore;
mod scenario;

use whip_compiler::{Compiled, Options, Tests};

fn compile(source: &str) -> Compiled {
    let options = Options { tests: Tests::Kept, ..Options::default() };
    whip_compiler::compile_text(source, &options).unwrap_or_else(|error| panic!("{error}"))
}
