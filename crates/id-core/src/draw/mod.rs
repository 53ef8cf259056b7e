//! Handing out values that are already in memory. Every generator does it through these.

mod future;
mod id_range;
mod iterate;
mod sequence_range;
mod window;

use std::sync::atomic;

pub(crate) use self::future::fast_or;
pub use self::id_range::{IdRange, IdRangeIter};
pub use self::sequence_range::{SequenceRange, SequenceRangeIter};
pub(crate) use self::window::{TicketRange, Window};
