//! The settings of a `HiLo`.

use std::str::FromStr;

use crate::config::{BaseConfig, base_settings};
use crate::model::Formula;
use crate::setting::{keyword, same_setting};
use crate::{Error, Refill, Result};

/// The name and settings of a [`HiLo`](crate::HiLo). A name alone converts into one.
///
/// Increment size, max and recovery are stored at creation. Opening with another value is
/// [`Mismatch`](crate::ErrorKind::Mismatch); leaving one out uses the stored value.
#[derive(Clone, Debug)]
pub struct HiLoConfig {
    pub(super) base: BaseConfig,
    pub(super) wanted: Wanted,
    pub(super) refill: Refill,
    start: Option<i64>,
}

/// The stored settings that were given.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wanted {
    increment_size: Option<u64>,
    max: Option<i64>,
    pub recovery: Recovery,
}

base_settings!(HiLoConfig);

impl HiLoConfig {
    /// A name is 1 to 255 bytes without control characters, and is case-sensitive.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            base: BaseConfig::new(name),
            wanted: Wanted::default(),
            refill: Refill::adaptive(),
            start: None,
        }
    }

    /// The first ID, 1 by default. It matters only at creation. A paced counter starts higher.
    #[must_use]
    pub fn start(mut self, start: i64) -> Self {
        self.start = Some(start);
        self
    }

    /// The last ID, `i64::MAX` by default.
    #[must_use]
    pub fn max(mut self, max: i64) -> Self {
        self.wanted.max = Some(max);
        self
    }

    /// How many IDs one hi value stands for, 1 by default. To reserve more at a time, set the
    /// [`refill`](Self::refill): that can be changed later, and this cannot.
    #[must_use]
    pub fn increment_size(mut self, size: u64) -> Self {
        self.wanted.increment_size = Some(size);
        self
    }

    /// How much this handle reserves at a time. The default is [`Refill::adaptive`].
    #[must_use]
    pub fn refill(mut self, refill: Refill) -> Self {
        self.refill = refill;
        self
    }

    /// How the counter gets over a loss in the store. The default is [`Recovery::Auto`].
    #[must_use]
    pub fn recovery(mut self, recovery: Recovery) -> Self {
        self.wanted.recovery = recovery;
        self
    }

    /// What a new counter would store.
    pub(crate) fn formula(&self, guarded: bool) -> Formula {
        Formula {
            start: self.start.unwrap_or(1),
            max: self.wanted.max.unwrap_or(i64::MAX),
            increment_size: self.wanted.increment_size.unwrap_or(1),
            paced: match self.wanted.recovery {
                Recovery::Auto => guarded,
                recovery => recovery == Recovery::Clock,
            },
        }
    }

    /// Someone who gives a start expects IDs from there, or at least none below it.
    pub(super) fn warn_if_start_is_ignored(&self, stored: &Formula, mark: i64) {
        let (Some(start), counter) = (self.start, &self.base.name) else {
            return;
        };
        if stored.paced {
            tracing::warn!(
                counter,
                "start {start} is ignored, because a paced counter takes its IDs from the store's \
                 clock; for IDs that count from a start, create it with Recovery::Manual"
            );
        } else if start - 1 > stored.bounded_end_of(mark) {
            tracing::warn!(
                counter,
                "start {start} is ignored, because the counter exists and has not got that far; \
                 to skip the IDs before it, call advance_past"
            );
        }
    }

    /// A flush of a guarded store also loses the settings that this config leaves out.
    pub(super) fn warn_if_not_recreated_alike(&self, stored: &Formula) {
        let new = self.formula(true);
        let start = stored.start;
        if self.base.create_if_missing && new.paced && *stored != (Formula { start, ..new }) {
            tracing::warn!(
                counter = self.base.name,
                "if the store is flushed, create_if_missing would not recreate this counter as it \
                 is, but paced and with default settings; give the config the stored ones \
                 (recovery {}, max {}, increment size {}), or leave create_if_missing out",
                Recovery::of(stored),
                stored.max,
                stored.increment_size
            );
        }
    }
}

impl Wanted {
    pub fn check(&self, stored: &Formula) -> Result<()> {
        same_setting("increment size", self.increment_size, stored.increment_size)?;
        same_setting("max", self.max, stored.max)?;
        let recovery = Some(self.recovery).filter(|&it| it != Recovery::Auto);
        same_setting("recovery", recovery, Recovery::of(stored))
    }
}

/// How a [`HiLo`](crate::HiLo) gets over a loss in its store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Recovery {
    /// `Clock` on a guarded store, `Manual` on a trusted one.
    #[default]
    Auto,
    /// Paced: no ID is above the microseconds since 2025 by the store's clock, so the counter
    /// recovers alone. IDs are large from the first, and come at up to a million a second plus
    /// what went unused.
    Clock,
    /// IDs count from `start`. After a loss the counter is in doubt until an operator calls
    /// [`recover`](crate::admin::recover).
    Manual,
}

impl Recovery {
    pub(crate) fn of(formula: &Formula) -> Self {
        if formula.paced {
            Self::Clock
        } else {
            Self::Manual
        }
    }
}

impl FromStr for Recovery {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        keyword("recovery", text)
    }
}
