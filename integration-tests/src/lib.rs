//! Real servers for tests and benchmarks: on loopback, in temporary folders, and always cleaned up.
//!
//! A fixture that cannot start its server panics with the server's log.

mod backend;
mod background;
mod blocking_map;
mod galera;
mod hibernate;
mod manual;
mod mysql;
mod node;
mod observing;
mod postgres;
mod process;
mod proxy;
mod redis;
mod router;
mod sql;
mod topology;

pub use self::redis::*;
pub use backend::*;
pub use background::*;
pub use blocking_map::*;
pub use galera::*;
pub use hibernate::*;
pub use manual::*;
pub use mysql::*;
pub use node::*;
pub use observing::*;
pub use postgres::*;
pub use process::*;
pub use proxy::*;
pub use router::*;
pub use sql::*;
pub use topology::*;
