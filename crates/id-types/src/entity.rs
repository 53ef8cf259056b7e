//! The types that IDs identify, and their prefixes.

use crate::Error;
use crate::text::is_prefix;

/// Gives a type's public IDs their prefix. [`entity!`](crate::entity) implements it.
pub trait Prefix {
    /// 1 to 16 of `a-z` and `0-9`. It is part of the key, so it can never change.
    const PREFIX: &'static str;
}

#[inline]
pub(crate) fn checked_prefix<T: Prefix>() -> Result<&'static str, Error> {
    let prefix = T::PREFIX;
    if const { is_prefix(T::PREFIX) } {
        return Ok(prefix);
    }
    Err(Error::BadPrefix { prefix })
}

/// Declares an empty type for IDs to name, with the [`Prefix`] of its public IDs.
///
/// With a `utoipa` feature, the type also gets the schema that utoipa's derive asks of it.
///
/// ```
/// id_types::entity!(pub Order, "ord");
///
/// assert_eq!(<Order as id_types::Prefix>::PREFIX, "ord");
/// ```
///
/// A prefix that is not 1 to 16 of `a-z` and `0-9` does not compile:
///
/// ```compile_fail,E0080
/// id_types::entity!(pub Order, "Ord");
/// ```
#[macro_export]
macro_rules! entity {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $prefix:literal $(,)?) => {
        $(#[$attribute])*
        #[doc = ""]
        #[doc = ::core::concat!("Its public IDs start with `", $prefix, "_`.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name;

        impl $crate::Prefix for $name {
            const PREFIX: &'static str = $prefix;
        }

        const _: () = ::core::assert!(
            $crate::__private::is_prefix($prefix),
            "a prefix must be 1 to 16 of a-z and 0-9"
        );

        $crate::__with_utoipa_5!($name, $prefix);
        $crate::__with_utoipa_6!($name, $prefix);
    };
}

// A `cfg` inside `entity!` would look at the features of the crate that calls it.
#[cfg(not(feature = "utoipa-5"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_utoipa_5 {
    ($name:ident, $prefix:literal) => {};
}

#[cfg(not(feature = "utoipa-6"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __with_utoipa_6 {
    ($name:ident, $prefix:literal) => {};
}
