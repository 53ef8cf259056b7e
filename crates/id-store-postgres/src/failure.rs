//! Which of the driver's own errors may pass by themselves, and what to do about each. Pure.

use std::error::Error as _;
use std::io;

use id_core::{Error, ErrorKind};
use id_sql::Failure;
use tokio_postgres::error::SqlState;

fn io_error(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

/// Keeps the driver's error as the source.
pub(crate) fn classify(error: tokio_postgres::Error) -> Failure {
    if let Some(code) = error.code() {
        return Failure::from_server(code.code().to_owned(), describe(&error), error);
    }
    let (kind, remedy) = match io_error(&error) {
        Some(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            (ErrorKind::Refused, remedy_for_invalid_data(cause))
        }
        None if describe(&error).contains("does not support TLS") => (
            ErrorKind::Refused,
            "turn on the server's TLS, or set sslmode=disable. With no sslmode, a root certificate asks for TLS".into(),
        ),
        // The driver itself gave up, as when the server asks for a password and the URL has none.
        None if !error.is_closed() => (ErrorKind::Refused, "check the URL".into()),
        _ => (
            ErrorKind::Unavailable,
            "check the server and the URL".into(),
        ),
    };
    Error::with_source(kind, describe(&error), error)
        .with_remedy(remedy)
        .into()
}

/// A certificate that failed its check, or a server that speaks another protocol.
fn remedy_for_invalid_data(_cause: &io::Error) -> String {
    #[cfg(feature = "_tls")]
    match _cause.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(cause)) => {
            return id_tls::remedy_for(cause, "sslrootcert");
        }
        Some(rustls::Error::AlertReceived(_)) => {
            return "give a client certificate that the server accepts, as sslcert and sslkey"
                .into();
        }
        _ => {}
    }
    "check the port and sslmode".into()
}

/// Whether pg_hba.conf has no rule for the connection, or the handshake failed.
pub(crate) fn may_work_without_tls(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || io_error(error).is_some_and(|cause| cause.kind() == io::ErrorKind::InvalidData)
}

/// The error with its cause. The driver's own message names only the stage that failed.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
