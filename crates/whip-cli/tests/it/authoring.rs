//! `init`, `fmt`, `lint` and `graph`, through the binary.

use serde_json::json;

use crate::sandbox::Sandbox;

const UNTIDY: &str = "workflow W()->int\nrule r=>{complete result 1}";

#[test]
fn a_new_project_is_tidy_passes_its_tests_and_runs() {
    let sandbox = Sandbox::empty();
    sandbox.ok(["init", "my project"]);
    sandbox.ok(["fmt", "--check", "my project/main.whip"]);
    assert_eq!(sandbox.json(["lint", "my project/main.whip"])["findings"], json!([]));
    sandbox.ok(["test", "my project/main.whip"]);
    let report = sandbox.json(["run", "my project/main.whip", "--provider", "fixture"]);
    assert_eq!(report["status"], "completed");
}

#[test]
fn init_overwrites_nothing() {
    let sandbox = Sandbox::empty();
    sandbox.write(".gitignore", "mine");
    sandbox.ok(["init"]);
    sandbox.write("main.whip", "mine");
    assert_eq!(sandbox.whip(["init"]).code, 1);
    assert_eq!([sandbox.read("main.whip"), sandbox.read(".gitignore")], ["mine", "mine"]);
}

#[test]
fn fmt_check_fails_and_writes_nothing_until_the_file_is_formatted() {
    let sandbox = Sandbox::empty();
    sandbox.write("a.whip", UNTIDY);
    assert_eq!(sandbox.whip(["fmt", "--check", "a.whip"]).code, 1);
    assert_eq!(sandbox.read("a.whip"), UNTIDY);
    assert_eq!(
        sandbox.json(["fmt", "a.whip"]),
        json!([{ "path": "a.whip", "status": "formatted" }])
    );
    assert_eq!(sandbox.ok(["fmt", "--check", "a.whip"]), "");
}

#[test]
fn fmt_leaves_a_file_with_errors_untouched_and_does_the_others() {
    let sandbox = Sandbox::empty();
    sandbox.write("bad.whip", "class   A { é }");
    sandbox.write("good.whip", UNTIDY);
    let ran = sandbox.whip(["fmt", "bad.whip", "absent.whip", "good.whip"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (1, "formatted good.whip\n"));
    assert!(ran.stderr.contains("bad.whip:1:13") && ran.stderr.contains("absent.whip"));
    assert_eq!(sandbox.read("bad.whip"), "class   A { é }");
}

#[test]
fn fmt_knows_the_statements_of_locked_packages() {
    let sandbox = Sandbox::new();
    sandbox.ok(["package", "lock", "--output", "whip.lock", "examples/packages/notes.json"]);
    sandbox.write("a.whip", r#"rule r=>{then x<-lookup   from recipes for "soup"}"#);
    sandbox.ok(["fmt", "a.whip"]);
    let formatted = "rule r\n=> {\n  then x <- lookup from recipes for \"soup\"\n}\n";
    assert_eq!(sandbox.read("a.whip"), formatted);
}

#[test]
fn fmt_writes_through_a_link() {
    let sandbox = Sandbox::empty();
    sandbox.write("library/real.whip", UNTIDY);
    std::os::unix::fs::symlink("library/real.whip", sandbox.path("link.whip")).unwrap();
    sandbox.ok(["fmt", "link.whip"]);
    assert!(sandbox.path("link.whip").is_symlink());
    assert_ne!(sandbox.read("library/real.whip"), UNTIDY);
}

#[test]
fn lint_fails_only_on_a_compile_error() {
    let sandbox = Sandbox::empty();
    sandbox.write("a.whip", format!("{UNTIDY} class Spare {{}}"));
    let report = sandbox.json(["lint", "a.whip"]);
    assert_eq!(report["schema"], "whipplescript.lint.v0");
    let finding = &report["findings"][0];
    assert_eq!([&finding["code"], &finding["severity"]], ["lint.unused_class", "warning"]);
    assert_eq!(finding["source_span"], json!({ "start": 52, "end": 57, "path": "a.whip" }));
    sandbox.write("a.whip", "workflow W");
    let ran = sandbox.whip(["lint", "a.whip", "--json"]);
    assert_eq!(ran.code, 1);
    assert!(ran.stdout.contains(r#""severity":"error""#));
}

const PURCHASE: &str = r#"
workflow Purchase(order: Order) -> string ! string
class Order { size "<big>" | "small" }
agent buyer
flow approve when Order as order {
  tell buyer as quote timeout 1h "Price it."
  on timeout { fail error "no quote" }
  case order.size {
    "<big>" => { askHuman as boss "Well?" }
    "small" => {}
  }
  complete result "bought"
}
"#;

#[test]
fn a_graph_follows_a_flow_without_showing_its_states() {
    let sandbox = Sandbox::empty();
    sandbox.write("a.whip", PURCHASE);
    let graph = sandbox.ok(["graph", "a.whip", "--format", "mermaid"]);
    let lines: Vec<_> = graph.lines().filter(|line| !line.contains("classDef")).collect();
    snapbox::assert_data_eq!(lines.join("\n"), snapbox::file!["graph.mmd": Text].raw());
}

#[test]
fn every_format_names_the_parts_and_escapes_text() {
    let sandbox = Sandbox::empty();
    sandbox.write("a.whip", PURCHASE);
    for format in ["svg", "mermaid", "dot"] {
        let graph = sandbox.ok(["graph", "a.whip", "--format", format]);
        assert!(["approve", "Order", "buyer", "big"].iter().all(|name| graph.contains(name)));
        assert!(!graph.contains("<big>"), "{graph}");
    }
}

#[test]
fn a_graph_too_large_to_lay_out_is_refused_and_still_has_a_text_form() {
    let sandbox = Sandbox::empty();
    let rules: String = (0..500).map(|n| format!(" rule r{n} => {{}}")).collect();
    sandbox.write("a.whip", format!("{UNTIDY}{rules}"));
    let ran = sandbox.whip(["graph", "a.whip"]);
    assert!(ran.code == 1 && ran.stderr.contains("--format dot"));
    assert!(sandbox.ok(["graph", "a.whip", "--format", "dot"]).contains("r499"));
}

#[test]
fn the_examples_are_formatted() {
    let sandbox = Sandbox::new();
    let files = walkdir::WalkDir::new(sandbox.path("examples")).into_iter();
    let programs = files.map(|file| file.unwrap().into_path());
    let programs = programs.filter(|path| path.extension().is_some_and(|it| it == "whip"));
    let arguments = ["fmt".into(), "--check".into()].into_iter().chain(programs);
    assert_eq!(sandbox.whip(arguments).stdout, "");
}
