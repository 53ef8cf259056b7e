//! An encrypted ID, which only a key can reveal.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use crate::entity::checked_prefix;
use crate::text::Text;
use crate::value_traits::value_traits;
use crate::{Error, Prefix};

/// An ID as outsiders see it, such as `ord_ecj6thj3tt3ea`. A [`Key`](crate::Key) makes and reveals
/// it. It hides how many IDs there are and their order, and is not access control.
///
/// Reading one needs no key. It ignores letter case and surrounding spaces, and takes `i` and `l`
/// for 1 and `o` for 0.
///
/// ```
/// # use id_types::{Prefix, PublicId};
/// # struct Order;
/// # impl Prefix for Order { const PREFIX: &'static str = "ord"; }
/// let typed: PublicId<Order> = " ORD_VJS76I32LXTDW ".parse()?;
/// assert_eq!(typed.to_string(), "ord_vjs761321xtdw");
/// assert!("cus_kmkzyb6j0g752".parse::<PublicId<Order>>().is_err());
/// # Ok::<(), id_types::Error>(())
/// ```
pub struct PublicId<T> {
    pub(crate) bytes: [u8; 8],
    entity: PhantomData<fn() -> T>,
}

value_traits!(PublicId.bytes);

impl<T> PublicId<T> {
    pub(crate) fn from_bytes(bytes: [u8; 8]) -> Self {
        Self {
            bytes,
            entity: PhantomData,
        }
    }
}

impl<T: Prefix> fmt::Display for PublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // No value of this type exists unless its prefix was checked.
        let text = Text {
            prefix: T::PREFIX,
            bytes: self.bytes,
        };
        fmt::Display::fmt(&text, f)
    }
}

impl<T: Prefix> fmt::Debug for PublicId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicId({self})")
    }
}

impl<T: Prefix> FromStr for PublicId<T> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let expected = checked_prefix::<T>()?;
        let text = Text::split(text).ok_or(Error::NotAPublicId { expected })?;
        if text.prefix.eq_ignore_ascii_case(expected) {
            return Ok(Self::from_bytes(text.bytes));
        }
        Err(match text.clean_prefix() {
            Some(found) => Error::WrongPrefix { expected, found },
            None => Error::NotAPublicId { expected },
        })
    }
}
