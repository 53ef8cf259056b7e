//! A program that runs beside a test.

use std::fs;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::Watchdog;

/// A running program, and what it has printed. It is killed when dropped.
#[derive(Debug)]
pub struct Background {
    child: Child,
    output: NamedTempFile,
    watchdog: Option<Watchdog>,
}

impl Background {
    /// Starts it.
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let child = command.stdout(output.reopen().unwrap()).spawn().unwrap();
        let watchdog = Some(Watchdog::of(&child));
        Self {
            child,
            output,
            watchdog,
        }
    }

    /// Its standard output so far.
    pub fn printed(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }
}
