//! Stores whose drivers block.

use std::sync::Arc;

use futures_util::FutureExt;
use id_core::store::{
    Finding, GROUP_SEPARATOR, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, Error, ErrorKind, HiSource, Result};

use crate::runtime::Task;

/// [`HiSource`] for a driver that blocks, under the same contract. Give one to
/// [`Store::from_blocking`](crate::Store::from_blocking).
///
/// Calls come from several threads at once. One that never returns keeps its thread, so give the
/// driver a timeout.
pub trait BlockingHiSource: Send + Sync {
    /// See [`HiSource::get`].
    ///
    /// # Errors
    /// The store's own.
    fn get(&self, request: Get) -> Result<Reply<Option<Record>>>;

    /// See [`HiSource::swap`].
    ///
    /// # Errors
    /// The store's own.
    fn swap(&self, request: Swap) -> Result<Reply<bool>>;

    /// See [`HiSource::list`].
    ///
    /// # Errors
    /// The store's own.
    fn list(&self, request: List) -> Result<Page>;

    /// See [`HiSource::durability`].
    fn durability(&self) -> Durability;

    /// See [`HiSource::reserve`], whose default this has too.
    ///
    /// # Errors
    /// The store's own.
    fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let reply = Inline(self).reserve(request).now_or_never();
        reply.unwrap_or_else(|| Err(Error::new(ErrorKind::Unavailable, "the store had to wait")))
    }

    /// See [`HiSource::audit`].
    ///
    /// # Errors
    /// The store's own.
    fn audit(&self) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// See [`HiSource::check_creation`].
    ///
    /// # Errors
    /// The store's own.
    fn check_creation(&self) -> Result<()> {
        self.get(Get::new(GROUP_SEPARATOR)).map(drop)
    }
}

/// Blocks inside its futures, so that they are ready at once. Only for the default `reserve`.
struct Inline<'a, S: ?Sized>(&'a S);

#[async_trait]
impl<S: BlockingHiSource + ?Sized> HiSource for Inline<'_, S> {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request)
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.0.swap(request)
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request)
    }

    fn durability(&self) -> Durability {
        self.0.durability()
    }
}

/// Runs each call on the runtime's blocking pool.
pub(crate) struct Offloaded {
    source: Arc<Source>,
    durability: Durability,
}

/// `None` only while it is being dropped.
struct Source(Option<Box<dyn BlockingHiSource>>);

impl Drop for Source {
    fn drop(&mut self) {
        // A driver may block as it closes, or run a runtime of its own, which panics inside one.
        if tokio::runtime::Handle::try_current().is_ok() {
            let source = self.0.take();
            let _ = std::thread::Builder::new().spawn(move || drop(source));
        }
    }
}

impl Offloaded {
    pub fn new(source: impl BlockingHiSource + 'static) -> Self {
        Self {
            durability: source.durability(),
            source: Arc::new(Source(Some(Box::new(source)))),
        }
    }

    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn BlockingHiSource) -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let source = Arc::clone(&self.source);
        Task(tokio::task::spawn_blocking(move || {
            call(source.0.as_deref().expect("taken only in drop"))
        }))
    }
}

#[async_trait]
impl HiSource for Offloaded {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.call(|source| source.get(request)).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.call(|source| source.swap(request)).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.call(|source| source.list(request)).await
    }

    fn durability(&self) -> Durability {
        self.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.call(|source| source.reserve(request)).await
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.call(|source| source.audit()).await
    }

    async fn check_creation(&self) -> Result<()> {
        self.call(|source| source.check_creation()).await
    }
}
