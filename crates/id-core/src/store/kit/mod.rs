//! Parts for a store that talks to a server. The stores of this project are built from them.
//!
//! | Need | Use |
//! |---|---|
//! | One connection that is replaced after a failure, with backoff | [`Reconnecting`] |
//! | That backoff alone | [`ConnectBackoff`] |
//! | Several hosts, of which some are down or silent | [`first_to_succeed`] |
//! | Reading a URL so that no error can print its password | [`split_authority`], [`read_options`] |
//! | The options that every server's URL has | [`StoreOptions`] |
//! | A password that expires or is rotated | [`PasswordSource`] |
//! | Believing an answer for a time, also across a suspend | [`SystemMoment`] |
//! | Reporting unsafe settings at connect | [`log_findings`] |

mod backoff;
mod findings;
mod hosts;
mod options;
mod password;
mod reconnecting;
mod url;

pub use self::backoff::ConnectBackoff;
pub use self::findings::{findings, log_findings};
pub use self::hosts::{first_to_succeed, is_loopback};
pub use self::options::StoreOptions;
pub use self::password::PasswordSource;
pub use self::reconnecting::Reconnecting;
pub use self::url::{PlusSign, read_options, split_authority};
pub use super::confirmation::SystemMoment;
pub use crate::lock::lock;
