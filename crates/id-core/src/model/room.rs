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
        let message = match self.left {
            0 => format!("it has no values left to reserve; {remedy}"),
            left => format!(
                "it has {left} values left to reserve, and {wanted} are needed; ask for fewer"
            ),
        };
        Error::new(ErrorKind::Exhausted, message)
    }
}
