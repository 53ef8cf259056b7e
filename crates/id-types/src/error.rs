//! The one error type.

/// Why a secret cannot be used, or a text is not the public ID that was expected.
///
/// It holds no secret, and of the text only a well-formed prefix, so it is safe to show and to log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The secret has fewer than 16 bytes.
    #[error("the secret for public IDs must have at least 16 bytes")]
    ShortSecret,
    /// The type's [`PREFIX`](crate::Prefix::PREFIX) is not 1 to 16 of `a-z` and `0-9`.
    #[error("the prefix {prefix:?} must be 1 to 16 of a-z and 0-9")]
    #[non_exhaustive]
    BadPrefix {
        /// That prefix.
        prefix: &'static str,
    },
    /// The text is no public ID of any type.
    #[error(
        "this is not a public ID; one is {expected}_ and 13 letters and digits, so check that it \
         was copied whole"
    )]
    #[non_exhaustive]
    NotAPublicId {
        /// The prefix that was expected.
        expected: &'static str,
    },
    /// The text is a public ID of another type.
    #[error("this public ID is of another type: its prefix is {found}, not {expected}")]
    #[non_exhaustive]
    WrongPrefix {
        /// The prefix that was expected.
        expected: &'static str,
        /// The text's prefix.
        found: String,
    },
    /// A plain number was given for a [`HiddenId`](crate::HiddenId), and the secret refuses them.
    #[error("this is a plain number; only a public ID that starts with {expected}_ is accepted")]
    #[non_exhaustive]
    NumberRefused {
        /// The prefix that was expected.
        expected: &'static str,
    },
    /// A [`HiddenId`](crate::HiddenId) was read or written before a secret was installed.
    #[error(
        "no secret for public IDs is installed; call id_types::Secret::new(secret)?.install()? at \
         start-up"
    )]
    NoSecret,
    /// Another secret, or the same with other [`Numbers`](crate::Numbers), is installed already.
    #[error(
        "another secret for public IDs, or another setting for numbers, is installed already; a \
         process has only one, so use a Key for any other"
    )]
    AlreadyInstalled,
    /// The prefix given to [`Secret::hide`](crate::Secret::hide) is not valid.
    #[error("a prefix must be 1 to 16 of a-z and 0-9")]
    NotAPrefix,
    /// The text given to [`Secret::reveal`](crate::Secret::reveal) is no public ID of any type.
    #[error(
        "this is not a public ID; one is a prefix, _ and 13 letters and digits, so check that it \
         was copied whole"
    )]
    Malformed,
}
