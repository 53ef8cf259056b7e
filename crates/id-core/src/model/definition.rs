//! What a record is: its kind, its settings, and whether it may have gone back.

use super::{Formula, Layout, Spec};
use crate::{Error, ErrorKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Definition {
    pub kind: Kind,
    /// Whether it was created on a store that may forget.
    pub guarded: bool,
    /// The incarnation under which it was last recovered.
    pub stamp: Option<String>,
    /// The long incarnation that goes with the stamp, if the store has one.
    pub long_stamp: Option<LongStamp>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LongStamp {
    pub incarnation: String,
    /// Whether it was added to a Snowflake's name that looked sound, and not written by a recovery.
    /// The name's mark then says nothing about a loss that only the long incarnation shows.
    pub adopted: bool,
}

/// A doubt that is written in the record, so that every client obeys it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    /// The record is new, and may take the place of one that was lost. Stored as 0.
    BeingCreated,
    /// A client noticed a loss. The number is a HiLo's highest ID, or a sequence's highest mark,
    /// that is known to have been granted. It is 1 if none is known.
    Recorded(i64),
}

impl Doubt {
    /// A loss is possible, and none was seen.
    pub const POSSIBLE_LOSS: Self = Self::Recorded(1);

    /// A handle found the counter below its grants, which reached `known`. The number is at least 2,
    /// so that the record tells this from a possible loss. That costs at most a gap.
    pub fn of_a_seen_loss(known: Option<i64>) -> Self {
        Self::Recorded(known.unwrap_or(0).max(2))
    }

    pub fn known_grant(self) -> Option<i64> {
        match self {
            Self::Recorded(known @ 2..) => Some(known),
            Self::Recorded(_) | Self::BeingCreated => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    HiLo(Formula),
    Sequence(Spec),
    Snowflake(Layout),
    /// One worker number of a Snowflake.
    Slot,
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::HiLo(_) => "hilo",
            Self::Sequence(_) => "sequence",
            Self::Snowflake(_) => "snowflake",
            Self::Slot => "slot",
        }
    }

    /// The mark of a new record.
    pub fn first_mark(&self) -> i64 {
        match self {
            Self::HiLo(formula) => formula.first_mark(),
            Self::Sequence(_) | Self::Snowflake(_) | Self::Slot => 0,
        }
    }

    /// The error for finding this kind where another was wanted.
    pub fn is_not(&self, wanted: &str) -> Error {
        let found = self.name();
        Error::new(
            ErrorKind::Mismatch,
            format!("it is a {found}, not a {wanted}"),
        )
        .with_remedy("open it as one, or pick another name")
    }
}

impl Definition {
    pub fn new(kind: Kind, guarded: bool) -> Self {
        Self {
            kind,
            guarded,
            stamp: None,
            long_stamp: None,
            doubt: None,
        }
    }

    pub fn with_kind(&self, kind: Kind) -> Self {
        Self {
            kind,
            ..self.clone()
        }
    }
}
