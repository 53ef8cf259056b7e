//! One counter for each key, opened on demand.

use std::collections::HashMap;
use std::fmt;
use std::hash::RandomState;
use std::sync::{Arc, Mutex};

use quick_cache::sync::Cache;
use quick_cache::{Lifecycle, OptionsBuilder, UnitWeighter};
use tokio::sync::OnceCell;

use self::sealed::Handle;
use crate::config::Config;
use crate::lock::lock;
use crate::{Error, HiLo, HiLoConfig, HiSource, Result, Sequence, SequenceConfig};

const DEFAULT_CAPACITY: usize = 10_000;
/// The cache sizes its bookkeeping by an estimate, which must not overflow.
const MAX_ESTIMATE: usize = 1 << 20;

type Store = Arc<dyn HiSource>;

/// A [`Sequence`] or a [`HiLo`] for each key, such as a tenant or a year.
///
/// The key `2026/acme` under a config named `order-no` is the counter `order-no/2026/acme`. A
/// number that starts again each year has the year in its key, so nothing is ever reset. Keys are
/// exact: letter case and spaces count. Clones share the open handles.
///
/// ```
/// use id_core::{Keyed, MemoryStore, SequenceConfig};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = SequenceConfig::new("order-no").create_if_missing(true);
/// let numbers = Keyed::new(MemoryStore::new(), config);
/// assert_eq!(numbers.get("2026/acme").await?.next_value().await?, 1);
/// assert_eq!(numbers.get("2026/acme").await?.next_value().await?, 2);
/// assert_eq!(numbers.get("2026/zeta").await?.next_value().await?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Keyed<G: Keyable>(Arc<Shared<G>>);

struct Shared<G: Keyable> {
    store: Store,
    config: G::Config,
    handles: Cache<String, G, UnitWeighter, RandomState, KeepHeldHandles>,
    /// The keys that are being opened. All who ask meanwhile share the outcome, even an error.
    opening: Mutex<HashMap<String, Arc<OnceCell<Result<G>>>>>,
}

/// The generators that a [`Keyed`] can hold: [`Sequence`] and [`HiLo`].
pub trait Keyable: Handle {}

/// The configs that make a [`Keyed`]: [`SequenceConfig`] and [`HiLoConfig`].
pub trait KeyedConfig: Sized {
    /// The generator that this is a config of.
    type Generator: Keyable + Handle<Config = Self>;
}

impl<G: Keyable> Keyed<G> {
    /// Opens nothing yet. Every counter gets `config`'s settings, and its name as a prefix.
    pub fn new<C>(store: impl HiSource + 'static, config: C) -> Self
    where
        C: KeyedConfig<Generator = G>,
        G: Handle<Config = C>,
    {
        Self::with_capacity(Arc::new(store), config, DEFAULT_CAPACITY)
    }

    /// How many handles stay open, 10,000 by default. Set it before the first use.
    ///
    /// Beyond that, handles that nobody holds are closed, and what they had reserved is a gap.
    #[must_use]
    pub fn capacity(self, capacity: usize) -> Self {
        Self::with_capacity(Arc::clone(&self.0.store), self.0.config.clone(), capacity)
    }

    fn with_capacity(store: Store, config: G::Config, capacity: usize) -> Self {
        // One shard, because several would each evict before the whole is full.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(capacity.min(MAX_ESTIMATE))
            .weight_capacity(capacity as u64)
            .build()
            .expect("both capacities are given");
        // The keys come from users, so the hash must withstand chosen ones.
        let hasher = RandomState::new();
        Self(Arc::new(Shared {
            store,
            config,
            handles: Cache::with_options(options, UnitWeighter, hasher, KeepHeldHandles),
            opening: Mutex::default(),
        }))
    }

    /// The handle for `key`. It is opened once, however many callers ask at the same time.
    ///
    /// # Errors
    /// `InvalidInput` if the key is empty or makes an invalid name, and otherwise those of the
    /// generator's `open`. An error is not remembered.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    #[inline]
    pub async fn get(&self, key: &str) -> Result<G> {
        match self.try_get(key) {
            Some(handle) => Ok(handle),
            // Boxed, to keep the caller's future small.
            None => Box::pin(self.open(key)).await,
        }
    }

    /// The handle for `key`, if it is open. This never waits.
    #[inline]
    pub fn try_get(&self, key: &str) -> Option<G> {
        self.0.handles.get(key)
    }

    /// Creates the counter for `key`. On a guarded store, `get` never creates a Sequence, because a
    /// missing one may be a lost one. So call this once, when the tenant or the year is new.
    ///
    /// # Errors
    /// `AlreadyExists`, and otherwise as for [`get`](Self::get).
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, the counter may have been created.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// let numbers = id_core::Keyed::new(store, id_core::SequenceConfig::new("order-no"));
    /// assert!(numbers.get("acme").await.is_err());
    /// numbers.create("acme").await?;
    /// assert_eq!(numbers.get("acme").await?.name(), "order-no/acme");
    /// # Ok(())
    /// # }
    /// ```
    pub async fn create(&self, key: &str) -> Result<G> {
        let handle = G::create_in(Arc::clone(&self.0.store), self.config_for(key)?).await?;
        // In place of any handle on an earlier counter of that name.
        self.0.handles.insert(key.into(), handle.clone());
        Ok(handle)
    }

    /// The prefix of its counters' names, without the `/`.
    pub fn name(&self) -> &str {
        G::name_in(&self.0.config)
    }

    async fn open(&self, key: &str) -> Result<G> {
        let (shared, config) = (&*self.0, self.config_for(key)?);
        let outcome = Arc::clone(lock(&shared.opening).entry(key.into()).or_default());
        let opening = Opening {
            shared,
            key,
            outcome: Some(outcome),
        };
        let open = || async {
            // Another caller may have finished opening it since `get` looked.
            if let Some(handle) = shared.handles.get(key) {
                return Ok(handle);
            }
            let handle = G::open_in(Arc::clone(&shared.store), config).await?;
            shared.handles.insert(key.into(), handle.clone());
            Ok(handle)
        };
        let outcome = opening.outcome.as_ref().expect("taken only in drop");
        outcome.get_or_init(open).await.clone()
    }

    fn config_for(&self, key: &str) -> Result<G::Config> {
        if key.is_empty() {
            return Err(Error::invalid("a key must not be empty").about(self.name()));
        }
        Ok(G::renamed(&self.0.config, format!("{}/{key}", self.name())))
    }
}

/// One caller's part in opening a key.
struct Opening<'a, G: Keyable> {
    shared: &'a Shared<G>,
    key: &'a str,
    outcome: Option<Arc<OnceCell<Result<G>>>>,
}

