//! Tools for testing stores, and programs that use them. Needs the `testing` feature.

mod clock;
#[doc(hidden)]
pub mod conformance;
mod faulty;
mod loss;
mod source_conformance;

pub use self::clock::ManualClock;
pub use self::faulty::{Calls, Faults, FaultyStore};
pub use self::loss::{Writes, check_losses_are_noticed};
pub use self::source_conformance::check_source;
pub use crate::store::memory_source::MemorySource;
