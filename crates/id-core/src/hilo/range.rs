//! Consecutive IDs.

/// Consecutive IDs that belong to the caller, from [`HiLo::next_range`](crate::HiLo::next_range).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IdRange {
    /// The ID before the first.
    after: i64,
    len: usize,
}

impl IdRange {
    pub(super) fn new(after: i64, len: usize) -> Self {
        Self { after, len }
    }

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
    pub fn get(&self, index: usize) -> Option<i64> {
        (index < self.len).then(|| self.after + 1 + index as i64)
    }

    /// The lowest ID, unless the range is empty.
    pub fn first(&self) -> Option<i64> {
        self.get(0)
    }

    /// The highest ID, unless the range is empty.
    pub fn last(&self) -> Option<i64> {
        self.get(self.len.checked_sub(1)?)
    }
}

/// Makes a `Copy` range with `len` and `get` iterable, by index.
macro_rules! iterate_by_index {
    ($range:ident, $iter:ident) => {
        #[doc = concat!("The iterator of [`", stringify!($range), "`].")]
        #[derive(Clone, Debug)]
        pub struct $iter {
            range: $range,
            indexes: std::ops::Range<usize>,
        }

        impl IntoIterator for $range {
            type Item = i64;
            type IntoIter = $iter;

            fn into_iter(self) -> $iter {
                $iter {
                    range: self,
                    indexes: 0..self.len(),
                }
            }
        }

        impl Iterator for $iter {
            type Item = i64;

            #[inline]
            fn next(&mut self) -> Option<i64> {
                self.range.get(self.indexes.next()?)
            }

            fn nth(&mut self, n: usize) -> Option<i64> {
                self.range.get(self.indexes.nth(n)?)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.indexes.size_hint()
            }
        }

        impl DoubleEndedIterator for $iter {
            fn next_back(&mut self) -> Option<i64> {
                self.range.get(self.indexes.next_back()?)
            }
        }

        impl ExactSizeIterator for $iter {}

        impl std::iter::FusedIterator for $iter {}
    };
}
pub(crate) use iterate_by_index;

iterate_by_index!(IdRange, IdRangeIter);
