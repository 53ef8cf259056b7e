//! A store's error, as the caller gets it.

use std::error::Error as _;
use std::io;

use futures_util::future::join_all;
use id_core::store::{Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait};
use id_core::{Durability, Error, ErrorKind, HiLo, HiSource, MemoryStore, Result, Snowflake};

/// Fails every reservation with this kind of error.
struct FailingStore(MemoryStore, ErrorKind);

#[async_trait]
impl HiSource for FailingStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.0.swap(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }

    async fn reserve(&self, _: Reserve) -> Result<Reply<Reserved>> {
        let driver = io::Error::from(io::ErrorKind::StorageFull);
        Err(Error::with_source(self.1, "the disk is full", driver))
    }
}

#[tokio::test(start_paused = true)]
async fn every_caller_gets_the_counters_name_and_the_drivers_error() {
    for kind in [ErrorKind::Unavailable, ErrorKind::Refused] {
        let store = || FailingStore(MemoryStore::new(), kind);
        let handle = HiLo::create(store(), "ids").await.unwrap();
        let drawn = join_all((0..3).map(|_| handle.next_id())).await;
        let opened = Snowflake::create(store(), "ids").await.unwrap_err();
        for error in drawn.into_iter().map(Result::unwrap_err).chain([opened]) {
            assert_eq!(error.kind(), kind);
            assert_eq!(error.to_string(), r#"counter "ids": the disk is full"#);
            let driver = error.source().unwrap().downcast_ref::<io::Error>();
            assert_eq!(driver.unwrap().kind(), io::ErrorKind::StorageFull);
        }
    }
}
