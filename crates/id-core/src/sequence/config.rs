//! The settings of a `Sequence`.

use crate::config::{BaseConfig, base_settings};
use crate::model::{Alteration, IntegerType, Series, Shape, Spec};
use crate::setting::same_setting;
use crate::{Error, Result};

/// The name and settings of a [`Sequence`](crate::Sequence). A name alone converts into one.
///
/// Type, increment, bounds and cycle are stored. Opening with another value is
/// [`Mismatch`](crate::ErrorKind::Mismatch), also after an `alter`; leaving one out uses the stored
/// value.
///
/// | Default | Ascending | Descending |
/// |---|---|---|
/// | min | 1, or start if that is lower | the type's |
/// | max | the type's | -1, or start if that is higher; 255 for `u8` |
/// | start | min | max |
#[derive(Clone, Debug)]
pub struct SequenceConfig {
    pub(super) base: BaseConfig,
    pub(super) cache: u64,
    integer_type: Option<IntegerType>,
    start: Option<i64>,
    shape: Alteration,
}

base_settings!(SequenceConfig);

impl SequenceConfig {
    /// A name is 1 to 255 bytes without control characters, and is case-sensitive.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            base: BaseConfig::new(name),
            cache: 1,
            integer_type: None,
            start: None,
            shape: Alteration::new(),
        }
    }

    /// The type that the bounds must fit, `i64` by default.
    #[must_use]
    pub fn integer_type(mut self, integer_type: IntegerType) -> Self {
        self.integer_type = Some(integer_type);
        self
    }

    /// The first value, and where a bare restart goes. It matters only at creation.
    #[must_use]
    pub fn start(mut self, start: i64) -> Self {
        self.start = Some(start);
        self
    }

    /// The step between values, 1 by default. A negative one descends.
    #[must_use]
    pub fn increment(mut self, increment: i64) -> Self {
        self.shape.increment = Some(increment);
        self
    }

    /// The lowest value.
    #[must_use]
    pub fn min(mut self, min: i64) -> Self {
        self.shape.min = Some(min);
        self
    }

    /// The highest value.
    #[must_use]
    pub fn max(mut self, max: i64) -> Self {
        self.shape.max = Some(max);
        self
    }

    /// Whether the last value is followed by min (descending: max). Off by default.
    #[must_use]
    pub fn cycle(mut self, cycle: bool) -> Self {
        self.shape.cycle = Some(cycle);
        self
    }

    /// How many values this handle reserves at a time. The default, 1, keeps values in order
    /// across processes. What is cached when a process ends becomes a gap.
    #[must_use]
    pub fn cache(mut self, cache: u64) -> Self {
        self.cache = cache;
        self
    }

    pub(super) fn check_cache(&self) -> Result<()> {
        match self.cache {
            0 => Err(Error::invalid("cache must be at least 1")),
            _ => Ok(()),
        }
    }

    /// What a new sequence would store.
    pub(crate) fn spec(&self) -> Result<Spec> {
        let integer_type = self.integer_type.unwrap_or_default();
        // First, or a default bound that follows the start would get the blame.
        if let Some(start) = self.start {
            integer_type.check("start", start)?;
        }
        let (lowest, highest) = integer_type.bounds();
        let increment = self.shape.increment.unwrap_or(1);
        let (min, max) = match (increment >= 0, integer_type) {
            (true, _) => (self.start.map_or(1, |start| start.min(1)), highest),
            (false, IntegerType::U8) => (lowest, highest),
            (false, _) => (lowest, self.start.map_or(-1, |start| start.max(-1))),
        };
        let shape = self.shape.applied_to(Shape {
            increment,
            min,
            max,
            cycle: false,
        });
        let start = self
            .start
            .unwrap_or(if increment >= 0 { shape.min } else { shape.max });
        let spec = Spec {
            integer_type,
            start,
            series: Series::starting_at(start, shape),
            pending: None,
        };
        spec.check().map(|()| spec)
    }

    /// Someone who gives a start beyond an existing sequence's position expects to get no lower value.
    pub(super) fn warn_if_start_is_ignored(&self, stored: &Spec, mark: i64) {
        let next = stored.series.value(mark.saturating_add(1));
        let is_ignored =
            |&start: &i64| start != stored.start && stored.series.shape.is_past(start, next);
        if let Some(start) = self.start.filter(is_ignored) {
            tracing::warn!(
                counter = self.base.name,
                "start {start} is ignored, because the sequence exists and has not got that far; \
                 to skip the values before it, call advance_past"
            );
        }
    }

    pub(super) fn check_against(&self, stored: &Spec) -> Result<()> {
        let given = self.shape;
        let shape = stored.pending.unwrap_or(stored.series.shape);
        same_setting("integer type", self.integer_type, stored.integer_type)?;
        same_setting("increment", given.increment, shape.increment)?;
        same_setting("min", given.min, shape.min)?;
        same_setting("max", given.max, shape.max)?;
        same_setting("cycle", given.cycle, shape.cycle)
    }
}
