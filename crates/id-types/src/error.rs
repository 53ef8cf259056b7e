//! The one error type.

use std::fmt;

/// Why a key could not be made, or a text is not the public ID that was expected.
///
/// It holds no secret, and of the text only a well-formed prefix, so it is safe to show and to log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The secret has fewer than 16 bytes.
    ShortSecret,
    /// The type's [`PREFIX`](crate::Prefix::PREFIX) is not 1 to 16 of `a-z` and `0-9`.
    #[non_exhaustive]
    BadPrefix {
        /// That prefix.
        prefix: &'static str,
    },
    /// The text is no public ID of any type.
    #[non_exhaustive]
    NotAPublicId {
        /// The prefix that was expected.
        expected: &'static str,
    },
    /// The text is a public ID of another type.
    #[non_exhaustive]
    WrongPrefix {
        /// The prefix that was expected.
        expected: &'static str,
        /// The text's prefix.
        found: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShortSecret => {
                f.write_str("the secret for public IDs must have at least 16 bytes")
            }
            Self::BadPrefix { prefix } => {
                write!(f, "the prefix {prefix:?} must be 1 to 16 of a-z and 0-9")
            }
            Self::NotAPublicId { expected } => write!(
                f,
                "this is not a public ID; one is {expected}_ and 13 letters and digits, so check \
                 that it was copied whole"
            ),
            Self::WrongPrefix { expected, found } => write!(
                f,
                "this public ID is of another type: its prefix is {found}, not {expected}"
            ),
        }
    }
}

impl std::error::Error for Error {}
