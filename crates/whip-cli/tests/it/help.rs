//! Every command explains itself, and the manual's reference is made of those explanations.

use crate::sandbox::{Sandbox, repository};

const INTRODUCTION: &str = "# Command reference

This page is what `whip COMMAND --help` prints. The global options go with every command.
[Running workflows](running.md) gives the exit codes, and [JSON](json.md) the shapes of `--json`.
";

/// The command and all below it, each with its help.
fn helps(sandbox: &Sandbox, path: &[&str]) -> Vec<(String, String)> {
    let help = sandbox.ok(path.iter().copied().chain(["-h"]));
    let names =
        section(&help, "Commands:").filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !matches!(*name, "" | "help"));
    let below: Vec<_> = names.flat_map(|name| helps(sandbox, &[path, &[name]].concat())).collect();
    [([&["whip"], path].concat().join(" "), help)].into_iter().chain(below).collect()
}

fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    help.lines()
        .skip_while(move |line| *line != heading)
        .skip(1)
        .take_while(|line| !line.is_empty())
}

#[test]
fn every_command_has_examples_whose_arguments_it_accepts() {
    let sandbox = Sandbox::empty();
    for (command, help) in helps(&sandbox, &[]) {
        let examples: Vec<_> = section(&help, "Examples:").collect();
        assert!(
            examples.iter().any(|line| line.contains(&command)),
            "`{command}` needs a line in help/examples.txt"
        );
        for example in examples {
            let words = shlex::split(example).unwrap().into_iter().skip(1);
            sandbox
                .ok(words.take_while(|word| word != "<" && word != ">").chain(["--help".into()]));
        }
    }
}

/// `SNAPSHOTS=overwrite` writes the page anew.
#[test]
fn the_cli_reference_is_current() {
    let mut page = INTRODUCTION.to_owned();
    for (command, help) in helps(&Sandbox::empty(), &[]) {
        let is_shown = |part: &&str| command == "whip" || !part.starts_with("Global options:");
        let help = help.split("\n\n").filter(is_shown).collect::<Vec<_>>().join("\n\n");
        let level = if command.matches(' ').count() > 1 { "###" } else { "##" };
        page += &format!("\n{level} {command}\n\n```text\n{}\n```\n", help.trim_end());
    }
    let saved = snapbox::Data::read_from(&repository().join("docs/cli.md"), None);
    snapbox::assert_data_eq!(page, saved.raw());
}

#[test]
fn completions_name_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::empty().ok(["completions", shell]);
        assert!(script.contains("progressions") && script.contains("older-than"), "{shell}");
    }
}
