//! Successive values of a sequence.

use super::iterate::iterate_by_index;
use crate::model::Series;

/// Successive values that belong to the caller, from
/// [`Sequence::next_range`](crate::Sequence::next_range).
///
/// If the sequence wrapped, the last value can come before the first, and values can repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequenceRange {
    /// `None` if the range is empty.
    series: Option<Series>,
    /// The position before the first.
    after: i64,
    len: usize,
}

impl SequenceRange {
    pub(crate) fn new(series: Option<Series>, after: i64, len: usize) -> Self {
        Self { series, after, len }
    }

    /// How many values there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The value at `index`, counting from 0.
    pub fn get(&self, index: usize) -> Option<i64> {
        let series = self.series.filter(|_| index < self.len)?;
        Some(series.value(self.after + 1 + index as i64))
    }

    /// The first value, unless the range is empty.
    pub fn first(&self) -> Option<i64> {
        self.get(0)
    }

    /// The last value, unless the range is empty.
    pub fn last(&self) -> Option<i64> {
        self.get(self.len.checked_sub(1)?)
    }

    /// How often the sequence wrapped between the first value and the last.
    pub fn cycle_count(&self) -> u64 {
        let cycles = |series: Series| series.cycles(self.after + 1, self.after + self.len as i64);
        self.series.map_or(0, cycles)
    }
}

iterate_by_index!(SequenceRange, SequenceRangeIter);
