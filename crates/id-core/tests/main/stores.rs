//! The conformance suite, on the stores of this crate.

use std::sync::Arc;

use id_core::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use id_core::testing::{Faults, FaultyStore, check_losses_are_noticed, conformance};
use id_core::{Durability, HiSource, MemoryStore, Result};

use crate::support::broken::BrokenStore;
use crate::support::{ForgetfulStore, faulty_store};

/// Has only the required methods, and lets other clients in between them.
#[derive(Default)]
struct MinimalStore(MemoryStore);

#[async_trait]
impl HiSource for MinimalStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        tokio::task::yield_now().await;
        self.0.swap(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        self.0.durability()
    }
}

mod memory {
    id_core::conformance_tests!(id_core::MemoryStore::new());
}

mod faulty_without_faults {
    id_core::conformance_tests!(crate::support::faulty_store());
}

mod default_reserve {
    id_core::conformance_tests!(Box::new(crate::stores::MinimalStore::default()));
}

// On one thread, so that the race is certain.
#[tokio::test]
#[should_panic(expected = "overlaps")]
async fn the_suite_rejects_a_broken_store_for_overlapping_grants() {
    conformance::concurrent_reservations_are_disjoint(Arc::new(BrokenStore::default())).await;
}

#[tokio::test]
#[should_panic(expected = "if_mark: Some(1)")]
async fn the_suite_rejects_a_broken_store_for_two_winners_of_a_swap() {
    conformance::one_concurrent_swap_wins(Arc::new(BrokenStore::default())).await;
}

#[tokio::test]
async fn one_seed_gives_one_series_of_faults() {
    let series = async |store: FaultyStore| {
        store.set_faults(Faults::none().fail_before_commit(0.3).lose_reply(0.3));
        let mut failed = Vec::new();
        for _ in 0..64 {
            failed.push(store.get(Get::new("a")).await.is_err());
        }
        let faults = failed.iter().filter(|&&failed| failed).count() as u64;
        assert_eq!((store.calls().total, store.calls().faults), (64, faults));
        failed
    };
    let first = series(faulty_store()).await;
    assert_eq!(first, series(faulty_store()).await);
    assert_ne!(first, series(FaultyStore::new(MemoryStore::new(), 1)).await);
}

/// Checks the store as `client` sees it, while it loses writes by `restore`.
async fn check_restores(client: fn(&ForgetfulStore) -> ForgetfulStore) {
    let store = ForgetfulStore::new();
    check_losses_are_noticed(client(&store), async |writes| {
        let saved = store.version();
        writes.await;
        store.restore(saved);
    })
    .await;
}

#[tokio::test]
async fn the_suite_accepts_a_guarded_store_that_shows_its_losses() {
    check_restores(ForgetfulStore::clone).await;
}

#[tokio::test]
#[should_panic(expected = "is not new")]
async fn the_suite_rejects_a_guarded_store_that_hides_a_loss() {
    check_restores(ForgetfulStore::without_long_incarnation).await;
}

#[tokio::test]
#[should_panic(expected = "did not lose")]
async fn the_suite_rejects_a_hook_that_loses_nothing() {
    check_losses_are_noticed(ForgetfulStore::new(), async |writes| writes.await).await;
}
