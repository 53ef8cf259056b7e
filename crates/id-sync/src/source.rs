//! A store together with the thread that drives it.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use id_core::internal::Wrapper;
use id_core::{HiSource, Result};

use crate::blocking_store::{BlockingHiSource, Offloaded};
use crate::runtime::Runtime;

pub(crate) type Source = Arc<dyn HiSource>;

/// Any store, and one thread that drives it for blocking callers.
///
/// Clones, and the generators opened on them, share the thread. It ends when the last is dropped.
/// Async generators can use a `Store` too, from any runtime. Only an async `ExternalIds` does its I/O
/// on its caller's.
///
/// ```
/// use id_sync::{Durability, HiSource, MemoryStore, Store};
///
/// let store = Store::connect(async { Ok(MemoryStore::new()) })?;
/// assert_eq!(store.durability(), Durability::Trusted);
/// # Ok::<_, id_sync::Error>(())
/// ```
#[derive(Clone)]
pub struct Store {
    pub(crate) source: Source,
    pub(crate) runtime: Runtime,
}

impl Store {
    /// Runs a store's constructor, such as `id_store_any::connect(url)`, on the new thread.
    ///
    /// # Errors
    /// The constructor's, or `Unavailable` if no thread can be started.
    pub fn connect<S: HiSource + 'static>(
        constructor: impl Future<Output = Result<S>> + Send + 'static,
    ) -> Result<Self> {
        let runtime = Runtime::start()?;
        let source = Arc::new(runtime.run(constructor)?);
        Ok(Self { source, runtime })
    }

    /// Takes a store that exists already.
    ///
    /// # Errors
    /// `Unavailable` if no thread can be started.
    pub fn new(store: impl HiSource + 'static) -> Result<Self> {
        Self::connect(async { Ok(store) })
    }

    /// Takes a store whose driver blocks. Its calls run on a pool of further threads.
    ///
    /// # Errors
    /// `Unavailable` if no thread can be started.
    pub fn from_blocking(store: impl BlockingHiSource + 'static) -> Result<Self> {
        Self::new(Offloaded::new(store))
    }

    /// Runs an async call that takes the store.
    pub(crate) fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        call: impl FnOnce(Source) -> F,
    ) -> Result<T> {
        self.runtime.run(call(Arc::clone(&self.source)))
    }
}

impl Wrapper for Store {
    type Inner = dyn HiSource;

    fn inner(&self) -> &Self::Inner {
        &*self.source
    }

    /// On the store's own thread, whose runtime its connections belong to.
    fn forward<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self::Inner) -> BoxFuture<'_, Result<T>> + Send + 'static,
    ) -> BoxFuture<'_, Result<T>> {
        let source = Arc::clone(&self.source);
        let call = async move { call(&*source).await };
        Box::pin(async { self.runtime.spawn(call).await })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.source).finish()
    }
}
