//! Blocking sequences.

use id_core::{Alteration, Result, SequenceConfig, SequenceRange};

use crate::Store;
use crate::generator::generator;
use crate::runtime::Runtime;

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
#[derive(Clone, Debug)]
pub struct Sequence {
    pub(crate) inner: id_core::Sequence,
    pub(crate) runtime: Runtime,
}

generator!(Sequence::next_value);

impl Sequence {
    /// Opens a sequence.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::open`].
    pub fn open(store: Store, config: impl Into<SequenceConfig>) -> Result<Self> {
        let inner = store.run(|source| id_core::Sequence::open(source, config.into()))?;
        let runtime = store.runtime;
        Ok(Self { inner, runtime })
    }

    /// Creates a sequence and opens it.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::create`].
    pub fn create(store: Store, config: impl Into<SequenceConfig>) -> Result<Self> {
        let inner = store.run(|source| id_core::Sequence::create(source, config.into()))?;
        let runtime = store.runtime;
        Ok(Self { inner, runtime })
    }

    /// Draws `count` successive values, all or nothing.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::next_range`].
    pub fn next_range(&self, count: usize) -> Result<SequenceRange> {
        self.runtime.wait(self.inner.next_range(count))
    }

    /// Makes the start the next value, so **values can repeat**.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::restart`].
    pub fn restart(&self) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime.run(async move { inner.restart().await })
    }

    /// Makes `value` the next value, so **values can repeat**.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::restart_with`].
    pub fn restart_with(&self, value: i64) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime
            .run(async move { inner.restart_with(value).await })
    }

    /// Changes the increment, bounds, cycle, type or start, going on from the last value reserved.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::alter`].
    pub fn alter(&self, alteration: Alteration) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime
            .run(async move { inner.alter(alteration).await })
    }

    /// Skips every value up to and including `value`.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::advance_past`].
    pub fn advance_past(&self, value: i64) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime
            .run(async move { inner.advance_past(value).await })
    }
}
