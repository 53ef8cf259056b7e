//! One trait over all the blocking generators, and the methods that they share.

use std::fmt;

use id_core::{Result, Stats};

use crate::Blocking;

/// A blocking [`id_core::IdGenerator`]: what every generator can do.
///
/// ```
/// use id_sync::{HiLo, IdGenerator, MemoryStore, Sequence, Store};
///
/// let store = Store::new(MemoryStore::new())?;
/// let generators: [Box<dyn IdGenerator>; 2] = [
///     Box::new(HiLo::create(store.clone(), "orders")?),
///     Box::new(Sequence::create(store, "tickets")?),
/// ];
/// for generator in &generators {
///     generator.ready()?;
///     assert_eq!(generator.next_ids(2)?, [1, 2]);
/// }
/// # Ok::<_, id_sync::Error>(())
/// ```
pub trait IdGenerator: Send + Sync {
    /// Draws one ID.
    ///
    /// # Errors
    /// The generator's own.
    fn next_id(&self) -> Result<i64>;

    /// Draws `count` IDs, all or nothing.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, or the generator's own.
    fn next_ids(&self, count: usize) -> Result<Vec<i64>>;

    /// Draws one ID if that needs no waiting. The default never does.
    fn try_next_id(&self) -> Option<i64> {
        None
    }

    /// Returns once a draw can be served, without using up an ID.
    ///
    /// # Errors
    /// The error that a draw would get.
    fn ready(&self) -> Result<()>;

    /// The counter's name.
    fn name(&self) -> &str;

    /// What this handle and its clones have done so far.
    fn stats(&self) -> Stats;
}

impl fmt::Debug for dyn IdGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("IdGenerator").field(&self.name()).finish()
    }
}

impl<G: id_core::IdGenerator + Clone + 'static> IdGenerator for Blocking<G> {
    #[inline]
    fn next_id(&self) -> Result<i64> {
        match self.inner.try_next_id() {
            Some(drawn) => Ok(drawn),
            // With this `?`, the compiler checks for an error only after a wait.
            None => Ok(self.runtime.wait(self.inner.next_id_unboxed())?),
        }
    }

    fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        self.runtime.wait(self.inner.next_ids(count))
    }

    #[inline]
    fn try_next_id(&self) -> Option<i64> {
        self.inner.try_next_id()
    }

    fn ready(&self) -> Result<()> {
        self.run(|it| async move { it.ready().await })
    }

    fn name(&self) -> &str {
        self.inner.name()
    }

    fn stats(&self) -> Stats {
        self.inner.stats()
    }
}

impl<G: id_core::IdGenerator + Clone + 'static> Blocking<G> {
    id_core::operations!(blocking, i64, next_id, self.as_generator());

    /// The same generator, with IDs of the type [`Id<T>`](id_types::Id).
    #[cfg(feature = "typed")]
    pub fn typed<T>(self) -> crate::Typed<T, Self> {
        crate::Typed::new(self)
    }

    /// Hides the methods above, so that those of the trait are called.
    #[inline(always)]
    fn as_generator(&self) -> &impl IdGenerator {
        self
    }
}
