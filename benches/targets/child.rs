//! A process that answers each line with a line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

pub struct Conversation {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Conversation {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    pub fn ask(&mut self, number: u64) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{number}").unwrap();
    }

    pub fn answer(&mut self) -> Vec<f64> {
        let mut line = String::new();
        assert!(
            self.answers.read_line(&mut line).unwrap() > 0,
            "it has ended"
        );
        line.split_whitespace()
            .map(|it| it.parse().unwrap())
            .collect()
    }
}

impl Drop for Conversation {
    /// The end of its input ends it.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
