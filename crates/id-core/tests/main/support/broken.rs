//! A store that is wrong on purpose.

use id_core::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use id_core::{Durability, HiSource, MemoryStore, Result};

/// A store with the classic bug: it checks a record, and then writes it, in two steps.
///
/// It serves one client correctly and gives several the same IDs.
#[derive(Clone, Debug, Default)]
pub struct BrokenStore(MemoryStore);

#[async_trait]
impl HiSource for BrokenStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, mut request: Swap) -> Result<Reply<bool>> {
        let current = self.get(Get::new(&request.name)).await?.value;
        if request.matches(current.as_ref()) {
            tokio::task::yield_now().await;
            request.if_mark = None;
        }
        self.0.swap(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        self.0.durability()
    }
}
