#![doc = include_str!("../README.md")]

pub mod admin;

mod blocking;
mod hilo;
mod runtime;
mod sequence;
mod snowflake;
mod source;

pub use blocking::BlockingHiSource;
pub use hilo::{HiLo, LocalHiLo};
#[doc(no_inline)]
pub use id_core::{
    Alteration, Clock, Durability, Error, ErrorKind, Field, HiLoConfig, HiSource, IdRange,
    IdRangeIter, IntegerType, Layout, MemoryStore, Parts, Recovery, Refill, Result, SequenceConfig,
    SequenceRange, SequenceRangeIter, SnowflakeConfig, Stats, shard, store,
};
pub use sequence::Sequence;
pub use snowflake::{Snowflake, UncheckedSnowflake};
pub use source::Store;
