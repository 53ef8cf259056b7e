//! An ID as SeaORM's `i64`: a column, a primary key, a foreign key or an array's element.

use sea_orm::sea_query::postgres_array::NotU8;
use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr};
use sea_orm::{
    ActiveValue, ColIdx, DbErr, IntoActiveValue, QueryResult, TryFromU64, TryGetError, TryGetable,
    TryGetableArray, Value,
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

/// The same for an array, which only PostgreSQL has.
fn read_array(row: &QueryResult, column: impl ColIdx) -> Result<Vec<i64>, TryGetError> {
    Vec::try_get_by(row, column).or_else(|error| {
        let narrow = Vec::<i32>::try_get_by(row, column).map_err(|_| error)?;
        Ok(narrow.into_iter().map(i64::from).collect())
    })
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

        impl<T> NotU8 for $id<T> {}

        impl<T> TryGetableArray for $id<T> {
            fn try_get_by<I: ColIdx>(
                row: &QueryResult,
                column: I,
            ) -> Result<Vec<Self>, TryGetError> {
                Ok(read_array(row, column)?
                    .into_iter()
                    .map(Self::new)
                    .collect())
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
