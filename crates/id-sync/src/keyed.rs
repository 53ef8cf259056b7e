//! A blocking counter for each key.

use id_core::{CounterKey, Keyable, KeyedConfig, Result, Stats};

use crate::{Blocking, Store};

/// A blocking [`id_core::Keyed`]: a [`Sequence`](crate::Sequence) or a [`HiLo`](crate::HiLo) for
/// each key, such as a tenant.
///
/// ```
/// use id_sync::{Keyed, MemoryStore, SequenceConfig, Store};
///
/// let config = SequenceConfig::new("order-no").create_if_missing(true);
/// let numbers = Keyed::new(Store::new(MemoryStore::new())?, config).capacity(100);
/// assert_eq!(numbers.get(7)?.next_value()?, 1);
/// assert_eq!(numbers.get(7)?.next_value()?, 2);
/// assert_eq!(numbers.create((2026, 8))?.name(), "order-no/2026/8");
/// # Ok::<_, id_sync::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Keyed<G: BlockingForm>(Blocking<id_core::Keyed<G::Of>>);

/// Lets a [`Keyed`] be named by its blocking generator. Users cannot name this.
pub trait BlockingForm {
    type Of: Keyable;
}

impl<G: Keyable> BlockingForm for Blocking<G> {
    type Of = G;
}

impl<G: Keyable> Keyed<Blocking<G>> {
    /// Opens nothing yet. Every counter gets `config`'s settings, and its name as a prefix.
    pub fn new(store: Store, config: impl KeyedConfig<Generator = G>) -> Self {
        Self(Blocking {
            inner: id_core::Keyed::new(store.source, config),
            runtime: store.runtime,
        })
    }

    /// How many handles stay open. See [`id_core::Keyed::capacity`].
    #[must_use]
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.0.inner = self.0.inner.capacity(capacity);
        self
    }

    /// The handle for `key`. It is opened once, however many threads ask at the same time.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::get`].
    pub fn get(&self, key: impl CounterKey) -> Result<Blocking<G>> {
        let key = key.key_text();
        if let Some(handle) = self.try_get(&key) {
            return Ok(handle);
        }
        let key = key.into_owned();
        let handle = self.0.run(|it| async move { it.get(&key).await })?;
        Ok(self.0.beside(handle))
    }

    /// The handle for `key`, if it is open. This never waits.
    pub fn try_get(&self, key: impl CounterKey) -> Option<Blocking<G>> {
        Some(self.0.beside(self.0.inner.try_get(key)?))
    }

    /// Creates the counter for `key`, as a Sequence on a guarded store needs.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::create`].
    pub fn create(&self, key: impl CounterKey) -> Result<Blocking<G>> {
        let key = key.key_text().into_owned();
        let handle = self.0.run(|it| async move { it.create(&key).await })?;
        Ok(self.0.beside(handle))
    }

    /// Forgets the handle for `key`, as [`id_core::Keyed::remove`] does.
    pub fn remove(&self, key: impl CounterKey) -> bool {
        self.0.inner.remove(key)
    }

    /// Returns if a new key could be drawn from. It creates no counter.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::ready`].
    pub fn ready(&self) -> Result<()> {
        self.0.run(|it| async move { it.ready().await })
    }

    /// The sums over every key so far. See [`id_core::Keyed::stats`].
    pub fn stats(&self) -> Stats {
        self.0.inner.stats()
    }

    /// The prefix of its counters' names, without the `/`.
    pub fn name(&self) -> &str {
        self.0.inner.name()
    }
}
