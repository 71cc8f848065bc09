//! Files, includes and stored programs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use whip_compiler::{Code, CompileError, Compiled, Options, compile, load, snapshot};

use crate::{codes, program, report_of};

fn compile_files(files: &[(&str, &[u8])]) -> Result<Compiled, CompileError> {
    let sources: BTreeMap<PathBuf, _> =
        files.iter().map(|(path, bytes)| (path.into(), *bytes)).collect();
    compile(Path::new(files[0].0), &sources, &Options::default())
}

const DIAMOND: [(&str, &[u8]); 4] = [
    ("./app/main.whip", b"@service workflow V\nrule own when started => {}\ninclude \"a.whip\"\ninclude \"../lib/b.whip\""),
    ("app/a.whip", b"include \"../lib/types.coerce\"\nrule a when started => { record Shared {} }"),
    ("lib/b.whip", b"include \"./types.coerce\"\nrule b when Shared => {}"),
    ("lib/types.coerce", b"class Shared {}"),
];

#[test]
fn a_file_reached_twice_counts_once_and_included_rules_come_first() {
    let program = compile_files(&DIAMOND).unwrap().program;
    assert_eq!(program.root_workflow().rules.keys().collect::<Vec<_>>(), ["a", "b", "own"]);
    assert_eq!(program.bundle.files.len(), 4);
}

#[test]
fn a_stored_bundle_loads_to_the_same_program() {
    let compiled = compile_files(&DIAMOND).unwrap().program;
    let loaded = load(&compiled.bundle).unwrap();
    assert_eq!(snapshot(&loaded), snapshot(&compiled));
    assert_eq!(loaded.bundle.source_hash(), compiled.bundle.source_hash());
}

#[test]
fn loading_leaves_out_the_analyses() {
    let mut bundle = program("@service workflow V").bundle;
    bundle.files[0].text = "workflow V".into();
    assert_eq!(load(&bundle).unwrap().root_workflow().name, "V");
}

#[test]
fn a_mistake_in_an_include_is_shown_in_that_file() {
    let main = b"include \"a.coerce\"\ninclude \"./a.coerce\"\n@service workflow V";
    let report = report_of(compile_files(&[("main.whip", main), ("a.coerce", b"\nassert true")]));
    insta::assert_snapshot!(report.render(false));
}

#[test]
fn a_missing_root_file_is_not_a_diagnostic() {
    let nothing = BTreeMap::<PathBuf, &str>::new();
    let error = compile(Path::new("main.whip"), &nothing, &Options::default()).unwrap_err();
    assert!(
        matches!(error, CompileError::Unreadable { path, .. } if path == Path::new("main.whip"))
    );
}

#[test]
fn an_unknown_root_is_refused_with_the_nearest() {
    let options = Options { root: Some("Shpo".into()), ..Options::default() };
    let report = report_of(whip_compiler::compile_text("@service workflow Shop", &options));
    assert_eq!(report.diagnostics()[0].help.as_deref(), Some("did you mean `Shop`?"));
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let source = "@service workflow V # café\nagent a\nrule r when started => {\n  tell a \"\"\"\n  é\n\n    b\n  \"\"\"\n}\n";
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let old_mac = source.replace('\n', "\r");
    for bytes in [windows.as_bytes(), &little, &big, old_mac.as_bytes()] {
        let saved = compile_files(&[("main.whip", bytes)]).unwrap().program;
        assert_eq!(snapshot(&saved), snapshot(&program(source)));
        assert_eq!(snapshot(&load(&saved.bundle).unwrap()), snapshot(&saved));
    }
}

#[test]
fn offsets_count_the_byte_order_mark() {
    let report = report_of(compile_files(&[("main.whip", "\u{feff}workflow V".as_bytes())]));
    assert_eq!(report.diagnostics()[0].span.start, 12);
}

#[test]
fn bytes_that_are_not_unicode_are_refused_where_they_stand() {
    let report = report_of(compile_files(&[("main.whip", b"workflow V\n# caf\xe9\n")]));
    assert_eq!(codes(&report), [Code::Encoding]);
    insta::assert_snapshot!(report.render(false));
}
