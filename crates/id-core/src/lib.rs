#![doc = include_str!("../README.md")]

pub mod admin;
#[cfg(feature = "serde")]
pub mod as_string;
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;

mod clock;
mod common;
mod counter;
mod definition;
mod error;
mod fast;
mod hilo;
mod open;
mod recovery;
mod refill;
mod retry;
mod sequence;
mod shard;
mod snowflake;
mod stats;

pub use clock::Clock;
pub use error::{Error, ErrorKind, Result};
pub use hilo::{HiLo, HiLoConfig, IdRange, IdRangeIter, LocalHiLo, Recovery};
pub use refill::Refill;
pub use sequence::{
    Alteration, IntegerType, Sequence, SequenceConfig, SequenceRange, SequenceRangeIter,
};
pub use shard::shard;
pub use snowflake::{Field, Layout, Parts, Snowflake, SnowflakeConfig, UncheckedSnowflake};
pub use stats::Stats;
pub use store::{Durability, HiSource, MemoryStore};
