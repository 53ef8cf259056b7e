//! An ID as sqlx's `i64`. It is always sent as one, and the server checks that it fits its column.

use crate::{HiddenId, Id};

/// The columns that an `i64` refuses and an ID accepts: PostgreSQL's `integer`, and two of MySQL's.
/// They go by name, since a bound such as `i32: Type<DB>` would break code that is generic over `DB`.
const OTHER_COLUMNS: [&str; 3] = ["INT4", "INT UNSIGNED", "BIGINT UNSIGNED"];

#[derive(Debug, thiserror::Error)]
#[error("the key {0} does not fit an ID, which is a signed 64-bit number")]
struct TooLarge(u64);

/// An `i64` takes the top bit of an unsigned column for a sign. This gives the step that mends it.
fn correction_for(column: &str) -> fn(i64) -> Result<i64, TooLarge> {
    match column {
        "INT UNSIGNED" => |number| Ok(number & i64::from(u32::MAX)),
        "BIGINT UNSIGNED" => |number| match number {
            0.. => Ok(number),
            _ => Err(TooLarge(number.cast_unsigned())),
        },
        _ => Ok,
    }
}

macro_rules! column {
    ($id:ident, $buffer:ty) => {
        impl<T, DB: Database> Type<DB> for $id<T>
        where
            i64: Type<DB>,
        {
            fn type_info() -> DB::TypeInfo {
                i64::type_info()
            }

            fn compatible(column: &DB::TypeInfo) -> bool {
                i64::compatible(column) || OTHER_COLUMNS.contains(&column.name())
            }
        }

        impl<T> PgHasArrayType for $id<T> {
            fn array_type_info() -> PgTypeInfo {
                i64::array_type_info()
            }

            fn array_compatible(column: &PgTypeInfo) -> bool {
                i64::array_compatible(column) || i32::array_compatible(column)
            }
        }

        impl<'q, T, DB: Database> Encode<'q, DB> for $id<T>
        where
            i64: Encode<'q, DB>,
        {
            fn encode_by_ref(&self, buffer: &mut $buffer) -> Result<IsNull, BoxDynError> {
                self.number.encode_by_ref(buffer)
            }
        }

        impl<'r, T, DB: Database> Decode<'r, DB> for $id<T>
        where
            i64: Decode<'r, DB>,
        {
            fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
                let correct = correction_for(value.type_info().name());
                Ok(Self::new(correct(i64::decode(value)?)?))
            }
        }
    };
}

#[cfg(feature = "sqlx-0_8")]
mod v0_8 {
    use sqlx_core_0_8::database::Database;
    use sqlx_core_0_8::decode::Decode;
    use sqlx_core_0_8::encode::{Encode, IsNull};
    use sqlx_core_0_8::error::BoxDynError;
    use sqlx_core_0_8::type_info::TypeInfo;
    use sqlx_core_0_8::types::Type;
    use sqlx_core_0_8::value::ValueRef;
    use sqlx_postgres_0_8::{PgHasArrayType, PgTypeInfo};

    use super::*;

    column!(Id, DB::ArgumentBuffer<'q>);
    column!(HiddenId, DB::ArgumentBuffer<'q>);
}

/// An ID can be bound to a query:
///
/// ```
/// # use id_types::{Key, PublicId};
/// # id_types::entity!(Order, "ord");
/// fn find(key: &Key<Order>, public: PublicId<Order>) {
///     let query = sqlx::query::<sqlx::Postgres>("SELECT * FROM orders WHERE id = $1");
///     let _ = query.bind(key.reveal(public));
/// }
/// ```
///
/// A public ID cannot:
///
/// ```compile_fail,E0277
/// # use id_types::{Key, PublicId};
/// # id_types::entity!(Order, "ord");
/// fn find(key: &Key<Order>, public: PublicId<Order>) {
///     let query = sqlx::query::<sqlx::Postgres>("SELECT * FROM orders WHERE id = $1");
///     let _ = query.bind(public);
/// }
/// ```
#[cfg(feature = "sqlx-0_9")]
mod v0_9 {
    use sqlx::encode::IsNull;
    use sqlx::error::BoxDynError;
    use sqlx::postgres::{PgHasArrayType, PgTypeInfo};
    use sqlx::{Database, Decode, Encode, Type, TypeInfo, ValueRef};

    use super::*;

    column!(Id, DB::ArgumentBuffer);
    column!(HiddenId, DB::ArgumentBuffer);
}
