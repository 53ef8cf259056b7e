//! An ID as rusqlite's `i64`. Every integer column of SQLite has 64 bits.
//!
//! rusqlite 0.44 changed `to_sql`, and a program can link only one rusqlite. So there is one
//! dependency, and the feature says which signature it has.

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ValueRef};

use crate::{HiddenId, Id};

macro_rules! column {
    ($id:ident) => {
        impl<T> ToSql for $id<T> {
            #[cfg(not(feature = "rusqlite-0_43"))]
            fn to_sql(&self, assign: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.number.to_sql(assign)
            }

            #[cfg(feature = "rusqlite-0_43")]
            fn to_sql(&self) -> rusqlite::Result<rusqlite::types::ToSqlOutput<'_>> {
                self.number.to_sql()
            }
        }

        impl<T> FromSql for $id<T> {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                i64::column_result(value).map(Self::new)
            }
        }
    };
}
column!(Id);
column!(HiddenId);
