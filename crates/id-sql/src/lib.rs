#![doc = include_str!("../README.md")]
// What is public only through `internal` needs no manual.
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc
)]

mod batch;
mod colocation;
mod dialect;
#[warn(missing_docs, clippy::missing_errors_doc)]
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
#[warn(missing_docs, clippy::missing_errors_doc)]
mod settings;
#[warn(missing_docs, clippy::missing_errors_doc)]
mod source;
#[warn(missing_docs, clippy::missing_errors_doc)]
mod store;

pub use driver::{Connection, Dialect, Driver, Failure, Output};
pub use settings::Settings;
pub use source::Source;
pub use store::SqlStore;
