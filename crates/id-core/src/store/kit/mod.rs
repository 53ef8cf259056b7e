//! Parts for a store that talks to a server. The stores of this project are built from them.
//!
//! | Need | Use |
//! |---|---|
//! | One connection that is replaced after a failure, with backoff | [`Reconnecting`] |
//! | Several hosts, of which some are down or silent | [`first_to_succeed`] |
//! | Reading a URL so that no error can print its password | [`split_authority`], [`read_options`] |
//! | The options that every server's URL has | [`StoreOptions`] |
//! | A password that expires or is rotated | [`PasswordSource`] |

pub(crate) mod backoff;
pub(crate) mod findings;
pub(crate) mod hosts;
mod options;
mod password;
mod reconnecting;
mod url;

pub use self::hosts::first_to_succeed;
pub use self::options::StoreOptions;
pub use self::password::PasswordSource;
pub use self::reconnecting::Reconnecting;
pub use self::url::{PlusSign, read_options, split_authority};
