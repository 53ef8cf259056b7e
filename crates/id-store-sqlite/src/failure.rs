//! What can go wrong, and the error that tells the user of it.

use std::io;
use std::path::Path;

use id_core::{Error, ErrorKind};
use rusqlite::ErrorCode;

#[derive(Debug)]
pub(crate) enum Failure {
    NoFile,
    NoFolder,
    IsFolder,
    ReadOnly,
    NoWal,
    Replaced,
    NewerFormat { found: i64, known: i64 },
    NoVersion,
    QueueFull { limit: usize },
    NoThread(io::Error),
    ThreadPanicked,
    Io(io::Error),
    Sqlite(rusqlite::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl Failure {
    /// Whether another connection holds a lock that this one needs.
    pub fn is_busy(&self) -> bool {
        self.code() == Some(ErrorCode::DatabaseBusy)
    }

    /// Whether a statement ran well, but gave a value of the wrong type or text that is not UTF-8.
    pub fn is_undecodable_row(&self) -> bool {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
        matches!(
            self,
            Self::Sqlite(FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
        )
    }

    /// Whether a constraint, a trigger or a damaged page kept the transaction from committing, so
    /// that a transaction on other rows may still succeed.
    pub fn may_be_of_one_row(&self) -> bool {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt};
        matches!(self.code(), Some(ConstraintViolation | DatabaseCorrupt))
            || matches!(self, Self::Sqlite(rusqlite::Error::StatementChangedRows(_)))
    }

    fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    /// The error for the user, which names the file.
    pub fn into_error(self, path: &Path) -> Error {
        use ErrorKind::{Corrupt, InvalidInput, NewerFormat, NotFound, Refused, Unavailable};
        let error = |kind, problem: &str, remedy| Error::new(kind, problem).with_remedy(remedy);
        let error = match self {
            Self::NoFile => error(
                NotFound,
                "it does not exist",
                "check the path, or create it with `?mode=rwc`, `open_or_create` or `idctl create`",
            ),
            Self::NoFolder => error(NotFound, "its folder does not exist", "check the path"),
            Self::IsFolder => error(InvalidInput, "it is a folder", "name a file in it"),
            Self::ReadOnly => error(Refused, "it is read-only", MAKE_WRITABLE),
            Self::NoWal => error(
                Refused,
                "it cannot be put in WAL mode",
                "keep it on a local disk",
            ),
            Self::Replaced => error(
                Refused,
                "it or its -wal file was deleted or replaced while in use",
                "stop every process that has it open, then advance each counter past the IDs in use",
            ),
            Self::NewerFormat { found, known } => error(
                NewerFormat,
                &format!("it has format {found}, and this program knows only {known}"),
                "upgrade the program",
            ),
            Self::NoVersion => error(
                Corrupt,
                "its id_format table is damaged",
                "it should hold one row, with the format's version",
            ),
            Self::QueueFull { limit } => error(
                Unavailable,
                &format!("{limit} requests are waiting for it already"),
                "see whether another connection keeps it locked, or use fewer counters at once",
            ),
            Self::NoThread(source) => {
                let problem = format!("its thread cannot be started: {source}");
                Error::with_source(Unavailable, problem, source)
            }
            Self::ThreadPanicked => error(Refused, "its thread has panicked", "open it again"),
            Self::Io(source) => Error::with_source(Refused, source.to_string(), source),
            Self::Sqlite(source) => {
                let (kind, remedy) = kind_and_remedy(&source);
                Error::with_source(kind, source.to_string(), source).with_remedy(remedy)
            }
        };
        error.with_context(format_args!("SQLite file {path:?}"))
    }
}

const MAKE_WRITABLE: &str = "make it and its folder writable";

fn kind_and_remedy(error: &rusqlite::Error) -> (ErrorKind, &'static str) {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed) => (
            ErrorKind::Unavailable,
            "another connection is writing, so give the counters a file of their own",
        ),
        Some(SystemIoFailure | DiskFull | OutOfMemory) => {
            (ErrorKind::Unavailable, "check the disk and the memory")
        }
        Some(ReadOnly | PermissionDenied | CannotOpen) => (ErrorKind::Refused, MAKE_WRITABLE),
        Some(NotADatabase) => (ErrorKind::Corrupt, "check the path"),
        _ => (ErrorKind::Corrupt, "repair the file or its id_ tables"),
    }
}
