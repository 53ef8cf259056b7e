//! An ID that is a number to the database, and its public text to everyone else.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use crate::entity::checked_prefix;
use crate::secret::installed;
use crate::text::Text;
use crate::value_traits::value_traits;
use crate::{Error, Id, Numbers, Prefix, PublicId};

/// The key of a `T` that hides itself: it is the number to every database library, and a text such
/// as `ord_ecj6thj3tt3ea` to serde, `Display`, `FromStr` and OpenAPI. `Debug` shows both.
///
/// The text is that of a [`PublicId`], under the installed [`Secret`](crate::Secret). It is not
/// access control: every well-formed text stands for some ID.
///
/// ```
/// use id_types::{HiddenId, Secret};
///
/// id_types::entity!(Order, "ord");
/// Secret::new("0123456789abcdef")?.install()?;
///
/// let id: HiddenId<Order> = "ord_ecj6thj3tt3ea".parse()?;
/// assert_eq!(id.get(), 1);
/// assert_eq!(format!("{id:?}"), "HiddenId(1, ord_ecj6thj3tt3ea)");
/// # Ok::<(), id_types::Error>(())
/// ```
///
/// # Panics
/// `Display` panics if no secret is installed, or the type's prefix is not valid. Reading and serde
/// give an error, and `Debug` shows only the number.
#[cfg_attr(
    feature = "diesel-2",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow),
    diesel(sql_type = diesel::sql_types::BigInt, sql_type = diesel::sql_types::Integer)
)]
#[repr(transparent)]
pub struct HiddenId<T> {
    pub(crate) number: i64,
    entity: PhantomData<fn() -> T>,
}

value_traits!(HiddenId.number);

impl<T> HiddenId<T> {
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

impl<T: Prefix> HiddenId<T> {
    #[inline]
    pub(crate) fn text(self) -> Result<Text<'static>, Error> {
        let prefix = checked_prefix::<T>()?;
        let bytes = installed()?.cipher(prefix).hide(self.number);
        Ok(Text { prefix, bytes })
    }

    /// A number that came from outside, where a public text was expected.
    pub(crate) fn from_outside(number: i64) -> Result<Self, Error> {
        match installed()?.numbers() {
            Numbers::Write | Numbers::Read => Ok(Self::new(number)),
            Numbers::Refuse => Err(Error::NumberRefused {
                expected: T::PREFIX,
            }),
        }
    }
}

/// Whether the installed secret has IDs written as numbers.
#[inline]
pub(crate) fn writes_numbers() -> bool {
    installed().is_ok_and(|secret| secret.numbers() == Numbers::Write)
}

/// The ID 0, as for an `i64`. `#[serde(skip_deserializing)]` needs it.
impl<T> Default for HiddenId<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<T> From<i64> for HiddenId<T> {
    fn from(number: i64) -> Self {
        Self::new(number)
    }
}

impl<T> From<HiddenId<T>> for i64 {
    fn from(id: HiddenId<T>) -> Self {
        id.number
    }
}

impl<T> From<Id<T>> for HiddenId<T> {
    fn from(id: Id<T>) -> Self {
        Self::new(id.number)
    }
}

impl<T> From<HiddenId<T>> for Id<T> {
    fn from(id: HiddenId<T>) -> Self {
        Self::new(id.number)
    }
}

impl<T: Prefix> fmt::Display for HiddenId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if writes_numbers() {
            return fmt::Display::fmt(&self.number, f);
        }
        match self.text() {
            Ok(text) => fmt::Display::fmt(&text, f),
            // A `fmt::Error` would make `to_string` panic too, but without the cause.
            Err(error) => panic!("{error}"),
        }
    }
}

impl<T: Prefix> fmt::Debug for HiddenId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Ok(text) => write!(f, "HiddenId({}, {text})", self.number),
            Err(_) => write!(f, "HiddenId({})", self.number),
        }
    }
}

/// Reads the public text as a [`PublicId`] does, and a decimal number if [`Numbers`] allows it.
impl<T: Prefix> FromStr for HiddenId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let secret = installed()?;
        if let Ok(number) = text.trim().parse() {
            return Self::from_outside(number);
        }
        let public: PublicId<T> = text.parse()?;
        Ok(Self::new(secret.cipher(T::PREFIX).reveal(public.bytes)))
    }
}
