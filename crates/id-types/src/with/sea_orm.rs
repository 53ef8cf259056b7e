//! An ID as SeaORM's `i64`: a column, a primary key or a foreign key.

use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr};
use sea_orm::{
    ActiveValue, ColIdx, DbErr, IntoActiveValue, QueryResult, TryFromU64, TryGetError, TryGetable,
    Value,
};

use crate::{HiddenId, Id};

/// SeaORM does not tell a column's type, so this tries PostgreSQL's `integer` and MySQL's unsigned
/// types after `i64`. If none fits, the error is that of `i64`.
fn read(row: &QueryResult, column: impl ColIdx) -> Result<i64, TryGetError> {
    let error = match i64::try_get_by(row, column) {
        Err(error @ TryGetError::DbErr(_)) => error,
        number_or_null => return number_or_null,
    };
    if let Ok(number) = i32::try_get_by(row, column) {
        return Ok(number.into());
    }
    let unsigned = u64::try_get_by(row, column).map_err(|_| error)?;
    Ok(i64::try_from_u64(unsigned)?)
}

macro_rules! column {
    ($id:ident) => {
        impl<T> From<$id<T>> for Value {
            fn from(id: $id<T>) -> Self {
                id.number.into()
            }
        }

        impl<T> TryGetable for $id<T> {
            fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Self, TryGetError> {
                read(row, column).map(Self::new)
            }
        }

        impl<T> ValueType for $id<T> {
            fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                <i64 as ValueType>::try_from(value).map(Self::new)
            }

            fn type_name() -> String {
                stringify!($id).into()
            }

            fn array_type() -> ArrayType {
                ArrayType::BigInt
            }

            fn column_type() -> ColumnType {
                ColumnType::BigInteger
            }
        }

        impl<T> Nullable for $id<T> {
            fn null() -> Value {
                i64::null()
            }
        }

        impl<T> TryFromU64 for $id<T> {
            fn try_from_u64(number: u64) -> Result<Self, DbErr> {
                i64::try_from_u64(number).map(Self::new)
            }
        }

        impl<T> IntoActiveValue<Self> for $id<T> {
            fn into_active_value(self) -> ActiveValue<Self> {
                ActiveValue::Set(self)
            }
        }
    };
}
column!(Id);
column!(HiddenId);
