use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json, json};
use whip_compiler::{CompileError, Compiled, Governed, Options, Severity, Tests};
use whip_ir::Digest;
use whip_package::{Artifacts, Breach};
use whip_providers::text::one_line;

use crate::context::Context;
use crate::failure::{Exit, Failure, Finished, Kind};
use crate::flags::{RootFlag, ScriptFlags};
use crate::output::warn;

pub(super) const CHECK_REPORT: &str = "whipplescript.check_report.v0";
pub(super) const COMPILE_REPORT: &str = "whipplescript.compile_report.v0";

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
    let locks: BTreeSet<_> =
        files.iter().filter_map(|file| whip_runtime::packages::find_lock(file)).collect();
    if locks.len() > 1 && context.package_lock.is_none() {
        let message =
            "these files have different package locks; check them apart, or give --package-lock";
        return Err(Failure::new(Kind::PackageLock, message));
    }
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
    let mut entry = json!({ "schema": schema, "path": shown, "status": "ok" });
    let (failure, diagnostics) = match permitted {
        Ok(compiled) => match present(&compiled, &mut entry, context) {
            Ok(()) => {
                if flags.model_search {
                    super::explore::model_search(&compiled.program.into(), &mut entry, context);
                }
                return Ok(entry);
            }
            Err(breach) => (Failure::new(Kind::ConstructGraph, breach), None),
        },
        Err(CompileError::Refused(report)) => {
            let diagnostics = report.to_json(Severity::Error);
            (CompileError::Refused(report).into(), Some(diagnostics))
        }
        Err(error) => (error.into(), None),
    };
    entry["status"] = "error".into();
    entry["error"] = match diagnostics {
        Some(diagnostics) => json!({ "kind": failure.kind, "diagnostics": diagnostics }),
        None => {
            warn(format_args!("error: {}", failure.message));
            json!({ "kind": failure.kind, "message": failure.message })
        }
    };
    Ok(entry)
}

/// Only the JSON form pays for the artifacts.
fn present(compiled: &Compiled, entry: &mut Json, context: &mut Context) -> Result<(), Breach> {
    if context.out.json {
        described(compiled)?.into_iter().for_each(|(field, value)| entry[field] = value);
        entry["warnings"] = compiled.warnings.to_json(Severity::Warning);
    } else {
        context.out.text(&whip_compiler::snapshot(&compiled.program));
    }
    Ok(())
}

/// The part of a report that follows from the source and the lock alone.
pub(super) fn described(compiled: &Compiled) -> Result<Map<String, Json>, Breach> {
    let Compiled { program, imports, .. } = compiled;
    let snapshot = whip_compiler::snapshot(program);
    let ir_hash = Digest::of(&snapshot).to_string();
    let artifacts = json!(Artifacts::of(program, &ir_hash, imports)?);
    let own = json!({
        "workflow": program.root_workflow().name,
        "source_hash": program.bundle.source_hash().to_string(),
        "ir_hash": ir_hash, "snapshot": snapshot,
        "source_metadata": whip_reports::source_metadata(program),
    });
    let fields = |part| if let Json::Object(fields) = part { fields } else { Map::new() };
    Ok([own, artifacts].into_iter().flat_map(fields).collect())
}
