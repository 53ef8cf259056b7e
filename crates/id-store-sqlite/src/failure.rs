//! What can go wrong, and how it is told.

use std::io;
use std::path::Path;

use id_core::{Error, ErrorKind};
use rusqlite::ErrorCode;

use crate::schema::VERSION;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(
        "it does not exist; check the path, or create it with `?mode=rwc`, `open_or_create` or \
         `idctl create`"
    )]
    NoFile,
    #[error("its folder does not exist; check the path")]
    NoFolder,
    #[error("it is a folder; name a file in it")]
    Folder,
    #[error("it is read-only; make it and its folder writable")]
    ReadOnly,
    #[error("it cannot be put in WAL mode; keep it on a local disk")]
    NoWal,
    #[error(
        "it or its -wal file was deleted or replaced while in use; stop every process that has \
         it open, then advance each counter past the IDs in use"
    )]
    Replaced,
    #[error("it has format {0}, and this program knows only {VERSION}; upgrade the program")]
    NewerFormat(i64),
    #[error("its id_format table is damaged; it should hold one row, with the format's version")]
    NoVersion,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

impl Failure {
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Sqlite(it) if it.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
    }

    pub fn into_error(self, path: &Path) -> Error {
        let message = format!("SQLite file {path:?}: {self}");
        let kind = match self {
            Self::NoFile | Self::NoFolder => ErrorKind::NotFound,
            Self::Folder => ErrorKind::InvalidInput,
            Self::ReadOnly | Self::NoWal | Self::Replaced => ErrorKind::Refused,
            Self::NewerFormat(_) => ErrorKind::NewerFormat,
            Self::NoVersion => ErrorKind::Corrupt,
            Self::Io(error) => return Error::with_source(ErrorKind::Refused, message, error),
            Self::Sqlite(error) => {
                let (kind, remedy) = classify(&error);
                return Error::with_source(kind, format!("{message}; {remedy}"), error);
            }
        };
        Error::new(kind, message)
    }
}

fn classify(error: &rusqlite::Error) -> (ErrorKind, &'static str) {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed) => (
            ErrorKind::Unavailable,
            "another connection is writing, so give the counters a file of their own",
        ),
        Some(SystemIoFailure | DiskFull | OutOfMemory) => {
            (ErrorKind::Unavailable, "check the disk and the memory")
        }
        Some(ReadOnly | PermissionDenied | CannotOpen) => {
            (ErrorKind::Refused, "make it and its folder writable")
        }
        Some(NotADatabase) => (ErrorKind::Corrupt, "check the path"),
        _ => (ErrorKind::Corrupt, "repair the file or its id_ tables"),
    }
}
