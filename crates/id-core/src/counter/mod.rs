//! All I/O on one record of a store: opening it, reserving from it, and recovering it.

mod blocks;
pub(crate) mod open;
mod record;
pub(crate) mod recovery;
mod snapshot;
mod store_clock;

pub(crate) use self::blocks::{CountingRecord, RecordBlocks, Reservation};
pub(crate) use self::record::{Counter, Mark, new_revision, not_found};
pub(crate) use self::snapshot::{Grant, Seen, Snapshot};
