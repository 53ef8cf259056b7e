//! An ID that knows what it identifies.

use std::fmt;
use std::marker::PhantomData;
use std::num::ParseIntError;
use std::str::FromStr;

use crate::value_traits::value_traits;

/// The key of a `T`: an `i64` that cannot be passed where another type's ID is wanted.
///
/// It asks nothing of `T`, which can be your entity or an empty struct. It displays as the number.
///
/// ```
/// # use id_types::Id;
/// # struct Order;
/// fn cancel(order: Id<Order>) {}
///
/// let id = Id::<Order>::new(7);
/// cancel(id);
/// assert_eq!((id.get(), id.to_string().parse()), (7, Ok(id)));
/// ```
///
/// A customer's ID is refused:
///
/// ```compile_fail,E0308
/// # use id_types::Id;
/// # struct Order;
/// # struct Customer;
/// fn cancel(order: Id<Order>) {}
///
/// cancel(Id::<Customer>::new(7));
/// ```
#[cfg_attr(
    feature = "diesel-2",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow),
    diesel(sql_type = diesel::sql_types::BigInt, sql_type = diesel::sql_types::Integer)
)]
#[repr(transparent)]
pub struct Id<T> {
    pub(crate) number: i64,
    entity: PhantomData<fn() -> T>,
}

value_traits!(Id.number);

impl<T> Id<T> {
    /// The ID with this number.
    #[inline]
    pub const fn new(number: i64) -> Self {
        Self {
            number,
            entity: PhantomData,
        }
    }

    /// The number.
    #[inline]
    pub const fn get(self) -> i64 {
        self.number
    }
}

/// The ID 0, as for an `i64`. `#[serde(skip_deserializing)]` needs it.
impl<T> Default for Id<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

/// sqlx's query macros need this to fill a field from a column.
impl<T> From<i64> for Id<T> {
    fn from(number: i64) -> Self {
        Self::new(number)
    }
}

impl<T> From<Id<T>> for i64 {
    fn from(id: Id<T>) -> Self {
        id.number
    }
}

impl<T> fmt::Display for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.number, f)
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({})", self.number)
    }
}

/// Reads a decimal number. Spaces around it are ignored.
impl<T> FromStr for Id<T> {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.trim().parse().map(Self::new)
    }
}
