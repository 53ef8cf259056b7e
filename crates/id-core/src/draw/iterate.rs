//! The iterator that both kinds of range have.

/// Makes a `Copy` range with `len` and `get` iterable, by index.
macro_rules! iterate_by_index {
    ($range:ident, $iter:ident) => {
        #[doc = concat!("The iterator of [`", stringify!($range), "`].")]
        #[derive(Clone, Debug)]
        pub struct $iter {
            range: $range,
            indexes: std::ops::Range<usize>,
        }

        impl $range {
            /// Iterates over it, from the first value to the last.
            pub fn iter(&self) -> $iter {
                (*self).into_iter()
            }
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
