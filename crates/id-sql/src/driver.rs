//! What a driver must do.

use std::error::Error as StdError;
use std::fmt::Display;

use id_core::store::{Finding, async_trait};
use id_core::{Error, Result};

use crate::fault::{Blame, Fault};

/// The kind of server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// PostgreSQL.
    Postgres,
    /// MySQL 8 or later, and MariaDB 10.6 or later.
    MySql,
}

/// Opens connections for a [`SqlStore`](crate::SqlStore).
///
/// It displays as the server's name, for errors. Keep the password out of that.
#[async_trait]
pub trait Driver: Display + Send + Sync + 'static {
    /// The kind of server that it connects to.
    fn dialect(&self) -> Dialect;

    /// Opens a connection that is **the store's alone**, and is closed when it is dropped. If it
    /// comes from a pool, detach it: the store may drop it in the middle of a transaction.
    ///
    /// # Errors
    /// The server's or the driver's.
    async fn connect(&self) -> Result<Box<dyn Connection>, Failure>;

    /// As [`connect`](Self::connect), when a pooler may be too full to answer a statement. Override
    /// it if `connect` sends one. The store itself checks that the server is the primary.
    ///
    /// # Errors
    /// The server's or the driver's.
    async fn connect_without_statements(&self) -> Result<Box<dyn Connection>, Failure> {
        self.connect().await
    }

    /// What the store's audit should report about the driver's own settings, such as TLS options
    /// that it cannot honour. The default knows of none.
    fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// One connection to the server.
#[async_trait]
pub trait Connection: Send {
    /// Runs the statements in order, and stops at the first that fails. **Never send them twice.**
    ///
    /// They have no parameters, and begin and end their own transactions. If the driver can, join
    /// them with `;` and send them in one round trip. Every row has one column, of text, which is
    /// named `line` and is never NULL.
    ///
    /// # Errors
    /// The server's or the driver's.
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure>;

    /// Whether it is known to be broken. The store then opens another, in place of failing a call.
    fn is_closed(&self) -> bool {
        false
    }
}

/// What some statements gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// The rows of all the statements, in order.
    pub lines: Vec<String>,
    /// Whether PostgreSQL sent a warning during the *last* statement.
    ///
    /// That is the only sign of a commit whose wait for a synchronous standby was cancelled. If the
    /// driver cannot tell, leave it false, and the audit reports the risk where there is one.
    pub has_warning: bool,
}

impl Output {
    /// These rows, and no warning.
    pub fn new(lines: Vec<String>) -> Self {
        Self {
            lines,
            has_warning: false,
        }
    }

    /// Sets [`has_warning`](Self::has_warning).
    #[must_use]
    pub fn with_warning(mut self, has_warning: bool) -> Self {
        self.has_warning = has_warning;
        self
    }
}

/// Why a driver's call failed: an error that the server sent, or any [`Error`] of the driver's own.
///
/// A broken connection should be [`Unavailable`](id_core::ErrorKind::Unavailable).
#[derive(Debug)]
pub struct Failure(Cause);

#[derive(Debug)]
enum Cause {
    Server {
        code: String,
        message: String,
        source: Box<dyn StdError + Send + Sync>,
    },
    Driver(Error),
}

impl Failure {
    /// An error that the server sent. `code` is PostgreSQL's SQLSTATE, or MySQL's error number.
    pub fn from_server(
        code: impl Into<String>,
        message: impl Into<String>,
        source: impl Into<Box<dyn StdError + Send + Sync>>,
    ) -> Self {
        Self(Cause::Server {
            code: code.into(),
            message: message.into(),
            source: source.into(),
        })
    }

    pub(crate) fn into_fault(self, dialect: Dialect) -> Fault {
        match self.0 {
            Cause::Driver(error) => Fault::new(Blame::Server, error),
            Cause::Server {
                code,
                message,
                source,
            } => {
                let meaning = dialect.meaning(&code, &message);
                let mut error = Error::with_source(meaning.kind, message, source);
                if let Some(remedy) = meaning.remedy {
                    error = error.with_remedy(remedy);
                }
                Fault::new(meaning.blame, error)
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Cause::Driver(error))
    }
}
