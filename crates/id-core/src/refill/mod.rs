//! Keeping a handle supplied with blocks of values. This layer knows no record, revision or store:
//! it asks a [`BlockSource`].
//!
//! A draw tries the lock-free window. If that is empty, it takes from the `held` blocks under a
//! lock. If there are none, it waits in the `engine`'s queue for the one refill `task`. On a
//! colocated store, it also waits there unless `colocation` vouches for what is held.

mod colocation;
mod engine;
mod held;
mod recent_demand;
mod sizing;
mod source;
mod state;
mod task;

pub(crate) use self::engine::Engine;
pub(crate) use self::held::{Block, Identity, Scale};
pub use self::sizing::Refill;
pub(crate) use self::sizing::Sizing;
pub(crate) use self::source::{BlockSource, Delivery, Demand};
