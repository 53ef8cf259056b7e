#![doc = include_str!("../README.md")]

pub mod admin;
#[cfg(feature = "serde")]
pub mod as_string;
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;

mod clock;
mod config;
mod counter;
mod draw;
mod error;
mod hilo;
mod lock;
mod model;
mod refill;
mod retry;
mod sequence;
mod setting;
mod shard;
mod snowflake;
mod stats;
mod supervisor;

pub use clock::Clock;
pub use draw::{IdRange, IdRangeIter, SequenceRange, SequenceRangeIter};
pub use error::{Error, ErrorKind, Result};
pub use hilo::{HiLo, HiLoConfig, LocalHiLo, Recovery};
pub use model::{Field, IntegerType, Layout, Parts};
pub use refill::Refill;
pub use sequence::{Alteration, Sequence, SequenceConfig};
pub use shard::shard;
pub use snowflake::{Snowflake, SnowflakeConfig, UncheckedSnowflake};
pub use stats::Stats;
pub use store::{Durability, HiSource, MemoryStore};
