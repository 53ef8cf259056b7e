//! Consecutive IDs.

use super::iterate::iterate_by_index;

/// Consecutive IDs that belong to the caller, from [`HiLo::next_range`](crate::HiLo::next_range).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// # let orders = id_core::HiLo::create(id_core::MemoryStore::new(), "orders").await?;
/// let ids = orders.next_range(3).await?;
/// assert_eq!(Vec::from_iter(ids.iter()), [1, 2, 3]);
/// assert!(ids.contains(3) && !ids.contains(4) && !ids.contains(0));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IdRange {
    /// The ID before the first.
    after: i64,
    len: usize,
}

impl IdRange {
    pub(crate) fn new(after: i64, len: usize) -> Self {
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

    /// Whether `id` is one of them.
    pub fn contains(&self, id: i64) -> bool {
        id > self.after && id.abs_diff(self.after) <= self.len as u64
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

iterate_by_index!(IdRange, IdRangeIter);
