use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use whip_compiler::{CompileError, Compiled, Governed, Options, Severity, Tests};
use whip_ir::Digest;
use whip_providers::text::one_line;

use crate::context::Context;
use crate::failure::{Exit, Failure, Finished};
use crate::flags::{RootFlag, ScriptFlags};
use crate::output::warn;

const CHECK_REPORT: &str = "whipplescript.check_report.v0";
const COMPILE_REPORT: &str = "whipplescript.compile_report.v0";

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
    /// Also explore the program, and fail if some run has a fault
    #[arg(long)]
    model_search: bool,
    #[command(flatten)]
    root: RootFlag,
    #[command(flatten)]
    scripts: ScriptFlags,
}

pub(super) fn check(Args { files, flags }: Args, context: &mut Context) -> Finished {
    flags.scripts.manifest()?;
    let entry = |path: &PathBuf| entry(CHECK_REPORT, path, &flags, context);
    let entries = files.iter().map(entry).collect::<Result<Vec<_>, _>>()?;
    context.out.value(&entries);
    Ok(Exit::failed_if(entries.iter().any(|entry| entry["status"] != "ok")))
}

pub(super) fn compile(CompileArgs { file, flags }: CompileArgs, context: &mut Context) -> Finished {
    flags.scripts.manifest()?;
    let entry = entry(COMPILE_REPORT, &file, &flags, context)?;
    context.out.value(&entry);
    Ok(Exit::failed_if(entry["status"] != "ok"))
}

/// Prints the text form for one file, and returns the JSON form.
fn entry(schema: &str, path: &Path, flags: &Flags, context: &mut Context) -> Result<Json, Failure> {
    let shown = path.to_string_lossy();
    let policy = context.policy()?;
    let options = Options { tests: Tests::Checked, ..flags.scripts.options(&flags.root) };
    let compiled = context.try_compile(path, &options);
    let permitted = compiled.and_then(|compiled| {
        let Some(policy) = &policy else { return Ok(compiled) };
        let Governed { findings, verdict } = context.govern(&compiled.program, policy);
        if schema == CHECK_REPORT && !context.out.json {
            let report = findings.report(policy).to_string();
            let lines = report.lines().map(|line| format!("{}\n", one_line(line)));
            let _ = io::stderr().write_all(lines.collect::<String>().as_bytes());
        }
        verdict.map(|()| compiled)
    });
    let error = match permitted {
        Ok(Compiled { program, warnings, .. }) => {
            let snapshot = whip_compiler::snapshot(&program);
            context.out.text(&snapshot);
            let mut entry = json!({
                "schema": schema, "path": shown, "status": "ok", "workflow": program.root_workflow().name,
                "source_hash": program.bundle.source_hash().to_string(),
                "ir_hash": Digest::of(&snapshot).to_string(), "snapshot": snapshot,
                "source_metadata": whip_reports::source_metadata(&program),
                "warnings": warnings.to_json(Severity::Warning),
            });
            if flags.model_search {
                super::explore::model_search(&program.into(), &mut entry, context);
            }
            return Ok(entry);
        }
        Err(CompileError::Refused(report)) => {
            json!({ "kind": "diagnostics", "diagnostics": report.to_json(Severity::Error) })
        }
        Err(error) => {
            warn(format_args!("error: {error}"));
            json!({ "kind": "io", "message": error.to_string() })
        }
    };
    Ok(json!({ "schema": schema, "path": shown, "status": "error", "error": error }))
}
