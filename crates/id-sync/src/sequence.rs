//! Blocking sequences.

use id_core::{Alteration, Result, SequenceConfig, SequenceRange, Stats};

use crate::Store;
use crate::runtime::Runtime;

/// A blocking [`id_core::Sequence`]: a number generator like SQL's `SEQUENCE`.
#[derive(Clone, Debug)]
pub struct Sequence {
    inner: id_core::Sequence,
    runtime: Runtime,
}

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

    /// Draws one value.
    ///
    /// # Errors
    /// As for [`id_core::Sequence::next_value`].
    #[inline]
    pub fn next_value(&self) -> Result<i64> {
        match self.inner.try_next_id() {
            Some(drawn) => Ok(drawn),
            None => self.runtime.wait(self.inner.next_value()),
        }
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

    /// Changes the increment, bounds or cycle, going on from the last value reserved.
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

    /// The counter's name.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }
}
