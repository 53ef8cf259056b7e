//! An `Id` as sqlx's `i64`.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgHasArrayType, PgTypeInfo};
use sqlx::{Database, Decode, Encode, Type};

use crate::Id;

impl<T, DB: Database> Type<DB> for Id<T>
where
    i64: Type<DB>,
{
    fn type_info() -> DB::TypeInfo {
        i64::type_info()
    }

    fn compatible(type_info: &DB::TypeInfo) -> bool {
        i64::compatible(type_info)
    }
}

impl<T> PgHasArrayType for Id<T> {
    fn array_type_info() -> PgTypeInfo {
        i64::array_type_info()
    }
}

/// An ID can be bound to a query:
///
/// ```
/// # use id_types::{Id, Key, Prefix, PublicId};
/// # struct Order;
/// # impl Prefix for Order { const PREFIX: &'static str = "ord"; }
/// fn find(key: &Key<Order>, public: PublicId<Order>) {
///     let query = sqlx::query::<sqlx::Postgres>("SELECT * FROM orders WHERE id = $1");
///     let _ = query.bind(key.reveal(public));
/// }
/// ```
///
/// A public ID cannot:
///
/// ```compile_fail,E0277
/// # use id_types::{Id, Key, Prefix, PublicId};
/// # struct Order;
/// # impl Prefix for Order { const PREFIX: &'static str = "ord"; }
/// fn find(key: &Key<Order>, public: PublicId<Order>) {
///     let query = sqlx::query::<sqlx::Postgres>("SELECT * FROM orders WHERE id = $1");
///     let _ = query.bind(public);
/// }
/// ```
impl<'q, T, DB: Database> Encode<'q, DB> for Id<T>
where
    i64: Encode<'q, DB>,
{
    fn encode_by_ref(&self, buffer: &mut DB::ArgumentBuffer) -> Result<IsNull, BoxDynError> {
        self.number.encode_by_ref(buffer)
    }
}

impl<'r, T, DB: Database> Decode<'r, DB> for Id<T>
where
    i64: Decode<'r, DB>,
{
    fn decode(value: DB::ValueRef<'r>) -> Result<Self, BoxDynError> {
        i64::decode(value).map(Self::new)
    }
}
