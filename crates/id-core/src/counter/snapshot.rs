//! What a store's replies say about a record.

use crate::model::Definition;
use crate::store::{Revision, ServerRun};

/// A record as it was read.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub definition: Definition,
    pub revision: Revision,
    pub mark: i64,
    pub seen: Seen,
}

/// A reply's witness and run. The witness is empty if none was asked for, which is never so for a
/// definition that [needs one](Definition::needs_witness).
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    pub incarnation: Option<String>,
    pub long_incarnation: Option<String>,
    pub time_us: i64,
    /// `None` unless the store is colocated.
    pub run: Option<ServerRun>,
}

impl Seen {
    pub fn has_incarnation_of(&self, other: &Self) -> bool {
        self.incarnation == other.incarnation && self.long_incarnation == other.long_incarnation
    }
}

/// The span `(from, to]`, and the mark that was found.
#[derive(Debug)]
pub(crate) struct Grant {
    pub found: i64,
    pub from: i64,
    pub to: i64,
    pub seen: Seen,
}
