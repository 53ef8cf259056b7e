//! A sequence's value as a function of its definition and a position. Pure.
//!
//! Position 1 is the first value drawn under a definition, so the store's mark is the position of
//! the last value reserved. Every input is an `i64` and every step an `i128`, where no sum or
//! product of two of them can overflow.

use super::{Room, Run};
use crate::{Error, Result};

/// The settings that decide which value follows which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub increment: i64,
    pub min: i64,
    pub max: i64,
    pub cycle: bool,
}

impl Shape {
    pub fn check_within(&self, what: &str, value: i64) -> Result<()> {
        let Self { min, max, .. } = *self;
        match value {
            _ if value < min => Err(Error::invalid(format!("{what} {value} is below min {min}"))),
            _ if value > max => Err(Error::invalid(format!("{what} {value} is above max {max}"))),
            _ => Ok(()),
        }
    }

    pub fn contains(&self, value: i64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    /// Where a lap begins, and where it ends.
    pub fn ends(&self) -> (i64, i64) {
        if self.increment > 0 {
            (self.min, self.max)
        } else {
            (self.max, self.min)
        }
    }

    /// Whether `value` comes after `other`.
    pub fn is_past(&self, value: i64, other: i64) -> bool {
        if self.increment > 0 {
            value > other
        } else {
            value < other
        }
    }

    /// How many values there are from `first` up to and including `last`.
    fn count(&self, first: i64, last: i64) -> i128 {
        if self.is_past(first, last) {
            0
        } else {
            (i128::from(last) - i128::from(first)) / i128::from(self.increment) + 1
        }
    }
}

/// The values of one revision of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Series {
    pub shape: Shape,
    pub origin: i64,
    /// Whether the origin is the value at position 0, already drawn, and not at position 1.
    pub spent: bool,
}

/// Where a position falls.
struct Place {
    value: i64,
    lap: i128,
    /// How many values the lap has left, this one included.
    left: i128,
}

impl Series {
    pub fn starting_at(origin: i64, shape: Shape) -> Self {
        Self {
            shape,
            origin,
            spent: false,
        }
    }

    /// How many values the first lap has, counting the origin wherever it lies.
    fn first_lap(&self) -> i128 {
        self.shape.count(self.origin, self.shape.ends().1).max(1)
    }

    /// Takes the sequence to cycle. Positions above `capacity` must not be handed out.
    fn place(&self, position: i128) -> Place {
        let index = position - i128::from(!self.spent);
        let (begin, end) = self.shape.ends();
        let first_lap = self.first_lap();
        let lap_len = self.shape.count(begin, end);
        let (base, offset, len, lap) = match index - first_lap {
            ..0 => (self.origin, index, first_lap, 0),
            later => (begin, later % lap_len, lap_len, 1 + later / lap_len),
        };
        Place {
            value: (i128::from(base) + offset * i128::from(self.shape.increment)) as i64,
            lap,
            left: len - offset,
        }
    }

    /// The last position. A mark cannot count further than `i64::MAX`, even with cycle.
    pub fn capacity(&self) -> i64 {
        if self.shape.cycle {
            i64::MAX
        } else {
            i64::try_from(self.first_lap() - i128::from(self.spent)).unwrap_or(i64::MAX)
        }
    }

    pub fn value(&self, position: i64) -> i64 {
        self.place(position.into()).value
    }

    /// The values from `position` to the end of its lap.
    pub fn run(&self, position: i64) -> Run {
        let place = self.place(position.into());
        Run {
            first: place.value,
            step: self.shape.increment,
            len: u64::try_from(place.left).unwrap_or(u64::MAX),
        }
    }

    /// How often the sequence wraps between two positions.
    pub fn cycles(&self, first: i64, last: i64) -> u64 {
        (self.place(last.into()).lap - self.place(first.into()).lap) as u64
    }

    /// The last value reserved at `mark`, if any is.
    pub fn last(&self, mark: i64) -> Option<i64> {
        (mark > 0 || self.spent).then(|| self.value(mark.min(self.capacity())))
    }

    /// The span begins at `start`, since the values before it are never drawn, unless it cycles.
    pub fn room(&self, start: i64, mark: i64) -> Room {
        let capacity = self.capacity();
        let left = capacity.abs_diff(mark.min(capacity));
        let (begin, end) = self.shape.ends();
        let count_from = |first| self.shape.count(first, end).min(i64::MAX.into()) as u64;
        let span = if self.shape.cycle {
            count_from(begin)
        } else {
            // A restart can go below the start.
            count_from(start).max(left)
        };
        Room { left, span }
    }

