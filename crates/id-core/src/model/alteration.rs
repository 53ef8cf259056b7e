//! A change of settings, and the swaps that make it.

use super::{Formula, IntegerType, Series, Shape, Spec};
use crate::{Error, ErrorKind, Result};

/// A change for [`Sequence::alter`](crate::Sequence::alter) or [`admin::alter`](crate::admin::alter).
/// What is not set stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Alteration {
    pub(crate) increment: Option<i64>,
    pub(crate) min: Option<i64>,
    pub(crate) max: Option<i64>,
    pub(crate) cycle: Option<bool>,
    integer_type: Option<IntegerType>,
    start: Option<i64>,
}

/// The settings that the next swap should store.
pub(crate) struct AlterationStep {
    pub spec: Spec,
    pub is_last: bool,
}

impl Alteration {
    /// A change of nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The next value is the last one reserved plus this.
    #[must_use]
    pub fn increment(mut self, increment: i64) -> Self {
        self.increment = Some(increment);
        self
    }

    /// The new lowest value.
    #[must_use]
    pub fn min(mut self, min: i64) -> Self {
        self.min = Some(min);
        self
    }

    /// The new highest value.
    #[must_use]
    pub fn max(mut self, max: i64) -> Self {
        self.max = Some(max);
        self
    }

    /// Whether to cycle from now on.
    #[must_use]
    pub fn cycle(mut self, cycle: bool) -> Self {
        self.cycle = Some(cycle);
        self
    }

    /// The new type. As in PostgreSQL, a bound that was at the old type's limit moves to the new
    /// type's, unless it is set too. The min of a `u8` stays 0.
    #[must_use]
    pub fn integer_type(mut self, integer_type: IntegerType) -> Self {
        self.integer_type = Some(integer_type);
        self
    }

    /// Where a bare restart goes from now on. It does not change the next value.
    #[must_use]
    pub fn start(mut self, start: i64) -> Self {
        self.start = Some(start);
        self
    }

    pub(crate) fn applied_to(&self, shape: Shape) -> Shape {
        Shape {
            increment: self.increment.unwrap_or(shape.increment),
            min: self.min.unwrap_or(shape.min),
            max: self.max.unwrap_or(shape.max),
            cycle: self.cycle.unwrap_or(shape.cycle),
        }
    }

    /// The type and the shape once this change is made.
    fn target(&self, old_type: IntegerType, mut shape: Shape) -> (IntegerType, Shape) {
        let new_type = self.integer_type.unwrap_or(old_type);
        let ((old_min, old_max), (new_min, new_max)) = (old_type.bounds(), new_type.bounds());
        if shape.min == old_min && old_type != IntegerType::U8 {
            shape.min = new_min;
        }
        if shape.max == old_max {
            shape.max = new_max;
        }
        (new_type, self.applied_to(shape))
    }

    /// What to store next for a sequence that has nothing pending. `None` if nothing is left to do.
    ///
    /// While a new shape is pending, the stored type and start must suit both shapes. If the new
    /// ones do not, they follow in a second swap.
    pub(crate) fn next_step(&self, spec: Spec, mark: i64) -> Result<Option<AlterationStep>> {
        debug_assert!(spec.pending.is_none());
        let old_shape = spec.series.shape;
        let (integer_type, shape) = self.target(spec.integer_type, old_shape);
        let start = self.start.unwrap_or(spec.start);
        let wanted = Spec {
            integer_type,
            start,
            ..spec
        };
        if shape == old_shape {
            wanted.check()?;
            let step = AlterationStep {
                spec: wanted,
                is_last: true,
            };
            return Ok((wanted != spec).then_some(step));
        }
        let series = Series::starting_at(start, shape);
        Spec { series, ..wanted }.check()?;
        let current = spec.series.last(mark).unwrap_or(spec.series.origin);
        shape.check_within("the current value", current)?;

        let suits_both = |&value: &i64| shape.contains(value) && old_shape.contains(value);
        let starts = [start, spec.start, current, old_shape.min, old_shape.max];
        let first = Spec {
            integer_type: integer_type.or_wider(spec.integer_type),
            start: starts.into_iter().find(suits_both).unwrap_or(start),
            pending: Some(shape),
            ..spec
        };
        first.check()?;
        Ok(Some(AlterationStep {
            spec: first,
            is_last: (first.integer_type, first.start) == (integer_type, start),
        }))
    }

    /// The settings to store for a sequence that is in doubt. Its mark may be too low, so it can
    /// only be given more room. The recovery finishes the change.
    pub(crate) fn widened_in_doubt(&self, spec: Spec) -> Result<Spec> {
        let old = spec.pending.unwrap_or(spec.series.shape);
        let (integer_type, shape) = self.target(spec.integer_type, old);
        let only_widens = (shape.increment, shape.cycle) == (old.increment, old.cycle)
            && shape.contains(old.min)
            && shape.contains(old.max)
            && integer_type.or_wider(spec.integer_type) == integer_type
            && self.start.is_none_or(|start| start == spec.start);
        if !only_widens {
            let problem = "it is in doubt, so its bounds and its type can only be widened";
            return Err(Error::new(ErrorKind::InDoubt, problem).with_remedy("recover it first"));
        }
        let widened = Spec {
            integer_type,
            pending: Some(shape).filter(|&it| it != spec.series.shape),
            ..spec
        };
        widened.check().map(|()| widened)
    }

    pub(crate) fn widened_hilo(&self, formula: Formula) -> Result<Formula> {
        if *self
            != (Self {
                max: self.max,
                ..Self::new()
            })
        {
            let problem = "it is a hilo, not a sequence, so only its max can be changed";
            return Err(Error::new(ErrorKind::Mismatch, problem));
        }
        match self.max.unwrap_or(formula.max) {
            max if max < formula.max => Err(Error::invalid(format!(
                "its max is {}, and can only be raised, because handles may hold IDs up to it",
                formula.max
            ))),
            max => Ok(Formula { max, ..formula }),
        }
    }
}
