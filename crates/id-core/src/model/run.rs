//! Evenly spaced values.

/// `len` values, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub first: i64,
    pub step: i64,
    pub len: u64,
}
