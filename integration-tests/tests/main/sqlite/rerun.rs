//! Running one test again, in a process of its own.

use std::process::Command;

const MARKER: &str = "SQLITE_TEST_RERUN";

/// A command that runs the test `sqlite::NAME` under the command `wrapper`. There, [`argument`]
/// gives `argument`.
pub fn command(wrapper: &str, name: &str, argument: &str) -> Command {
    let mut words = wrapper.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("sqlite::{name}")]);
    command.env(MARKER, argument);
    command
}

/// `None` in a test's first run.
pub fn argument() -> Option<String> {
    std::env::var(MARKER).ok()
}

/// Runs the test again, and asserts that it passes there. Returns true in that second run, where
/// the test goes on to its assertions.
#[cfg(target_os = "linux")]
pub fn runs_under(wrapper: &str, name: &str) -> bool {
    if argument().is_some() {
        return true;
    }
    let output = command(wrapper, name, "").output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {wrapper}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        stdout.contains("ok. 1 passed"),
        "{wrapper}\n{stdout}{stderr}"
    );
    false
}
