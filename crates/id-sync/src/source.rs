//! A store together with the thread that drives it.

use std::fmt;
use std::sync::Arc;

use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, HiSource, Result};

use crate::blocking_store::{BlockingHiSource, Offloaded};
use crate::runtime::{Runtime, Task};

pub(crate) type Source = Arc<dyn HiSource>;

/// Any store, and one thread that drives it for blocking callers.
///
/// Clones, and the generators opened on them, share the thread. It ends when the last is dropped.
/// Async generators can use a `Store` too, from any runtime.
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

    /// As `run`, for an async caller.
    fn spawn<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        call: impl FnOnce(Source) -> F,
    ) -> Task<T> {
        self.runtime.spawn(call(Arc::clone(&self.source)))
    }
}

#[async_trait]
impl HiSource for Store {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.spawn(|source| async move { source.get(request).await })
            .await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.spawn(|source| async move { source.swap(request).await })
            .await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.spawn(|source| async move { source.list(request).await })
            .await
    }

    fn durability(&self) -> Durability {
        self.source.durability()
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.spawn(|source| async move { source.reserve(request).await })
            .await
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.spawn(|source| async move { source.audit().await })
            .await
    }

    async fn check_creation(&self) -> Result<()> {
        self.spawn(|source| async move { source.check_creation().await })
            .await
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.source).finish()
    }
}
