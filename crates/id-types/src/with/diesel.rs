//! An ID as Diesel's `BigInt` or `Integer`, on any backend. The types derive `AsExpression` and
//! `FromSqlRow` where they are declared.

use std::any::type_name;

use diesel::backend::Backend;
use diesel::deserialize::{self, FromSql};
use diesel::serialize::{self, Output, ToSql};
use diesel::sql_types::{BigInt, Integer};

use super::narrow::narrow;
use crate::{HiddenId, Id, Prefix};

/// The low half of a number that fits it. A backend may keep what it is given until the query is
/// sent, so this must borrow from the ID.
fn low_half(number: &i64) -> &i32 {
    let [first, second]: &[i32; 2] = bytemuck::cast_ref(number);
    if cfg!(target_endian = "little") {
        first
    } else {
        second
    }
}

/// An `Integer` of SQLite has 64 bits, and Diesel cuts it when it reads an `i32`. The backend is
/// known by its name, because its type exists only with the feature that links SQLite.
fn is_sqlite<DB>() -> bool {
    type_name::<DB>().ends_with("::Sqlite")
}

macro_rules! column {
    ($id:ident $(: $bound:ident)?) => {
        impl<T $(: $bound)?, DB: Backend> ToSql<BigInt, DB> for $id<T>
        where
            i64: ToSql<BigInt, DB>,
        {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
                self.number.to_sql(out)
            }
        }

        impl<T, DB: Backend> FromSql<BigInt, DB> for $id<T>
        where
            i64: FromSql<BigInt, DB>,
        {
            fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Self> {
                i64::from_sql(value).map(Self::new)
            }
        }

        impl<T $(: $bound)?, DB: Backend> ToSql<Integer, DB> for $id<T>
        where
            i32: ToSql<Integer, DB>,
        {
            fn to_sql<'b>(&'b self, out: &mut Output<'b, '_, DB>) -> serialize::Result {
                narrow(self.number)?;
                low_half(&self.number).to_sql(out)
            }
        }

        impl<T, DB: Backend> FromSql<Integer, DB> for $id<T>
        where
            i32: FromSql<Integer, DB>,
            i64: FromSql<BigInt, DB>,
        {
            fn from_sql(value: DB::RawValue<'_>) -> deserialize::Result<Self> {
                if is_sqlite::<DB>() {
                    return i64::from_sql(value).map(Self::new);
                }
                Ok(Self::new(i32::from_sql(value)?.into()))
            }
        }
    };
}
column!(Id);
column!(HiddenId: Prefix);
