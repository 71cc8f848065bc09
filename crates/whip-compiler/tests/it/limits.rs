//! Deep, long and large programs. A test thread's stack is small, which is part of the check.

use std::io::{self, Read};
use std::path::Path;

use whip_compiler::{Code, Options, Sources, compile, snapshot};

use crate::{codes, program, report, report_of};

/// Programs that nest `n` levels deep, one for each way to.
fn nested(n: usize) -> Vec<String> {
    let around = |open: &str, core: &str, close: &str| open.repeat(n) + core + &close.repeat(n);
    let numbered = |line: &dyn Fn(usize) -> String| (0..n).map(line).collect::<String>();
    let assertions = [
        around("(", "true", ")"),
        around("not ", "true", ""),
        around("", "true", " and true"),
        around("", "1", " + 1") + " > 0",
        around("-", "1", "") + " > 0",
        around("abs(", "1", ")") + " > 0",
        around("if true then true else ", "true", ""),
        format!("exists {}", around("[", "", "]").replace("[]", "[count(A)]")),
        format!("exists(timer.fired where {})", around("", "any", ".next")),
        "exists(A where ".repeat(n / 2) + "true" + &")".repeat(n / 2),
    ];
    let rules = [
        format!("record A {}", around("{ next ", "{ n count(A) }", " }")),
        around("case true { _ => { ", "", " } }"),
        numbered(&|i| format!("then t{i} <- timer 1s\n")),
        numbered(&|i| format!("timer 1s as t{i} after t{i} succeeds {{\n")) + &"}".repeat(n),
    ];
    let flows = [
        around("when true { ", "timer 1s as t", " } record A {} "),
        around("when true {} else ", "{}", ""),
        around("tell a \"\" on fails { ", "", " }"),
    ];
    let types = [around("", "int", "[]"), around("map<", "int", ">")];
    (assertions.iter().map(|expr| format!("assert {expr}")))
        .chain(rules.iter().map(|body| format!("rule r => {{ {body} }}")))
        .chain(flows.iter().map(|body| format!("flow f {{ {body} }}")))
        .chain(types.iter().map(|ty| format!("class B {{ deep {ty} }}")))
        .map(|item| format!("@service workflow V\nagent a\nclass A {{ next A? n int? }}\n{item}"))
        .collect()
}

#[test]
fn nesting_within_the_limit_compiles() {
    for source in nested(195) {
        assert!(snapshot(&program(&source)).starts_with("root V"));
    }
}

#[test]
fn nesting_past_the_limit_is_one_error() {
    for source in nested(210).into_iter().chain(nested(5_000)) {
        assert_eq!(codes(&report(&source)), [Code::TooDeep], "{source:.200}");
    }
}

#[test]
fn flat_chains_and_flows_may_be_of_any_length() {
    let waits =
        (0..1_000).rev().map(|i| format!("after t{i} succeeds {{ timer 1s as t{} }}\n", i + 1));
    let steps = (0..1_000).map(|i| format!("timer 1s as t{i}\n"));
    let (waits, steps): (String, String) = (waits.collect(), steps.collect());
    let program = program(&format!(
        "@service workflow V\nrule r => {{ timer 1s as t0 {waits} }}\nflow f {{ {steps} }}"
    ));
    let rules = &program.root_workflow().rules;
    assert_eq!((rules["r"].blocks.len(), rules.len()), (1_001, 1_002));
}

#[test]
fn a_file_with_no_end_is_refused_unread() {
    struct Endless;
    impl Sources for Endless {
        fn open(&self, _: &Path) -> io::Result<Box<dyn Read + '_>> {
            Ok(Box::new(io::repeat(b' ')))
        }
    }
    let report = report_of(compile(Path::new("main.whip"), &Endless, &Options::default()));
    insta::assert_snapshot!(report.render(false));
}

#[test]
fn a_small_file_cannot_expand_without_bound() {
    let pattern = format!("pattern P {{\n# {}\n}}\n", "x".repeat(100_000));
    let applies: String = (0..1_000).map(|i| format!("apply P as p{i} {{}}\n")).collect();
    assert_eq!(
        codes(&report(&format!("@service workflow V\n{pattern}{applies}"))),
        [Code::TooLarge]
    );
}

#[test]
fn text_shows_the_first_hundred_problems_and_counts_the_rest() {
    let report = report(&format!("@service workflow V\n{}", "assert 1\n".repeat(150)));
    assert_eq!(report.diagnostics().len(), 150);
    assert!(report.render(false).ends_with("… and 50 more problems; `--json` lists them all"));
}
