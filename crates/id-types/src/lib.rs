#![doc = include_str!("../README.md")]

mod cipher;
mod entity;
mod error;
mod hidden_id;
mod id;
mod key;
mod public_id;
mod secret;
mod text;
mod value_traits;
mod with;

pub use entity::Prefix;
pub use error::Error;
pub use hidden_id::HiddenId;
pub use id::Id;
pub use key::Key;
pub use public_id::PublicId;
pub use secret::{Numbers, Secret};

/// What `entity!` expands to. Not part of the stable API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "utoipa-5")]
    pub use utoipa_5;
    #[cfg(feature = "utoipa-6")]
    pub use utoipa_6;

    pub use crate::text::is_prefix;
}
