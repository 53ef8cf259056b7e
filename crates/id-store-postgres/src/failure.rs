//! Which of the driver's errors may pass by themselves, and what to do about each. Pure.

use std::error::Error as _;
use std::io;

use id_core::{Error, ErrorKind};
use tokio_postgres::error::DbError;

/// Gives the driver's error a kind and a remedy, and keeps it as the source.
pub(crate) fn classify(error: tokio_postgres::Error) -> Error {
    let io_error = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    let (kind, remedy) = match (error.as_db_error(), io_error.map(io::Error::kind)) {
        (Some(refusal), _) => classify_refusal(refusal),
        // A certificate that failed its check, or a server that speaks another protocol.
        (_, Some(io::ErrorKind::InvalidData)) => (
            ErrorKind::Refused,
            "check the port, sslmode and sslrootcert",
        ),
        // The driver itself gave up, as when the server asks for a password and the URL has none.
        (_, None) if !error.is_closed() => (ErrorKind::Refused, "check the URL"),
        _ => (ErrorKind::Unavailable, "check the server and the URL"),
    };
    Error::with_source(kind, describe(&error), error).with_remedy(remedy)
}

/// Sorts an error that the server sent, by its SQLSTATE.
fn classify_refusal(error: &DbError) -> (ErrorKind, &'static str) {
    let code = error.code().code();
    match code.get(..2).unwrap_or(code) {
        // PgBouncer reports a wrong password under class 08.
        class if class == "28" || error.message().contains("authentication failed") => {
            (ErrorKind::Refused, "check the user and password")
        }
        // The connection, a read-only server, a rollback, resources, a lock, a shutdown, the disk.
        "08" | "25" | "40" | "53" | "55" | "57" | "58" => {
            (ErrorKind::Unavailable, "check the server")
        }
        // The proxies of Neon and Supabase report passing faults as internal errors.
        _ if code == "XX000" => (ErrorKind::Unavailable, "check the server"),
        _ if code == "42501" => (
            ErrorKind::Refused,
            "the role needs SELECT, INSERT, UPDATE and DELETE on the table, and CREATE on the \
             schema if the table is missing",
        ),
        _ => (
            ErrorKind::Refused,
            "check the database, schema and table in the URL",
        ),
    }
}

/// The error with its cause. The driver's own message names only the stage that failed.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