    /// The series that goes on from `mark` in a new shape.
    ///
    /// This cannot fail, because whoever finds a pending alteration must be able to finish it, and
    /// draws may have left the new bounds between the alteration's check and its start.
    pub fn reshaped(&self, mark: i64, shape: Shape) -> Self {
        let (begin, end) = shape.ends();
        let last = self.last(mark);
        match last.unwrap_or(self.origin) {
            origin if shape.is_past(begin, origin) => Self::starting_at(begin, shape),
            origin => Self {
                shape,
                origin,
                spent: last.is_some() || shape.is_past(origin, end),
            },
        }
    }

    /// A series with the same values to come, if `value` lies between the last value reserved at
    /// `mark` and the next. An alteration goes on from the last value, so without this a smaller
    /// increment would lead back to `value` and those before it.
    pub fn rebased_past(&self, mark: i64, value: i64) -> Option<Self> {
        let shape = self.shape;
        let last = self.last(mark).filter(|&last| shape.is_past(value, last))?;
        let next = last.checked_add(shape.increment);
        Some(
            match next.filter(|next| (shape.min..=shape.max).contains(next)) {
                Some(next) => Self::starting_at(next, shape),
                None => Self {
                    shape,
                    origin: value,
                    spent: true,
                },
            },
        )
    }

    /// The position of the last value that is not past `value`, in the lap of the last value
    /// reserved at `mark`. It may be below `mark`.
    pub fn mark_past(&self, mark: i64, value: i64) -> Result<i64> {
        let (begin, end) = self.shape.ends();
        if self.shape.is_past(value, end) {
            self.shape.check_within("the value", value)?;
        }
        let position = i128::from(mark.min(self.capacity())).max(i128::from(!self.spent));
        let here = self.place(position);
        let lap_begin = if here.lap == 0 { self.origin } else { begin };
        let before_lap = position - self.shape.count(lap_begin, here.value);
        let past = (before_lap + self.shape.count(lap_begin, value)).max(0);
        i64::try_from(past).map_err(|_| {
            Error::invalid(format!("{value} is more than 2^63 values away"))
                .with_remedy("restart the sequence there instead")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The textbook rule, one value at a time.
    fn successor(shape: Shape, value: i64) -> Option<i64> {
        let next = value.checked_add(shape.increment);
        let next = next.filter(|next| (shape.min..=shape.max).contains(next));
        next.or(shape.cycle.then(|| shape.ends().0))
    }

    #[test]
    fn every_extreme_definition_agrees_with_stepping_and_never_overflows() {
        let (low, high) = (i64::MIN, i64::MAX);
        let edges = [low, low + 1, -3, -1, 0, 1, 2, 7, high - 1, high];
        let pairs = || edges.into_iter().flat_map(|a| edges.map(|b| (a, b)));
        for ((min, max), (increment, origin)) in pairs().flat_map(|a| pairs().map(move |b| (a, b)))
        {
            if min >= max || increment == 0 || origin < min || origin > max {
                continue;
            }
            for cycle in [false, true] {
                let shape = Shape {
                    increment,
                    min,
                    max,
                    cycle,
                };
                let series = Series::starting_at(origin, shape);
                let stepped = std::iter::successors(Some(origin), |&it| successor(shape, it));
                let computed = (1..=series.capacity()).map(|position| series.value(position));
                assert!(stepped.take(20).eq(computed.take(20)), "{series:?}");

                for mark in [0, 1, 2, high] {
                    let last = series.last(mark);
                    assert!(
                        last.is_none_or(|value| (min..=max).contains(&value)),
                        "{series:?}"
                    );
                    let next = series.reshaped(mark, shape);
                    let expected = last.map_or(Some(origin), |value| successor(shape, value));
                    assert_eq!((next.capacity() > 0).then(|| next.value(1)), expected);
                    for value in edges {
                        let Ok(past) = series.mark_past(mark, value) else {
                            continue;
                        };
                        let past = past.max(mark);
                        if !cycle && past < series.capacity() {
                            assert!(shape.is_past(series.value(past + 1), value), "{series:?}");
                        }
                        if past > mark {
                            assert!(!shape.is_past(series.value(past), value), "{series:?}");
                        }
                    }
                }
            }
        }
    }
}
