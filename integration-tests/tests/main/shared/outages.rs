//! Hi/lo on a store that is slow, fails or falls silent.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use id_core::ErrorKind::Unavailable;
use id_core::testing::{Faults, FaultyStore};
use id_core::{HiLo, HiLoConfig};
use integration_tests::{Place, wait_until};

use crate::support::{draw, duplicates, fails, orders, seeded};

async fn open(place: &Place, config: HiLoConfig, faults: Faults) -> (FaultyStore, HiLo) {
    let store = FaultyStore::new(place.connect().await, seeded().u64(..));
    let hilo = HiLo::open(store.clone(), config).await.unwrap();
    store.set_faults(faults);
    (store, hilo)
}

pub async fn a_lost_reply_costs_a_gap(place: &Place) {
    // The delay leaves time to end the faults before the retry.
    let faults = Faults::none()
        .lose_reply(1.0)
        .delay(Duration::from_millis(500));
    let (store, hilo) = open(place, orders(100), faults).await;
    let ids = tokio::spawn(async move { hilo.next_range(100).await });
    wait_until("the refill has begun", || store.calls().faults == 1);
    store.set_faults(Faults::none());
    assert_eq!(
        Vec::from_iter(ids.await.unwrap().unwrap()),
        Vec::from_iter(101..=200)
    );
}

pub async fn a_failed_commit_gives_no_id(place: &Place) {
    let config = orders(100).timeout(Duration::from_secs(1));
    let (store, hilo) = open(place, config, Faults::none().fail_before_commit(1.0)).await;
    fails(hilo.next_id().await, Unavailable, &["before its commit"]);
    store.set_faults(Faults::none());
    assert_eq!(hilo.next_id().await.unwrap(), 1);
}

pub async fn a_stuck_caller_holds_up_nobody(place: &Place) {
    for dropped in [true, false] {
        let slow = Faults::none().delay(Duration::from_millis(10));
        let (store, hilo) = open(place, orders(5), slow).await;
        let mut first = Box::pin(hilo.next_id());
        assert!(first.as_mut().now_or_never().is_none());
        let _never_polled_again = (!dropped).then_some(first);
        let task = |_| {
            let hilo = hilo.clone();
            tokio::spawn(async move { hilo.next_id().await.unwrap() }).map(Result::unwrap)
        };
        let ids = join_all((0..1000).map(task)).await;
        assert_eq!((duplicates(&ids), store.calls().most_at_once), (0, 1));
    }
}

pub async fn a_silent_store_times_out(place: &Place) {
    let config = orders(5).timeout(Duration::from_secs(1));
    let (store, hilo) = open(place, config, Faults::none().hang(1.0)).await;
    for result in join_all((0..50).map(|_| hilo.next_id())).await {
        fails(result, Unavailable, &["within 1s"]);
    }
    store.set_faults(Faults::none());
    assert_eq!(hilo.next_id().await.unwrap(), 1);
}

pub async fn random_faults_repeat_nothing(place: &Place) {
    let faults = Faults::none().lose_reply(0.2).fail_before_commit(0.2);
    let client = async |block| {
        let (store, hilo) = open(
            place,
            orders(block).timeout(Duration::from_secs(60)),
            faults,
        )
        .await;
        let ids = draw(200, async || hilo.next_id().await).await;
        assert!(ids.is_sorted() && store.calls().faults > 0);
        ids
    };
    assert_eq!(
        duplicates(&join_all([5, 7, 11].map(client)).await.concat()),
        0
    );
}
