//! Every store, on real servers. One program, so that tests can share a server.

mod bad_days;
mod blocking;
mod crashes;
mod differential;
mod external;
mod failover;
mod forgetting;
mod formats;
mod postgres;
mod redis;
mod scheduler;
mod shared;
mod sql;
mod sqlite;
mod support;
mod tenants;
mod tls;
mod urls;
mod wrappers;
