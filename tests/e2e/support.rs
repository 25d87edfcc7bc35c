//! Runs the `chaos` binary the way a user would, in a folder of its own.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;

/// Far longer than any test needs; it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    /// Starts with a copy of a folder in `tests/fixtures`.
    pub fn with_fixture(name: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        let fixture = format!("{}/tests/fixtures/{name}/.", env!("CARGO_MANIFEST_DIR"));
        assert!(Command::new("cp").args(["-R", &fixture]).arg(sandbox.path(".")).status().unwrap().success());
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Every file under this folder, in order, named as [`Sandbox::read`] takes it.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten().map(Result::unwrap) {
            let name = format!("{folder}/{}", entry.file_name().display());
            files.extend(if entry.file_type().unwrap().is_dir() { self.files(&name) } else { vec![name] });
        }
        files.sort();
        files
    }

    /// `chaos` with these arguments, split at spaces, ready to be started here.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chaos"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn chaos(&self, arguments: &str) -> Outcome {
        finish(self.command(arguments))
    }

    /// The same, after `ulimit` with these arguments.
    pub fn under_limit(&self, limit: &str, arguments: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit {limit} && exec "$0" {arguments}"#), env!("CARGO_BIN_EXE_chaos")]);
        shell.current_dir(self.0.path());
        finish(shell)
    }
}

pub fn finish(command: Command) -> Outcome {
    assert_cmd::Command::from_std(command).timeout(PATIENCE).output().unwrap().into()
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// The words stand on stdout or stderr, wherever their lines were folded.
    #[track_caller]
    pub fn says(self, words: &str) -> Outcome {
        let said = [&self.stdout, &self.stderr].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        assert!(said.iter().any(|text| text.contains(words)), "no `{words}` in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// The `runs` of a report.
pub fn runs(report: &Value) -> &[Value] {
    report["runs"].as_array().unwrap()
}
