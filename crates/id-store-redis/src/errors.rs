//! The kind and the remedy for each of the driver's errors. Pure.

use std::error::Error as _;

use id_core::ErrorKind::{Corrupt, Refused, Unavailable};
use id_core::{Error, ErrorKind};
use redis::RedisError;

/// Errors that only their text tells apart. Redis 6.2 gives all that go wrong inside a script the
/// code `ERR`, and puts the true code in the text.
#[rustfmt::skip]
const BY_TEXT: &[(&str, ErrorKind, &str)] = &[
    ("WRONGTYPE", Corrupt, "pick a prefix that nothing else uses"),
    ("READONLY", Unavailable, "connect to the primary, or wait for the failover to end"),
    ("OOM", Unavailable, "free some of its memory, or raise maxmemory"),
    ("MISCONF", Unavailable, "see its log for why it cannot write to its disk"),
    ("max number of clients", Unavailable, "close some connections, or raise maxclients"),
    ("ACL failure", Refused, GRANT),
    ("user executing the script", Refused, GRANT),
    ("cluster support disabled", Refused, "it is not a cluster, so use redis://"),
    ("DB index is out of range", Refused, "use a lower database number"),
    ("not allowed in cluster mode", Refused, USE_CLUSTER),
];

const GRANT: &str = "grant it with ACL SETUSER";
const USE_CLUSTER: &str = "it is a cluster, so use redis+cluster://";

/// The error does not name the server yet.
pub(crate) fn from_driver(error: RedisError) -> Error {
    let (kind, remedy) = classify(&error);
    let problem = match (error.code(), error.detail()) {
        (Some(code), Some(detail)) => format!("{code} {detail}"),
        _ => error.to_string(),
    };
    Error::with_source(kind, problem, error).with_remedy(remedy)
}

/// For a user who may not run the command that shows which other servers one of them hears.
pub(crate) fn cannot_see_a_partition(command: &str, subcommand: &str) -> Error {
    let problem = format!(
        "the user may not run {command} {subcommand}, which a guarded store needs to notice a \
         network partition"
    );
    let rule = format!("+{command}|{subcommand}").to_lowercase();
    Error::new(Refused, problem).with_remedy(format!(
        "grant it with `ACL SETUSER <user> {rule}`. To go on although IDs may then repeat, add \
         accept_risk=true to the store's URL"
    ))
}

/// The driver's error that `error` was made from.
pub(crate) fn driver_error(error: &Error) -> Option<&RedisError> {
    error.source()?.downcast_ref()
}

/// The first word of the server's error, if that is what `error` was made from.
pub(crate) fn code_of(error: &Error) -> Option<&str> {
    driver_error(error)?.code()
}

pub(crate) fn is_failed_login(error: &RedisError) -> bool {
    error.kind() == redis::ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
}

/// Whether the user may not run the command, or the server does not have it.
pub(crate) fn is_forbidden(error: &RedisError) -> bool {
    error.code() == Some("NOPERM") || is_unknown_command(error)
}

pub(crate) fn is_unknown_command(error: &RedisError) -> bool {
    let detail = error.detail().unwrap_or_default();
    detail.to_lowercase().starts_with("unknown")
}

fn classify(error: &RedisError) -> (ErrorKind, &'static str) {
    let text = format!("{} {error}", error.code().unwrap_or_default());
    if let Some(&(_, kind, remedy)) = BY_TEXT.iter().find(|(words, ..)| text.contains(words)) {
        return (kind, remedy);
    }
    if is_failed_login(error) {
        return (Refused, "check the user and password");
    }
    // With TLS 1.3, the server's verdict on the client's certificate comes after the handshake.
    if text.contains("received fatal alert") {
        let remedy = "give a client certificate that the server accepts, as cert and key";
        return (Refused, remedy);
    }
    match error.code() {
        Some("NOPERM") => (Refused, GRANT),
        // The code that `script.lua` gives when it may not run INFO.
        Some("NOINFO") => (
            Refused,
            "Redis Cloud and Redis Enterprise never allow it, so use open-source Redis, Valkey or \
             PostgreSQL in their place",
        ),
        Some("DENIED") => (Refused, "give the server a password"),
        // A cluster follows its redirects, so these reach only a store for a single server.
        Some("MOVED") => (Refused, USE_CLUSTER),
        Some("ASK") => (Unavailable, USE_CLUSTER),
        Some("TRYAGAIN") => (Unavailable, "wait for the slot's migration to end"),
        Some("CLUSTERDOWN") => (Unavailable, "check it with `redis-cli --cluster check`"),
        Some("LOADING") => (Unavailable, "wait until it has loaded its data"),
        Some("BUSY") => (Unavailable, "wait for the script that it is running"),
        Some("NOREPLICAS") => (
            Unavailable,
            "bring back its replicas, or lower min-replicas-to-write",
        ),
        Some("ERR") => (Refused, "check its settings and the user's ACL"),
        _ => (Unavailable, "check the server and the URL"),
    }
}
