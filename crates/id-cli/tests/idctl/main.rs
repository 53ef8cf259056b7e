//! `idctl` as a process.

mod advance;
mod bulk;
mod commands;
mod exports;
mod hide;
mod keys;
mod limits;
mod manual;
mod offline;
mod rows;
mod session;
mod stores;

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Runs `idctl` in a folder of its own, with `$ID_STORE` and `$ID_SECRET` set or not.
struct Shell {
    folder: TempDir,
    store: Option<String>,
    secret: Option<String>,
}

impl Shell {
    fn new(store: Option<&str>) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            store: store.map(String::from),
            secret: None,
        }
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_idctl"));
        command
            .args(line.split_whitespace())
            .current_dir(&self.folder);
        command
            .env_remove("ID_STORE")
            .envs(self.store.iter().map(|url| ("ID_STORE", url)));
        command
            .env_remove("ID_SECRET")
            .envs(self.secret.iter().map(|secret| ("ID_SECRET", secret)));
        command
    }

    /// Asserts the exit code. Returns stdout and stderr.
    #[track_caller]
    fn run(&self, line: &str, input: &[u8], code: i32) -> (String, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        let output = self
            .command(line)
            .stdin(File::open(&file).unwrap())
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{line}\n{out}{err}");
        assert!(
            !format!("{out}{err}").contains("hunter2"),
            "{line}\n{out}{err}"
        );
        (out, err)
    }

    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line, b"", 0).0
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// It must print nothing but an error that has `words`.
    #[track_caller]
    fn fails(&self, line: &str, code: i32, words: &str) {
        let (out, err) = self.run(line, b"", code);
        assert!(out.is_empty() && err.contains(words), "{line}\n{out}{err}");
    }

    fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    }
}
