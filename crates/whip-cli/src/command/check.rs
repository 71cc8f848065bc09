use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use whip_compiler::{CompileError, Compiled, Severity};
use whip_ir::Digest;

use crate::context::Context;
use crate::failure::{Exit, Finished};
use crate::flags::{RootFlag, ScriptFlags};
use crate::output::warn;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub(crate) struct CompileArgs {
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    root: RootFlag,
    #[command(flatten)]
    scripts: ScriptFlags,
}

pub(super) fn check(Args { files, flags }: Args, context: &mut Context) -> Finished {
    flags.scripts.manifest()?;
    let entry = |path: &PathBuf| entry("whipplescript.check_report.v0", path, &flags, context);
    let entries: Vec<_> = files.iter().map(entry).collect();
    context.out.value(&entries);
    Ok(Exit::failed_if(entries.iter().any(|entry| entry["status"] != "ok")))
}

pub(super) fn compile(CompileArgs { file, flags }: CompileArgs, context: &mut Context) -> Finished {
    flags.scripts.manifest()?;
    let entry = entry("whipplescript.compile_report.v0", &file, &flags, context);
    context.out.value(&entry);
    Ok(Exit::failed_if(entry["status"] != "ok"))
}

/// Prints the text form for one file, and returns the JSON form.
fn entry(schema: &str, path: &Path, flags: &Flags, context: &mut Context) -> Json {
    let shown = path.to_string_lossy();
    let error = match context.try_compile(path, &flags.scripts.options(&flags.root)) {
        Ok(Compiled { program, warnings }) => {
            let snapshot = whip_compiler::snapshot(&program);
            context.out.text(&snapshot);
            return json!({
                "schema": schema, "path": shown, "status": "ok", "workflow": program.root_workflow().name,
                "source_hash": program.bundle.source_hash().to_string(),
                "ir_hash": Digest::of(&snapshot).to_string(), "snapshot": snapshot,
                "source_metadata": whip_reports::source_metadata(&program),
                "warnings": warnings.to_json(Severity::Warning),
            });
        }
        Err(CompileError::Refused(report)) => {
            json!({ "kind": "diagnostics", "diagnostics": report.to_json(Severity::Error) })
        }
        Err(error) => {
            warn(format_args!("error: {error}"));
            json!({ "kind": "io", "message": error.to_string() })
        }
    };
    json!({ "schema": schema, "path": shown, "status": "error", "error": error })
}
