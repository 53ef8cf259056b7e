//! Handing out values that are already in memory. Every generator does it through these.

mod future;
mod id_range;
mod window;

use std::sync::atomic;

pub(crate) use self::future::{Converted, fast_or, poll_cold};
pub use self::id_range::{IdRange, IdRangeIter};
pub(crate) use self::window::{MissedTicket, TicketRange, Window};
use crate::{Error, Result};

/// The most IDs in one `Vec`: 128 MiB of them.
const MAX_BATCH: usize = 1 << 24;

pub(crate) fn check_batch_size(count: usize) -> Result<()> {
    if count > MAX_BATCH {
        let problem = format!("a batch can have at most {MAX_BATCH} IDs, not {count}");
        return Err(Error::invalid(problem));
    }
    Ok(())
}
