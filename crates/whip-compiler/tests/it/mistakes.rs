//! Each case of `tests/mistakes` is a program with one fault, marked `«wrong|right»`.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;
use whip_compiler::{Code, Severity};

use crate::{codes, report};

/// What a case with no workflow of its own can use. It goes below the case.
const PRELUDE: &str = include_str!("../mistakes/prelude.whip");

const FILES: [(&str, &str); 4] = [
    ("syntax", include_str!("../mistakes/syntax.txt")),
    ("declarations", include_str!("../mistakes/declarations.txt")),
    ("expressions", include_str!("../mistakes/expressions.txt")),
    ("rules", include_str!("../mistakes/rules.txt")),
];

pub(crate) struct Case {
    heading: &'static str,
    text: &'static str,
}

impl Case {
    fn all_in(file: &'static str) -> impl Iterator<Item = Case> {
        file.strip_prefix("== ").unwrap().split("\n== ").map(|case| {
            let (heading, text) = case.split_once('\n').unwrap();
            Case { heading, text }
        })
    }

    pub(crate) fn all() -> impl Iterator<Item = Case> {
        FILES.into_iter().flat_map(|(_, file)| Case::all_in(file))
    }

    fn code(&self) -> &'static str {
        self.heading.split_once(':').unwrap().0
    }

    fn written(&self, is_right: bool) -> String {
        let parts = self.text.split(['«', '»']).enumerate();
        let choose = |(index, part): (usize, &'static str)| match part.split_once('|') {
            Some((wrong, right)) if index % 2 == 1 => [wrong, right][usize::from(is_right)],
            _ => part,
        };
        parts.map(choose).collect()
    }

    pub(crate) fn source(&self, is_right: bool) -> String {
        let prelude = if self.text.contains("workflow ") { "" } else { PRELUDE };
        format!("{}\n{prelude}", self.written(is_right))
    }
}

#[test]
fn one_mistake_gives_one_diagnostic() {
    let faults = Case::all().filter_map(|case| {
        let report = report(&case.source(false));
        let found: Vec<String> = codes(&report).iter().map(Code::to_string).collect();
        (found != [case.code()]).then(|| format!("{}\n{}", case.heading, report.render(false)))
    });
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn the_same_program_without_the_mistake_is_clean() {
    let faults = Case::all().filter_map(|case| {
        let report = report(&case.source(true));
        (!report.is_empty()).then(|| format!("{}\n{}", case.heading, report.render(false)))
    });
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn each_diagnostic_says_what_is_wrong_and_where() {
    for (name, file) in FILES {
        let show = |case: Case| {
            let rendered = report(&case.source(false)).render(false);
            format!("== {}\n{}\n\n{rendered}\n", case.heading, case.written(false).trim_end())
        };
        insta::assert_snapshot!(name, Case::all_in(file).map(show).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn every_code_has_a_case() {
    let covered: BTreeSet<&str> = Case::all().map(|case| case.code()).collect();
    // Lints and policies are no part of a plain compile, and have tests of their own.
    let is_covered = |code: &str| {
        covered.contains(code) || code.starts_with("lint.") || code.starts_with("policy.")
    };
    let others: Vec<Code> = Code::iter().filter(|code| !is_covered(&code.to_string())).collect();
    // These take bytes or sizes that do not fit in a case; `bundle` and `limits` have them.
    assert_eq!(others, [Code::Encoding, Code::TooDeep, Code::TooLarge]);
}

#[test]
fn independent_mistakes_are_all_reported_in_source_order() {
    let source = format!(
        "rule a when started => {{\n  recrod Note {{}}\n  timer 0s as t\n}}\n\
         rule b when Order as o => {{ complete total o.name }}\n\
         class Pair {{ left Lft }}\n{PRELUDE}"
    );
    assert_eq!(
        codes(&report(&source)),
        [Code::Unexpected, Code::Literal, Code::Mismatch, Code::Unknown]
    );
}

#[test]
fn json_keeps_errors_and_warnings_apart() {
    let report = report("use fx\n@service workflow V\nclass A { é int }");
    insta::assert_snapshot!(serde_json::json!(report.listed(Severity::Error)), @r#"[{"message":"unexpected character `é`","source_span":{"start":37,"end":39,"path":"main.whip"},"suggestion":"only strings and comments may hold non-ASCII text","code":"syntax.unexpected","severity":"error"}]"#);
    assert_eq!(report.listed(Severity::Warning)[0].code, "package.unlocked");
}

#[test]
fn colour_is_used_only_when_asked_for() {
    let report = report("workflow");
    assert!(report.render(true).contains('\x1b'));
    assert!(!report.render(false).contains('\x1b'));
}

#[test]
fn a_coercion_declared_twice_with_other_parameters_is_refused() {
    let source = r#"workflow W() -> int
        coerce f(a string) -> int "{{ a }}"
        coerce f(b string) -> int "{{ b }}"
        rule go when started => { then n <- coerce f("x")  complete result n }"#;
    let refusal = whip_compiler::compile_text(source, &Default::default()).err().unwrap();
    assert!(refusal.to_string().contains("`f`"), "{refusal}");
}
