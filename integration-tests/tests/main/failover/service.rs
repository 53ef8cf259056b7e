//! A running `inserter`, and what it has printed.

use std::process::Command;

use integration_tests::{Background, wait_until};
use rustix::process::Signal;

pub struct Service(Background);

impl Service {
    pub fn start(store_url: &str, rows_url: &str, options: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_inserter"));
        command.args([store_url, rows_url]).args(options.split(' '));
        Self(Background::start(&mut command))
    }

    fn lines(&self) -> Vec<String> {
        self.0.printed().lines().map(String::from).collect()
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
        self.0.signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.0.signal(Signal::CONT);
    }
}
