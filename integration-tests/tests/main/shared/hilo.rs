//! Hi/lo cases with known answers.

use futures_util::future::join_all;
use id_core::ErrorKind::{AlreadyExists, Exhausted, InDoubt, Mismatch, NotFound};
use id_core::store::{Get, Swap};
use id_core::testing::FaultyStore;
use id_core::{HiLo, HiLoConfig, admin};
use integration_tests::Place;

use crate::support::{Drawer, draw, duplicates, fails, orders};

async fn open(place: &Place, config: impl Into<HiLoConfig>) -> HiLo {
    HiLo::open(place.connect().await, config).await.unwrap()
}

async fn take(hilo: &HiLo, count: usize) -> Vec<i64> {
    draw(count, async || hilo.next_id().await).await
}

pub async fn textbook_blocks(place: &Place) {
    let store = FaultyStore::new(place.connect().await, 0);
    let hilo = HiLo::open(store.clone(), orders(1).increment_size(3))
        .await
        .unwrap();
    assert_eq!(take(&hilo, 12).await, Vec::from_iter(1..=12));
    assert_eq!((store.calls().reservations, hilo.stats().refills), (4, 4));
}

pub async fn increment_size_is_stored(place: &Place) {
    let first = open(place, orders(1).increment_size(20)).await;
    let second = open(place, orders(1)).await;
    assert_eq!(
        (take(&first, 1).await, take(&second, 1).await),
        (vec![1], vec![21])
    );
    assert_eq!(take(&first, 19).await, Vec::from_iter(2..=20));
    assert_eq!(take(&second, 19).await, Vec::from_iter(22..=40));

    let (store, other) = (place.connect().await, HiLoConfig::new("other"));
    HiLo::create(store.clone(), other.clone().increment_size(100))
        .await
        .unwrap();
    let result = HiLo::open(store.clone(), other.clone().increment_size(10)).await;
    fails(result, Mismatch, &["other", "as 100", "with 10;"]);
    fails(HiLo::create(store, other).await, AlreadyExists, &["other"]);
}

pub async fn refills_may_differ(place: &Place) {
    let client = async |block| take(&open(place, orders(block)).await, 2000).await;
    let ids = join_all([1, 50, 1000].map(client)).await.concat();
    assert_eq!((ids.len(), duplicates(&ids)), (6000, 0));
}

pub async fn a_new_block_skips_what_others_hold(place: &Place) {
    let (a, b) = (open(place, orders(10)).await, open(place, orders(10)).await);
    assert_eq!(take(&a, 10).await, Vec::from_iter(1..=10));
    assert_eq!(take(&b, 1).await, [11]);
    assert_eq!(take(&a, 1).await, [21]);
}

pub async fn stores_are_independent(place: &Place) {
    let elsewhere = place.backend.place();
    let (a, b) = (
        open(place, orders(1)).await,
        open(&elsewhere, orders(1).start(5000)).await,
    );
    let ids = [
        take(&a, 1).await,
        take(&b, 1).await,
        take(&a, 1).await,
        take(&b, 1).await,
    ];
    assert_eq!(ids.concat(), [1, 5000, 2, 5001]);
}

pub async fn advance_past_only_raises(place: &Place) {
    let hilo = open(place, orders(10)).await;
    assert_eq!(take(&hilo, 1).await, [1]);
    hilo.advance_past(12_345).await.unwrap();
    hilo.advance_past(100).await.unwrap();
    assert_eq!(take(&hilo, 1).await, [12_346]);
    assert_eq!(take(&open(place, "orders").await, 1).await, [12_356]);
}

pub async fn exhaustion_lasts(place: &Place) {
    let max = i64::from(i32::MAX);
    let hilo = open(place, orders(5).start(2_147_483_640).max(max)).await;
    assert_eq!(take(&hilo, 8).await, Vec::from_iter(2_147_483_640..=max));
    fails(hilo.next_id().await, Exhausted, &["orders"]);
    fails(open(place, "orders").await.next_id().await, Exhausted, &[]);
}

