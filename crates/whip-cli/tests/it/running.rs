//! Shorthand for sandboxes that hold one program, and for the commands that run it.

use std::fs;
use std::process::Stdio;

use serde_json::Value as Json;

use crate::sandbox::{Ran, Sandbox};

impl Sandbox {
    pub(crate) fn with_main(source: &str) -> Self {
        let sandbox = Self::empty();
        sandbox.write("main.whip", source);
        sandbox
    }

    /// The same folder, with one more variable for its commands.
    pub(crate) fn with_env(&self, name: &str, value: &str) -> Self {
        self.clone().env(name, value)
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.whip(line.split_whitespace())
    }

    /// What a command prints under `--json`. It must succeed, though an instance that it runs may fail.
    #[track_caller]
    pub(crate) fn report(&self, line: &str) -> Json {
        let ran = self.run(&format!("--json {line}"));
        assert!(matches!(ran.code, 0 | 3), "`whip {line}`: {ran:?}");
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// Starts a command, and sends it SIGKILL when `wait` returns. What that gives is dropped afterwards.
    pub(crate) fn kill_during<T>(&self, line: &str, wait: impl FnOnce() -> T) {
        let mut child =
            self.command(line.split_whitespace()).stdout(Stdio::null()).spawn().unwrap();
        let _held = wait();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// Whether any file of the default store holds these bytes.
    pub(crate) fn store_holds(&self, text: &str) -> bool {
        let paths =
            fs::read_dir(self.path(".whipplescript")).unwrap().map(|entry| entry.unwrap().path());
        let mut contents = paths.filter(|path| path.is_file()).map(|path| fs::read(path).unwrap());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}
