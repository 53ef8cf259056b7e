//! Errors that name their table.

use std::borrow::Cow;
use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use sea_orm::sqlx::error::{DatabaseError, ErrorKind};
use sea_orm::{DbErr, RuntimeErr, sqlx};

use crate::table::Table;

fn sentence(table: &Table, cause: impl fmt::Display) -> String {
    format!("cannot insert into {}: {cause}", table.name)
}

pub(crate) fn refusal(table: &Table, cause: impl fmt::Display) -> DbErr {
    DbErr::Custom(sentence(table, cause))
}

/// Adds the table to a driver's error, and keeps what a program matches on, such as its code.
pub(crate) fn in_table(table: &Table, error: DbErr) -> DbErr {
    let cause = match error {
        DbErr::Exec(RuntimeErr::SqlxError(cause)) | DbErr::Query(RuntimeErr::SqlxError(cause)) => {
            cause
        }
        DbErr::Custom(cause) => return refusal(table, cause),
        other => return refusal(table, other),
    };
    let cause = match Arc::try_unwrap(cause) {
        Ok(sqlx::Error::Database(cause)) => {
            let text = sentence(table, &cause);
            sqlx::Error::Database(Box::new(InTable { text, cause }))
        }
        Ok(sqlx::Error::Io(cause)) => io::Error::new(cause.kind(), sentence(table, cause)).into(),
        Ok(cause) => return refusal(table, cause),
        Err(shared) => return refusal(table, shared),
    };
    DbErr::Exec(RuntimeErr::SqlxError(Arc::new(cause)))
}

/// The server's error with another text. It still downcasts to the driver's type, as `sql_err` needs.
#[derive(Debug)]
struct InTable {
    text: String,
    cause: Box<dyn DatabaseError>,
}

impl fmt::Display for InTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Error for InTable {}

impl DatabaseError for InTable {
    fn message(&self) -> &str {
        self.cause.message()
    }

    fn code(&self) -> Option<Cow<'_, str>> {
        self.cause.code()
    }

    fn constraint(&self) -> Option<&str> {
        self.cause.constraint()
    }

    fn table(&self) -> Option<&str> {
        self.cause.table()
    }

    fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    fn as_error(&self) -> &(dyn Error + Send + Sync + 'static) {
        self.cause.as_error()
    }

    fn as_error_mut(&mut self) -> &mut (dyn Error + Send + Sync + 'static) {
        self.cause.as_error_mut()
    }

    fn into_error(self: Box<Self>) -> Box<dyn Error + Send + Sync + 'static> {
        self.cause.into_error()
    }
}
