//! How much of a counter is left.

use crate::{Error, ErrorKind};

/// How many values a counter has left, of how many in all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub left: u64,
    pub span: u64,
}

impl Room {
    pub fn is_low(self) -> bool {
        self.left < self.span / 10
    }

    pub fn exhausted(self, wanted: u64, remedy: &str) -> Error {
        let error = |problem: String| Error::new(ErrorKind::Exhausted, problem);
        match self.left {
            0 => error("it has no values left to reserve".into()).with_remedy(remedy),
            left => error(format!(
                "it has {left} values left to reserve, and {wanted} are needed"
            ))
            .with_remedy("ask for fewer"),
        }
    }
}
