//! A temporary working directory in which to run `whip` as a user would.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const WHIP: &str = env!("CARGO_BIN_EXE_whip");
const STORE: &str = "WHIPPLESCRIPT_STORE";
/// Only a hang takes this long, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// Clones share the folder.
#[derive(Clone)]
pub(crate) struct Sandbox {
    folder: Arc<TempDir>,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct Ran {
    /// -1 if it was killed.
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    /// Holds a copy of `examples/`.
    pub(crate) fn new() -> Self {
        let sandbox = Self::empty();
        sandbox.copy(&repository().join("examples"), "examples");
        sandbox
    }

    /// Its store is a schema of its own on the Postgres that `WHIP_TEST_POSTGRES` names, if any.
    pub(crate) fn empty() -> Self {
        let sandbox =
            Self { folder: Arc::new(tempfile::tempdir().unwrap()), variables: Vec::new() };
        let Ok(server) = std::env::var("WHIP_TEST_POSTGRES") else { return sandbox };
        let store = format!("{server}?schema=test_{:x}", fastrand::u64(..));
        sandbox.env(STORE, &store).env("WHIPPLESCRIPT_LEASE_SECS", "2")
    }

    pub(crate) fn postgres(&self) -> Option<String> {
        let (_, store) = self.variables.iter().rfind(|(name, _)| name == STORE)?;
        store.starts_with("postgres").then(|| store.clone())
    }

    #[must_use]
    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(path)
    }

    pub(crate) fn copy(&self, folder: &Path, to: &str) {
        for entry in walkdir::WalkDir::new(folder) {
            let entry = entry.unwrap();
            let inside = entry.path().strip_prefix(folder).unwrap();
            if entry.file_type().is_file() && !inside.iter().any(|name| name == ".whipplescript") {
                self.write(Path::new(to).join(inside), fs::read(entry.path()).unwrap());
            }
        }
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Any program, with `whip` first on its path and none of the caller's settings or keys.
    pub(crate) fn program(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let ours = Path::new(WHIP).parent().map(Path::to_owned);
        let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().env("PATH", path.unwrap());
        command.env("HOME", self.folder.path()).envs(self.variables.iter().cloned());
        command
    }

    pub(crate) fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.program(WHIP);
        command.args(args);
        command
    }

    pub(crate) fn whip(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
        Ran::of(self.command(args), "")
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let ran = self.whip(args);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Value {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        serde_json::from_str(&self.ok(std::iter::once("--json".into()).chain(args))).unwrap()
    }

    /// The values of an instance's live facts of one class, oldest first.
    pub(crate) fn facts(&self, instance: &str, class: &str) -> Vec<Value> {
        let facts = self.json(["facts", instance]);
        let facts = facts.as_array().unwrap().iter().filter(|fact| fact["name"] == class);
        facts.map(|fact| fact["value"].clone()).collect()
    }

    /// An instance's output or failure.
    pub(crate) fn result(&self, instance: &str) -> Value {
        self.json(["status", instance])["workflow_terminal"]["payload"].take()
    }
}

impl Ran {
    pub(crate) fn of(command: Command, stdin: &str) -> Self {
        let command = snapbox::cmd::Command::from_std(command).timeout(PATIENCE);
        let output = command.stdin(stdin).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Self { code, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
