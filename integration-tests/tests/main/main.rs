//! Every store, on real servers. One program, so that tests can share a server.

mod blocking;
mod crashes;
mod differential;
mod forgetting;
mod formats;
mod postgres;
mod redis;
mod shared;
mod sqlite;
mod support;
mod tls;
mod urls;
mod wrappers;
