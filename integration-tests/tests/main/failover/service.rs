//! A running `inserter`, and what it has printed.

use std::fs::{self, File};
use std::process::{Child, Command};

use integration_tests::{Watchdog, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub struct Service {
    child: Child,
    output: NamedTempFile,
    watchdog: Option<Watchdog>,
}

impl Service {
    pub fn start(store_url: &str, rows_url: &str, options: &str) -> Self {
        let output = NamedTempFile::new().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_inserter"));
        command.args([store_url, rows_url]).args(options.split(' '));
        let child = command
            .stdout(File::create(&output).unwrap())
            .spawn()
            .unwrap();
        let watchdog = Some(Watchdog::of(&child));
        Self {
            child,
            output,
            watchdog,
        }
    }

    fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.output).unwrap();
        text.lines().map(String::from).collect()
    }

    pub fn lines_so_far(&self) -> usize {
        self.lines().len()
    }

    /// Waits until every table has got a row since the first `skipped` lines.
    pub fn wait_until_served(&self, skipped: usize) {
        wait_until("every generator serves", || {
            assert_eq!(self.harm(), None);
            let lines = &self.lines()[skipped..];
            let tables = ["blocks", "events", "numbers", "shared", "tenants"];
            tables
                .iter()
                .all(|table| lines.contains(&format!("{table} inserted")))
        });
    }

    /// The first duplicate key, or the first error that needs an operator.
    pub fn harm(&self) -> Option<String> {
        let signs = [" duplicate ", "in doubt", "gone back", "does not exist"];
        let mut lines = self.lines().into_iter();
        lines.find(|line| signs.iter().any(|sign| line.contains(sign)))
    }

    pub fn freeze(&self) {
        kill_process(Pid::from_child(&self.child), Signal::STOP).unwrap();
    }

    pub fn thaw(&self) {
        kill_process(Pid::from_child(&self.child), Signal::CONT).unwrap();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }
}