impl<G: Keyable> Drop for Opening<'_, G> {
    /// Forgets the attempt once it has ended, or once nobody waits for it.
    fn drop(&mut self) {
        let mut opening = lock(&self.shared.opening);
        // Dropped under the lock, so that the last of several callers sees that it is the last.
        let Some(ours) = self.outcome.take() else {
            return;
        };
        let is_listed = opening
            .get(self.key)
            .is_some_and(|it| Arc::ptr_eq(it, &ours));
        if is_listed && (ours.initialized() || Arc::strong_count(&ours) == 2) {
            opening.remove(self.key);
        }
    }
}

/// A second handle on one counter would hand out values out of order with the first.
#[derive(Clone)]
struct KeepHeldHandles;

impl<G: Keyable> Lifecycle<String, G> for KeepHeldHandles {
    type RequestState = ();

    fn is_pinned(&self, _: &String, handle: &G) -> bool {
        handle.is_held_elsewhere()
    }
}

impl<G: Keyable> fmt::Debug for Keyed<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Keyed").field(&self.name()).finish()
    }
}

mod sealed {
    use crate::Result;
    use crate::keyed::Store;

    /// What `Keyed` needs of a generator. Users cannot name it, so it can change.
    pub trait Handle: Clone + Send + Sync + 'static {
        type Config: Clone + Send + Sync;

        fn open_in(store: Store, config: Self::Config)
        -> impl Future<Output = Result<Self>> + Send;
        fn create_in(
            store: Store,
            config: Self::Config,
        ) -> impl Future<Output = Result<Self>> + Send;
        fn name_in(config: &Self::Config) -> &str;
        fn renamed(config: &Self::Config, name: String) -> Self::Config;
        fn is_held_elsewhere(&self) -> bool;
    }
}

macro_rules! keyable {
    ($generator:ident, $config:ident) => {
        impl Keyable for $generator {}

        impl KeyedConfig for $config {
            type Generator = $generator;
        }

        impl Handle for $generator {
            type Config = $config;

            async fn open_in(store: Store, config: $config) -> Result<Self> {
                Self::open(store, config).await
            }

            async fn create_in(store: Store, config: $config) -> Result<Self> {
                Self::create(store, config).await
            }

            fn name_in(config: &$config) -> &str {
                &config.base().name
            }

            fn renamed(config: &$config, name: String) -> $config {
                let mut config = config.clone();
                config.base_mut().name = name;
                config
            }

            fn is_held_elsewhere(&self) -> bool {
                self.has_clones()
            }
        }
    };
}
keyable!(HiLo, HiLoConfig);
keyable!(Sequence, SequenceConfig);
