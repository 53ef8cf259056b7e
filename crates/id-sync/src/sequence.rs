//! Blocking sequences.

use id_core::{Alteration, IdRange, Result, SequenceConfig};

use crate::blocking::{Blocking, open_and_create};

/// A blocking [`id_core::Sequence`]: a number generator like SQL's `SEQUENCE`.
///
/// ```
/// use id_sync::{Alteration, MemoryStore, Sequence, Store};
///
/// let tickets = Sequence::create(Store::new(MemoryStore::new())?, "tickets")?;
/// assert_eq!(tickets.next_value()?, 1);
/// tickets.alter(Alteration::new().increment(10))?;
/// assert_eq!(Vec::from_iter(tickets.next_range(2)?), [11, 21]);
/// tickets.restart_with(5)?;
/// assert_eq!(tickets.next_value()?, 5);
/// # Ok::<_, id_sync::Error>(())
/// ```
pub type Sequence = Blocking<id_core::Sequence>;

open_and_create!(Sequence, SequenceConfig);

impl Sequence {
    /// Draws one value. It is `next_id`, under SQL's name.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::next_id`].
    #[inline]
    pub fn next_value(&self) -> Result<i64> {
        self.next_id()
    }

    /// Draws `count` successive values, all or nothing.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::next_range`].
    pub fn next_range(&self, count: usize) -> Result<IdRange> {
        self.runtime.wait(self.inner.next_range(count))
    }

    /// Makes the start the next value, so **values can repeat**.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::restart`].
    pub fn restart(&self) -> Result<()> {
        self.run(|it| async move { it.restart().await })
    }

    /// Makes `value` the next value, so **values can repeat**.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::restart_with`].
    pub fn restart_with(&self, value: i64) -> Result<()> {
        self.run(|it| async move { it.restart_with(value).await })
    }

    /// Changes the increment, bounds, cycle, type or start, going on from the last value reserved.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::alter`].
    pub fn alter(&self, alteration: Alteration) -> Result<()> {
        self.run(|it| async move { it.alter(alteration).await })
    }

    /// Skips every value up to and including `value`.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::advance_past`].
    pub fn advance_past(&self, value: i64) -> Result<()> {
        self.run(|it| async move { it.advance_past(value).await })
    }
}
