use std::path::PathBuf;

use serde_json::json;
use whip_compiler::{CompileError, Options, Severity, Tests};
use whip_runtime::Disk;

use crate::context::Context;
use crate::failure::{Exit, Failure, Finished, Kind};
use crate::flags::RootFlag;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The program, a `.whip` file
    file: PathBuf,
    #[command(flatten)]
    root: RootFlag,
}

pub(super) fn run(Args { file, root }: Args, context: &mut Context) -> Finished {
    let options = Options { tests: Tests::Checked, ..root.options() };
    let (report, severities, exit) = match whip_compiler::lint(&file, &Disk, &options) {
        Ok((compiled, findings)) => {
            context.show(&compiled.warnings);
            context.out.text(&findings.render(false));
            (findings, &[Severity::Warning, Severity::Info][..], Exit::Done)
        }
        Err(CompileError::Refused(report)) => {
            context.show(&report);
            (report, &[Severity::Error][..], Exit::Failed)
        }
        Err(error) => return Err(Failure::new(Kind::Io, error)),
    };
    let mut findings = Vec::new();
    for &severity in severities {
        for finding in report.to_json(severity).as_array_mut().into_iter().flatten() {
            finding["severity"] = json!(severity.to_string());
            findings.push(finding.take());
        }
    }
    let path = file.to_string_lossy();
    context
        .out
        .value(&json!({ "schema": "whipplescript.lint.v0", "path": path, "findings": findings }));
    Ok(exit)
}
