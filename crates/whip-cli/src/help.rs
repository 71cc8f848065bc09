//! The command line's definition, with examples under each command's help.

use clap::{Command, CommandFactory};

/// One command line to a line. Each shows in the help of the command that it runs.
const EXAMPLES: &str = include_str!("help/examples.txt");
/// A command with subcommands shows the first few of theirs.
const MOST_SHOWN: usize = 4;

pub(crate) fn command() -> Command {
    with_examples(crate::Cli::command(), "whip")
}

fn with_examples(command: Command, path: &str) -> Command {
    let runs_it = |example: &&str| {
        example.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let examples: Vec<&str> = EXAMPLES.lines().filter(runs_it).take(MOST_SHOWN).collect();
    let heading = *command.get_styles().get_header();
    let help = format!("{heading}Examples:{heading:#}\n  {}", examples.join("\n  "));
    command.after_help(help).mut_subcommands(|subcommand| {
        let path = format!("{path} {}", subcommand.get_name());
        with_examples(subcommand, &path)
    })
}
