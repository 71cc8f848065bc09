//! No text makes the compiler panic or hang, or point outside its source.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use whip_compiler::{Severity, compile_text, load, snapshot};

use crate::lowering::PROGRAMS;
use crate::mistakes::Case;
use crate::{options, report_of};

fn survives(source: &str) {
    let result = compile_text(source, &options(source));
    if let Ok(compiled) = &result {
        assert_eq!(snapshot(&load(&compiled.program.bundle).unwrap()), snapshot(&compiled.program));
    }
    let is_refused = result.is_err();
    let report = report_of(result);
    assert_eq!(report.diagnostics().iter().any(|d| d.severity == Severity::Error), is_refused);
    assert_eq!(report.render(false).is_empty(), report.is_empty());
    for diagnostic in report.diagnostics() {
        assert!(source.get(diagnostic.span.start as usize..diagnostic.span.end as usize).is_some());
    }
}

pub(crate) fn valid_programs() -> Vec<String> {
    let whole = PROGRAMS.iter().cycle().take(200).map(|(_, source)| source.to_string());
    whole.chain(Case::all().map(|case| case.source(true))).collect()
}

fn pieces(source: &str) -> Vec<&str> {
    source.split_inclusive([' ', '\n', '.', '(', '[']).filter(|piece| *piece != " ").collect()
}

fn vocabulary() -> Vec<String> {
    let mut words: Vec<String> =
        valid_programs().iter().flat_map(|s| pieces(s)).map(String::from).collect();
    words.sort();
    words.dedup();
    words
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_survived(source in r#"(\PC|[\n\r"\\{}@]|"""|\{\{|\}\}){0,120}"#) {
        survives(&source);
        survives(&format!("workflow V assert \"{source}\""));
    }

    #[test]
    fn token_soup_is_survived(words in prop::collection::vec(select(vocabulary()), 0..80)) {
        survives(&words.concat());
        survives(&format!("workflow V rule r => {{ {} }}", words.concat()));
    }

    #[test]
    fn damaged_programs_are_survived(
        source in select(valid_programs()),
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), 0..3), 1..6),
    ) {
        for (at, other, kind) in edits {
            let mut pieces = pieces(&source);
            let (at, other) = (at.index(pieces.len()), other.index(pieces.len()));
            match kind {
                0 => _ = pieces.remove(at),
                1 => pieces[at] = pieces[other],
                _ => pieces.truncate(at),
            }
            survives(&pieces.concat());
        }
    }

    #[test]
    fn lines_in_any_place_are_survived(
        source in select(valid_programs()),
        moves in prop::collection::vec((any::<Index>(), any::<Index>()), 1..4),
    ) {
        let mut lines: Vec<&str> = source.split_inclusive('\n').collect();
        for (from, to) in moves {
            lines.insert(to.index(lines.len()), lines[from.index(lines.len())]);
            survives(&lines.concat());
        }
    }
}
