use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use whip_ir::Program;
use whip_lab::explore::{DEFAULT_MAX_STATES, Exploration, explore};

use crate::context::Context;
use crate::failure::{Exit, Failure, Finished, Kind, OrFail};
use crate::flags::RootFlag;
use crate::input;
use crate::output::warn;

#[derive(clap::Args)]
pub(crate) struct Args {
    file: PathBuf,
    #[command(flatten)]
    root: RootFlag,
    /// Stop, and exit 3, after this many distinct states
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_STATES)]
    max_states: NonZero<usize>,
}

pub(super) fn run(Args { file, root, max_states }: Args, context: &mut Context) -> Finished {
    let program = context.compile(&file, &root.options()).map_err(Failure::into_invalid)?;
    let input = input::start_input(&program, context.input.as_deref())?;
    let found = explore(&program, Some(input), max_states).or_fail(Kind::InvalidInput)?;
    context.out.text(&found.to_string());
    context.out.value(&found.to_json());
    Ok(match found.cut {
        _ if !found.faults.is_empty() => Exit::Failed,
        Some(_) => Exit::Unfinished,
        None => Exit::Done,
    })
}

/// Adds a search to a program's entry in the report of `check`, which fails on a fault.
pub(super) fn model_search(program: &Arc<Program>, entry: &mut Json, context: &mut Context) {
    let (mut report, status, problem) = match search(program, context) {
        Ok(found) => {
            context.out.text(&format!("\n{found}"));
            let problem = found.faults.first().map(|it| format!("{}: {}", it.kind, it.message));
            let status = if found.cut.is_some() { "incomplete" } else { "ok" };
            (found.to_json(), if problem.is_some() { "failed" } else { status }, problem)
        }
        Err(Failure { message, .. }) => {
            warn(format_args!("error: {message}"));
            (json!({}), "error", Some(message))
        }
    };
    report["status"] = status.into();
    entry["model_search"] = report;
    if let Some(message) = problem {
        entry["status"] = "error".into();
        entry["error"] = json!({ "kind": "model_search", "message": message });
    }
}

fn search(program: &Arc<Program>, context: &Context) -> Result<Exploration, Failure> {
    let input = context.input.as_deref().map(|given| input::start_input(program, Some(given)));
    explore(program, input.transpose()?, DEFAULT_MAX_STATES).or_fail(Kind::InvalidInput)
}
