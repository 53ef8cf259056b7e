#![doc = include_str!("../README.md")]

mod batch;
mod colocation;
mod dialect;
mod driver;
mod fault;
#[doc(hidden)]
pub mod internal;
mod lines;
mod link;
mod mysql;
mod pool;
mod postgres;
mod progress;
mod scheduler;
mod servers;
mod session;
mod settings;
mod source;
mod store;

pub use driver::{Connection, Dialect, Driver, Failure, Output};
pub use settings::Settings;
pub use source::Source;
pub use store::SqlStore;
