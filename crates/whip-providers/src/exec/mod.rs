//! `exec`: raw shell commands from an allow-list, and scripts pinned by hash.

mod allow;
mod manifest;
mod script;
mod shell;

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

pub(crate) use allow::ALLOW_VARIABLE;
pub use allow::AllowList;
pub use manifest::{Manifest, ManifestError, Script, ScriptFile};
pub use script::MANIFEST_VARIABLE;
use whip_ir::{
    Admission, ClassId, ErrorClass, Extra, Failure, Job, Outcome, Pool, Recovery, Report, Schema,
    Start, Type, Value, object,
};

use self::allow::NotAllowed;
use self::script::Pinned;
use self::shell::ShellCommand;
use crate::process::{CaptureError, Captured, Process};
use crate::rows::{JsonRecords, RowError, read_json};
use crate::text;
use crate::world::{WorldSettings, blocking, string};

/// How long a command may run if its statement has no `timeout`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);
const STDOUT_CHARS: usize = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ExecProfile {
    /// Raw commands run if the allow-list has them.
    #[default]
    Dev,
    /// Only pinned scripts run.
    Hosted,
}

pub(crate) fn admit(settings: &WorldSettings, job: &Job) -> Admission {
    let start = |recovery| Admission::Start(Start::new("exec", recovery, Pool::Process));
    if is_raw(job) {
        return start(Recovery::Never);
    }
    match Pinned::find(settings, job) {
        Ok(pinned) if pinned.script.hermetic => start(Recovery::Repeat),
        Ok(_) => start(Recovery::Never),
        Err(blockage) => Admission::Blocked(blockage),
    }
}

pub(crate) async fn run(settings: &WorldSettings, job: Job) -> Result<Report, Failure> {
    let has_deadline = job.deadline.is_some();
    let running = async {
        if is_raw(&job) {
            return run_raw(settings, job).await;
        }
        match Pinned::find(settings, &job) {
            Ok(pinned) => pinned.run(settings, &job).await,
            Err(blockage) => Err(Failure::new(blockage.detail)),
        }
    };
    if has_deadline {
        return running.await;
    }
    let timed_out = |_| Ok(Outcome::TimedOut("deadline exceeded".into()).into());
    tokio::time::timeout(DEFAULT_TIMEOUT, running).await.unwrap_or_else(timed_out)
}

fn is_raw(job: &Job) -> bool {
    string(&job.input, "mode") == "raw"
}

async fn run_raw(settings: &WorldSettings, job: Job) -> Result<Report, Failure> {
    if settings.exec_profile == ExecProfile::Hosted {
        let reason = "the hosted profile runs no raw commands; pin a script in the manifest";
        return Err(Failure::new(reason).code("security.script_disabled"));
    }
    let pieces = job.input.get("pieces").items().iter();
    let parsed = ShellCommand::parse(pieces.map(|piece| piece.as_str().unwrap_or_default()));
    let parsed = parsed.map_err(Failure::new)?;
    settings.exec_allow.check(string(&job.input, "command"), &parsed)?;
    let mut command = settings.environment.command("/bin/sh");
    command.args(parsed.arguments());
    let captured = Process::spawn(command).map_err(not_started)?.capture(&[]).await?;
    blocking(move || interpret(&job, &captured)).await
}

fn not_started(cause: std::io::Error) -> Failure {
    Failure::new(format_args!("the command could not be started: {cause}"))
}

/// The result of a command that ran.
fn interpret(job: &Job, captured: &Captured) -> Result<Report, Failure> {
    let exit_code = captured.status.code().unwrap_or(-1);
    let failed = |reason: String| {
        Failure::new(reason).details(object! { "exit_code": exit_code, "output": &*captured.tail })
    };
    if let Some(signal) = captured.status.signal() {
        return Err(failed(format!("the command was killed by signal {signal}")));
    }
    if exit_code != 0 {
        let reason = format!("the command exited with code {exit_code}");
        return Err(failed(reason).class(ErrorClass::NonzeroExit));
    }
    let invalid = |cause: RowError| {
        let reason = format!("the output does not fit `{}`: {cause}", string(&job.input, "schema"));
        failed(reason).class(ErrorClass::InvalidOutput)
    };
    let (schema, request) = (&job.site.program.schema, job.site.request());
    if request.rows.is_none() && !job.input.get("schema").is_null() {
        let value = decode_one(&captured.stdout, schema, &request.output).map_err(invalid)?;
        return Ok(Outcome::Completed(value).into());
    }
    let each = |class: ClassId| read_json(&captured.stdout, schema, class, Extra::Refuse);
    let rows = request.rows.map(each).transpose().map_err(invalid)?.unwrap_or_default();
    let stdout: String =
        text::decode_lossy(&captured.stdout).0.chars().take(STDOUT_CHARS).collect();
    Ok(Report { rows, ..Outcome::Completed(object! { "exit_code": 0, "stdout": stdout }).into() })
}

fn decode_one(stdout: &[u8], schema: &Schema, ty: &Type) -> Result<Value, RowError> {
    JsonRecords::single(&text::decode(stdout)?)?.conform(schema, ty, Extra::Refuse)
}

impl From<NotAllowed> for Failure {
    fn from(refusal: NotAllowed) -> Self {
        let code = match refusal {
            NotAllowed::Disabled(_) => "security.script_disabled",
            NotAllowed::Unlisted(_) | NotAllowed::NotSimple { .. } => "security.script_not_allowed",
        };
        Self::new(refusal).code(code)
    }
}

impl From<CaptureError> for Failure {
    fn from(error: CaptureError) -> Self {
        let failure = Self::new(&error);
        match error {
            CaptureError::TooMuchOutput { tail } => failure.details(object! { "output": tail }),
            CaptureError::Io(_) => failure,
        }
    }
}
