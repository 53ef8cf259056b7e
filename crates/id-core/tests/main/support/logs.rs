//! What the library logs on the test's own thread.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Once;

thread_local! {
    static TEXT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Collects this thread's lines at `INFO` and above, until it is dropped.
pub struct Logs(());

impl Logs {
    pub fn capture() -> Self {
        // One subscriber for all: with one per thread, tracing can cache another test's silence.
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let lines = tracing_subscriber::fmt().with_ansi(false);
            let lines = lines.with_max_level(tracing::Level::DEBUG);
            lines.with_writer(|| ThreadLog).init();
            tracing::callsite::rebuild_interest_cache();
        });
        TEXT.set(Some(String::new()));
        Self(())
    }

    /// Asserts that exactly `count` lines have all of `words`.
    #[track_caller]
    pub fn assert_lines(&self, count: usize, words: &[&str]) {
        let text = TEXT.with_borrow(|text| text.clone().unwrap());
        let matches = |line: &&str| words.iter().all(|word| line.contains(word));
        let found = text.lines().filter(matches).count();
        assert_eq!(found, count, "lines with {words:?} in:\n{text}");
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        TEXT.set(None);
    }
}

struct ThreadLog;

impl Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TEXT.with_borrow_mut(|text| {
            if let Some(text) = text {
                text.push_str(&String::from_utf8_lossy(bytes));
            }
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
