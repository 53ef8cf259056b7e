//! Successive IDs, which take no memory each.

use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::ops::Range;

use crate::model::Series;

/// Successive IDs of the type `I` that belong to the caller, from `next_range`.
///
/// A HiLo's are consecutive. If a sequence wrapped, the last value can come before the first, and
/// values can repeat.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// # let orders = id_core::HiLo::create(id_core::MemoryStore::new(), "orders").await?;
/// let ids = orders.next_range(3).await?;
/// assert_eq!(Vec::from_iter(ids), [1, 2, 3]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRange<I = i64> {
    /// What the positions stand for. `None` if they are the IDs themselves.
    series: Option<Series>,
    /// The position before the first.
    after: i64,
    len: usize,
    id: PhantomData<fn() -> I>,
}

impl IdRange {
    pub(crate) fn new(series: Option<Series>, after: i64, len: usize) -> Self {
        Self {
            series,
            after,
            len,
            id: PhantomData,
        }
    }

    /// The same range, with IDs of the type [`Id<T>`](id_types::Id).
    #[cfg(feature = "typed")]
    pub fn typed<T>(self) -> IdRange<id_types::Id<T>> {
        IdRange {
            series: self.series,
            after: self.after,
            len: self.len,
            id: PhantomData,
        }
    }
}

impl<I: From<i64> + Copy> IdRange<I> {
    /// How many IDs there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The ID at `index`, counting from 0.
    #[inline]
    pub fn get(&self, index: usize) -> Option<I> {
        let position = (index < self.len).then(|| self.after + 1 + index as i64)?;
        let value = |series: Series| series.value(position);
        Some(self.series.map_or(position, value).into())
    }

    /// The first ID, unless the range is empty.
    pub fn first(&self) -> Option<I> {
        self.get(0)
    }

    /// The last ID, unless the range is empty.
    pub fn last(&self) -> Option<I> {
        self.get(self.len.checked_sub(1)?)
    }

    /// How often a sequence wrapped between the first value and the last.
    pub fn cycle_count(&self) -> u64 {
        let cycles = |series: Series| series.cycles(self.after + 1, self.after + self.len as i64);
        self.series.map_or(0, cycles)
    }

    /// Iterates over it, from the first ID to the last.
    pub fn iter(&self) -> IdRangeIter<I> {
        IdRangeIter {
            range: *self,
            indexes: 0..self.len,
        }
    }
}

impl<I: From<i64> + Copy> IntoIterator for IdRange<I> {
    type Item = I;
    type IntoIter = IdRangeIter<I>;

    fn into_iter(self) -> IdRangeIter<I> {
        self.iter()
    }
}

/// The iterator of [`IdRange`].
#[derive(Clone, Debug)]
pub struct IdRangeIter<I = i64> {
    range: IdRange<I>,
    indexes: Range<usize>,
}

impl<I: From<i64> + Copy> Iterator for IdRangeIter<I> {
    type Item = I;

    #[inline]
    fn next(&mut self) -> Option<I> {
        self.range.get(self.indexes.next()?)
    }

    fn nth(&mut self, n: usize) -> Option<I> {
        self.range.get(self.indexes.nth(n)?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indexes.size_hint()
    }
}

impl<I: From<i64> + Copy> DoubleEndedIterator for IdRangeIter<I> {
    fn next_back(&mut self) -> Option<I> {
        self.range.get(self.indexes.next_back()?)
    }
}

impl<I: From<i64> + Copy> ExactSizeIterator for IdRangeIter<I> {}

impl<I: From<i64> + Copy> FusedIterator for IdRangeIter<I> {}
