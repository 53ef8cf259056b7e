//! An ID as tokio-postgres's `i64`, or its `i32` where the column is one.

use std::error::Error;

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};

use super::narrow::narrow;
use crate::{HiddenId, Id, Prefix};

type BoxedError = Box<dyn Error + Send + Sync>;

macro_rules! column {
    ($id:ident $(: $bound:ident)?) => {
        impl<T $(: $bound)?> ToSql for $id<T> {
            fn to_sql(&self, column: &Type, buffer: &mut BytesMut) -> Result<IsNull, BoxedError> {
                if *column == Type::INT4 {
                    return narrow(self.number)?.to_sql(column, buffer);
                }
                self.number.to_sql(column, buffer)
            }

            accepts!(INT4, INT8);
            to_sql_checked!();
        }

        impl<T> FromSql<'_> for $id<T> {
            fn from_sql(column: &Type, bytes: &[u8]) -> Result<Self, BoxedError> {
                if *column == Type::INT4 {
                    return Ok(Self::new(i32::from_sql(column, bytes)?.into()));
                }
                i64::from_sql(column, bytes).map(Self::new)
            }

            accepts!(INT4, INT8);
        }
    };
}
column!(Id);
column!(HiddenId: Prefix);
