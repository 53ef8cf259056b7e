//! When a handle reserves, and how much.

use std::time::Duration;

use id_core::HiLo;
use id_core::testing::Faults;
use tokio::time::sleep;

use super::{adaptive, create, fixed};
use crate::support::{draw, ms, secs};

/// Takes `count` IDs, `rounds` times, `pause` apart. Returns the most that was ever held.
async fn load(handle: &HiLo, rounds: u32, count: usize, pause: Duration) -> u64 {
    let mut most = 0;
    for _ in 0..rounds {
        handle.next_range(count).await.unwrap();
        sleep(pause).await;
        most = most.max(handle.stats().held);
    }
    most
}

#[tokio::test(start_paused = true)]
async fn a_fixed_refill_waits_until_the_block_is_empty() {
    let (store, handle) = create(fixed(10)).await;
    assert_eq!(store.calls().reservations, 0);
    draw(10, || handle.next_id()).await;
    sleep(secs(1)).await;
    assert_eq!(store.calls().reservations, 1);
    assert_eq!(handle.next_id().await.unwrap(), 11);
    assert_eq!(store.calls().reservations, 2);
}

#[tokio::test(start_paused = true)]
async fn a_refill_takes_one_round_trip() {
    let (store, handle) = create(fixed(1)).await;
    let before = store.calls().total;
    draw(10, || handle.next_id()).await;
    assert_eq!(store.calls().total - before, 10);
}

#[tokio::test(start_paused = true)]
async fn prefetch_spares_a_steady_caller_from_waiting() {
    let (store, handle) = create(adaptive()).await;
    store.set_faults(Faults::none().delay(ms(10)));
    for expected in 1..=5000 {
        assert_eq!(handle.next_id().await.unwrap(), expected);
        sleep(ms(1)).await;
    }
    let stats = handle.stats();
    assert_eq!(stats.waits, 1, "only the first draw should wait");
    assert!(stats.refills < 10, "{stats:?}");
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_never_pauses_does_not_starve_the_prefetch() {
    let (_, handle) = create(adaptive()).await;
    let ids = draw(100_000, || handle.next_id()).await;
    assert!(ids.into_iter().eq(1..=100_000));
    assert_eq!(handle.stats().waits, 1);
}

#[tokio::test(start_paused = true)]
async fn the_block_grows_with_demand_and_shrinks_after_it() {
    let (_, handle) = create(adaptive()).await;
    assert!(load(&handle, 5, 1, secs(1)).await <= 32);
    let busy = load(&handle, 1000, 10, ms(10)).await;
    assert!((1000..5000).contains(&busy), "{busy} held");
    load(&handle, 6000, 1, secs(1)).await;
    let quiet = load(&handle, 100, 1, secs(1)).await;
    assert!(quiet < 64, "{quiet} held");
}

#[tokio::test(start_paused = true)]
async fn it_holds_at_most_its_cap() {
    for (config, count, cap) in [
        (adaptive(), 1_000_000, 1 << 25),
        (adaptive().max(1_000_000), 100, 1000),
        (adaptive().max(1_000_000).increment_size(300), 100, 1000),
        (adaptive().max(1_000_000).increment_size(5000), 100, 5000),
    ] {
        let (_, handle) = create(config).await;
        let most = load(&handle, 300, count, ms(1)).await;
        assert!((cap / 2..=cap).contains(&most), "{most} held of {cap}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_local_starts_small_and_takes_from_its_parents_block() {
    let (store, handle) = create(fixed(1000)).await;
    handle.next_id().await.unwrap();
    let mut local = handle.local();
    assert_eq!(local.next_id().await.unwrap(), 2);
    assert_eq!(handle.next_id().await.unwrap(), 18);
    assert_eq!(local.next_id().await.unwrap(), 3);
    assert_eq!(store.calls().reservations, 1);
}
