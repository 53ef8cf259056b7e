//! A blocking counter for each key.

use id_core::{HiLoConfig, Result, SequenceConfig, Stats};

use self::sealed::{Config, Handle};
use crate::runtime::Runtime;
use crate::{HiLo, Sequence, Store};

/// A blocking [`id_core::Keyed`]: a [`Sequence`] or a [`HiLo`] for each key, such as a tenant.
///
/// ```
/// use id_sync::{Keyed, MemoryStore, SequenceConfig, Store};
///
/// let config = SequenceConfig::new("order-no").create_if_missing(true);
/// let numbers = Keyed::new(Store::new(MemoryStore::new())?, config).capacity(100);
/// assert_eq!(numbers.get("acme")?.next_value()?, 1);
/// assert_eq!(numbers.get("acme")?.next_value()?, 2);
/// assert_eq!(numbers.create("zeta")?.name(), "order-no/zeta");
/// # Ok::<_, id_sync::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Keyed<G: Keyable> {
    inner: id_core::Keyed<G::Inner>,
    runtime: Runtime,
}

/// The generators that a [`Keyed`] can hold: [`Sequence`] and [`HiLo`].
pub trait Keyable: Handle {}

/// The configs that make a [`Keyed`]: [`SequenceConfig`] and [`HiLoConfig`].
pub trait KeyedConfig<G: Keyable>: Config<G> {}

impl<G: Keyable> Keyed<G> {
    /// Opens nothing yet. Every counter gets `config`'s settings, and its name as a prefix.
    pub fn new(store: Store, config: impl KeyedConfig<G>) -> Self {
        Self {
            inner: config.keyed(&store),
            runtime: store.runtime,
        }
    }

    /// How many handles stay open. See [`id_core::Keyed::capacity`].
    #[must_use]
    pub fn capacity(mut self, capacity: usize) -> Self {
        self.inner = self.inner.capacity(capacity);
        self
    }

    /// The handle for `key`. It is opened once, however many threads ask at the same time.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::get`].
    pub fn get(&self, key: &str) -> Result<G> {
        if let Some(handle) = self.try_get(key) {
            return Ok(handle);
        }
        let inner = self.inner.clone();
        let key = key.to_owned();
        let handle = self.runtime.run(async move { inner.get(&key).await })?;
        Ok(G::wrap(handle, self))
    }

    /// The handle for `key`, if it is open. This never waits.
    pub fn try_get(&self, key: &str) -> Option<G> {
        Some(G::wrap(self.inner.try_get(key)?, self))
    }

    /// Creates the counter for `key`, as a Sequence on a guarded store needs.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::create`].
    pub fn create(&self, key: &str) -> Result<G> {
        let inner = self.inner.clone();
        let key = key.to_owned();
        let handle = self.runtime.run(async move { inner.create(&key).await })?;
        Ok(G::wrap(handle, self))
    }

    /// Forgets the handle for `key`, as [`id_core::Keyed::remove`] does.
    pub fn remove(&self, key: &str) -> bool {
        self.inner.remove(key)
    }

    /// Returns if a new key could be drawn from. It creates no counter.
    ///
    /// # Errors
    /// As for [`id_core::Keyed::ready`].
    pub fn ready(&self) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime.run(async move { inner.ready().await })
    }

    /// The sums over every key so far. See [`id_core::Keyed::stats`].
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }

    /// The prefix of its counters' names, without the `/`.
    pub fn name(&self) -> &str {
        self.inner.name()
    }
}

/// Users cannot name these, so they can change.
mod sealed {
    use super::{Keyable, Keyed, Store};

    pub trait Handle: Sized {
        type Inner: id_core::Keyable;

        fn wrap<G: Keyable>(inner: Self::Inner, owner: &Keyed<G>) -> Self;
    }

    pub trait Config<G: Handle> {
        fn keyed(self, store: &Store) -> id_core::Keyed<G::Inner>;
    }
}

macro_rules! keyable {
    ($generator:ident, $config:ident) => {
        impl Keyable for $generator {}

        impl KeyedConfig<$generator> for $config {}

        impl Handle for $generator {
            type Inner = id_core::$generator;

            fn wrap<G: Keyable>(inner: Self::Inner, owner: &Keyed<G>) -> Self {
                let runtime = owner.runtime.clone();
                Self { inner, runtime }
            }
        }

        impl Config<$generator> for $config {
            fn keyed(self, store: &Store) -> id_core::Keyed<id_core::$generator> {
                id_core::Keyed::new(store.source.clone(), self)
            }
        }
    };
}
keyable!(HiLo, HiLoConfig);
keyable!(Sequence, SequenceConfig);
