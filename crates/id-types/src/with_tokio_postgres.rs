//! An `Id` as tokio-postgres's `i64`.

use std::error::Error;

use bytes::BytesMut;
use postgres_types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};

use crate::Id;

type Failure = Box<dyn Error + Send + Sync>;

impl<T> ToSql for Id<T> {
    fn to_sql(&self, column_type: &Type, buffer: &mut BytesMut) -> Result<IsNull, Failure> {
        self.number.to_sql(column_type, buffer)
    }

    accepts!(INT8);
    to_sql_checked!();
}

impl<T> FromSql<'_> for Id<T> {
    fn from_sql(column_type: &Type, bytes: &[u8]) -> Result<Self, Failure> {
        i64::from_sql(column_type, bytes).map(Self::new)
    }

    accepts!(INT8);
}
