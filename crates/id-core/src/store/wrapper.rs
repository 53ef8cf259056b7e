//! A store that passes every call on to another.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::external_source::ExternalSource;
use super::{
    Durability, Finding, Get, HiSource, List, Page, Record, Reply, Reserve, Reserved, Swap,
    async_trait,
};
use crate::Result;

/// Makes a type a [`HiSource`] that forwards every method, also those that have a default.
pub trait Wrapper: Send + Sync {
    /// The kind of store that it wraps.
    type Inner: HiSource + ?Sized;

    /// The store that it wraps.
    fn inner(&self) -> &Self::Inner;

    /// Makes one call of that store.
    fn forward<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self::Inner) -> BoxFuture<'_, Result<T>> + Send + 'static,
    ) -> BoxFuture<'_, Result<T>> {
        call(self.inner())
    }
}

#[diagnostic::do_not_recommend]
#[async_trait]
impl<W: Wrapper> HiSource for W {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.forward(|store| store.get(request)).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.forward(|store| store.swap(request)).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.forward(|store| store.list(request)).await
    }

    fn durability(&self) -> Durability {
        self.inner().durability()
    }

    // Written out, so that the future of every reservation is not boxed a second time.
    fn reserve<'store: 'call, 'call>(
        &'store self,
        request: Reserve,
    ) -> BoxFuture<'call, Result<Reply<Reserved>>> {
        self.forward(|store| store.reserve(request))
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.forward(|store| store.audit()).await
    }

    async fn check_creation(&self) -> Result<()> {
        self.forward(|store| store.check_creation()).await
    }

    fn column_source(&self, table: &str, column: &str) -> Result<Arc<dyn ExternalSource>> {
        self.inner().column_source(table, column)
    }
}

impl<S: HiSource + ?Sized> Wrapper for Arc<S> {
    type Inner = S;

    fn inner(&self) -> &S {
        self
    }
}

impl<S: HiSource + ?Sized> Wrapper for Box<S> {
    type Inner = S;

    fn inner(&self) -> &S {
        self
    }
}