pub async fn large_ids_are_exact(place: &Place) {
    let start = (1 << 53) - 1;
    let hilo = open(place, orders(1).start(start)).await;
    assert_eq!(take(&hilo, 4).await, Vec::from_iter(start..start + 4));
    hilo.advance_past(i64::MAX - 2).await.unwrap();
    assert_eq!(take(&hilo, 2).await, [i64::MAX - 1, i64::MAX]);
    fails(hilo.next_id().await, Exhausted, &[]);
}

pub async fn ranges_are_whole(place: &Place) {
    let hilo = open(place, orders(1).max(1_000_005)).await;
    let range = hilo.next_range(1_000_000).await.unwrap();
    assert_eq!((range.first(), range.last()), (Some(1), Some(1_000_000)));
    assert_eq!(hilo.stats().refills, 1);
    assert!(hilo.next_range(0).await.unwrap().is_empty());
    fails(hilo.next_range(6).await, Exhausted, &["5 values left"]);
    assert_eq!(hilo.next_range(5).await.unwrap().last(), Some(1_000_005));
}

pub async fn starting_together_on_an_empty_store(place: &Place) {
    let ids = match place.url() {
        Some(url) => {
            let start = |_| Drawer::start(url, "hilo --count 20 --block 5");
            let processes: Vec<Drawer> = (0..32).map(start).collect();
            processes.into_iter().map(Drawer::finish).collect()
        }
        None => {
            join_all((0..32).map(async |_| take(&open(place, orders(5)).await, 20).await)).await
        }
    };
    let ids = ids.concat();
    assert_eq!((ids.len(), duplicates(&ids)), (640, 0));
}

pub async fn a_deleted_record_stays_deleted(place: &Place) {
    let (store, hilo) = (place.connect().await, open(place, orders(3)).await);
    assert_eq!(take(&hilo, 1).await, [1]);
    admin::drop(store.clone(), "orders").await.unwrap();
    assert_eq!(take(&hilo, 2).await, [2, 3]);
    fails(hilo.next_id().await, NotFound, &["orders"]);
    assert_eq!(store.get(Get::new("orders")).await.unwrap().value, None);
}

pub async fn a_mark_that_went_back_is_in_doubt(place: &Place) {
    let (store, hilo) = (place.connect().await, open(place, orders(1000)).await);
    take(&hilo, 1000).await;
    let backup = store.get(Get::new("orders")).await.unwrap().value.unwrap();
    take(&hilo, 2000).await;
    let restore = Swap::replace("orders", backup.revision, backup);
    assert!(store.swap(restore).await.unwrap().value);

    fails(hilo.next_id().await, InDoubt, &["3000", "recover"]);
    fails(hilo.advance_past(5000).await, InDoubt, &[]);
    fails(
        HiLo::open(store.clone(), "orders").await,
        InDoubt,
        &["3000"],
    );
    admin::recover(store, "orders", 10_000).await.unwrap();
    assert_eq!(take(&hilo, 1).await, [10_001]);
    assert_eq!(take(&open(place, "orders").await, 1).await, [11_001]);
}

pub async fn a_short_run_wastes_little(place: &Place) {
    let config = HiLoConfig::new("orders").create_if_missing(true);
    assert_eq!(
        take(&open(place, config).await, 10).await,
        Vec::from_iter(1..=10)
    );
    let next = take(&open(place, "orders").await, 1).await[0];
    assert!((11..111).contains(&next), "{next}");
}

pub async fn names_are_data(place: &Place) {
    let mut names = [
        "a'b\"; DROP",
        "{x}",
        "{}",
        "a*",
        "a:b/1",
        "订单",
        "Orders",
        "orders",
    ];
    let store = place.connect().await;
    for name in names {
        let hilo = HiLo::create(store.clone(), name).await.unwrap();
        assert_eq!(take(&hilo, 1).await, [1], "{name}");
    }
    names.sort_unstable();
    assert_eq!(admin::list(store.clone(), "").await.unwrap(), names);
    assert_eq!(admin::list(store, "a*").await.unwrap(), ["a*"]);
}
