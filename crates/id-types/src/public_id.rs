//! A hidden ID as text.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::LazyLock;

use data_encoding::{Encoding, Specification};

use crate::Error;

const MAX_PREFIX_LEN: usize = 16;
/// 64 bits take 13 digits of base 32.
const DIGITS: usize = 13;

/// Reading takes capitals too, and the letters that look like 1 and 0. It refuses a set last bit.
static BASE_32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut base_32 = Specification::new();
    base_32.symbols = "0123456789abcdefghjkmnpqrstvwxyz".into();
    base_32.translate.from = "ABCDEFGHJKMNPQRSTVWXYZilILoO".into();
    base_32.translate.to = "abcdefghjkmnpqrstvwxyz111100".into();
    base_32.encoding().expect("the alphabet is valid")
});

/// Gives a type's public IDs their prefix.
pub trait Prefix {
    /// 1 to 16 of `a-z` and `0-9`. It is part of the key, so it can never change.
    const PREFIX: &'static str;
}

fn is_prefix(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    (1..=MAX_PREFIX_LEN).contains(&text.len()) && text.bytes().all(is_allowed)
}

pub(crate) fn checked_prefix<T: Prefix>() -> Result<&'static str, Error> {
    let prefix = T::PREFIX;
    is_prefix(prefix)
        .then_some(prefix)
        .ok_or(Error::BadPrefix { prefix })
}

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

crate::value_traits!(PublicId.bytes);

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
        // In one piece, so that padding works and a `String` grows only once. No value of this type
        // exists unless its prefix was checked.
        let (mut text, prefix) = ([b'_'; MAX_PREFIX_LEN + 1 + DIGITS], T::PREFIX.as_bytes());
        let text = &mut text[..prefix.len() + 1 + DIGITS];
        text[..prefix.len()].copy_from_slice(prefix);
        BASE_32.encode_mut(&self.bytes, &mut text[prefix.len() + 1..]);
        f.pad(str::from_utf8(text).map_err(|_| fmt::Error)?)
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
        let (prefix, bytes) = split(text.trim()).ok_or(Error::NotAPublicId { expected })?;
        if prefix.eq_ignore_ascii_case(expected) {
            return Ok(Self::from_bytes(bytes));
        }
        let found = prefix.to_ascii_lowercase();
        if is_prefix(&found) {
            return Err(Error::WrongPrefix { expected, found });
        }
        Err(Error::NotAPublicId { expected })
    }
}

/// The prefix and the hidden bytes.
fn split(text: &str) -> Option<(&str, [u8; 8])> {
    if text.len() > MAX_PREFIX_LEN + 1 + DIGITS {
        return None;
    }
    let (prefix, digits) = text.split_once('_').filter(|it| it.1.len() == DIGITS)?;
    let mut bytes = [0; 8];
    BASE_32.decode_mut(digits.as_bytes(), &mut bytes).ok()?;
    Some((prefix, bytes))
}
