//! Which of sqlx's errors may pass by themselves, and what to do about each. Pure.

use std::io;
use std::path::PathBuf;

use id_core::{Error, ErrorKind};
use id_sql::Failure;
use sqlx::error::DatabaseError;

use crate::certificates::Names;

/// Keeps sqlx's error as the source. `code_of` gives a server's error in the dialect's terms.
pub(crate) fn classify(
    error: sqlx::Error,
    code_of: fn(&dyn DatabaseError) -> Option<String>,
    tls: &Names,
) -> Failure {
    if let Some(refusal) = error.as_database_error() {
        let code = code_of(refusal).unwrap_or_default();
        let message = refusal.message().to_owned();
        return Failure::from_server(code, message, error);
    }
    let (kind, remedy) = match &error {
        sqlx::Error::Tls(_) => (ErrorKind::Refused, tls.remedy()),
        sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            (ErrorKind::Refused, tls.remedy())
        }
        sqlx::Error::Configuration(_) => (ErrorKind::Refused, "check the connect options".into()),
        _ => (
            ErrorKind::Unavailable,
            "check the server and the connect options".into(),
        ),
    };
    Error::with_source(kind, error.to_string(), error)
        .with_remedy(remedy)
        .into()
}

/// Names a server for errors.
pub(crate) fn place(socket: Option<&PathBuf>, host: &str, port: u16) -> String {
    match socket {
        Some(path) => format!("{path:?}"),
        None => format!("{}:{port}", host.escape_debug()),
    }
}
