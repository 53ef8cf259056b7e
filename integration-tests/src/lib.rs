//! Real servers for tests and benchmarks: on loopback, in temporary folders, and always cleaned up.
//!
//! A fixture that cannot start its server panics with the server's log.

mod backend;
mod blocking_map;
mod postgres;
mod process;
mod proxy;
mod redis;
mod topology;

pub use backend::{Backend, Place};
pub use blocking_map::BlockingMap;
pub use postgres::{PgBouncer, Postgres};
pub use process::{Port, Watchdog, wait_until};
pub use proxy::Proxy;
pub use redis::Redis;
pub use topology::{Cluster, Sentinel};
