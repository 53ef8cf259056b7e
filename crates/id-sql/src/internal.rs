//! What `idctl keys` shares with the store, so that the two agree about a database's counters.
//! **It can change in any release.** So the files that it takes from are excused from documenting
//! each item.

pub use crate::dialect::lock_slice;
pub use crate::fault::{Blame, Fault, Missing};
pub use crate::lines::{Fields, line_of, lines_of, unexpected_reply};
pub use crate::link::{Link, Ran};
pub use crate::progress::Progress;
pub use crate::source::columns::{Column, max_of_type};

pub mod mysql {
    pub use crate::mysql::quoting::{from_hex, identifier, line, qualified, text};
}

pub mod postgres {
    pub use crate::postgres::catalog::{
        DEPENDENCIES, Steps, base_type, default_of, owned_sequence, sequence_of,
        sequences_named_by_text,
    };
    pub use crate::postgres::quoting::{identifier, literal, qualified};
    pub use crate::postgres::server::begin;
}
