//! A HiLo that the store's clock bounds.

use id_core::ErrorKind::{InvalidInput, NotFound, RateLimited};
use id_core::admin::{self, State};
use id_core::{HiLo, HiLoConfig, Recovery, Refill};
use tokio::time::{Instant, sleep};

use super::{LOSSES, state};
use crate::support::{ForgetfulStore, Logs, assert_fails, assert_increasing, draw};
use crate::support::{ms, record, secs};

/// The microseconds from 2025 to the tests' start time.
const CEILING: i64 = 365 * 24 * 3600 * 1_000_000;

/// The client's wall clock is a year ahead, which must not matter.
fn config(store: &ForgetfulStore) -> HiLoConfig {
    let config = HiLoConfig::new("ids").create_if_missing(true);
    config.clock(store.clock.skewed(CEILING / 1000))
}

async fn open(store: &ForgetfulStore) -> HiLo {
    let config = config(store).refill(Refill::fixed(1));
    HiLo::open(store.clone(), config).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn it_logs_once_why_its_ids_are_large() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new());
    let handle = open(&store).await;
    let first = CEILING + 1_000_001;
    assert_eq!(draw(2, || handle.next_id()).await, [first, first + 1]);
    store.flush();
    handle.next_id().await.unwrap();
    logs.assert_lines(1, &["IDs are large", "Recovery::Manual", "=trusted"]);
}

#[tokio::test(start_paused = true)]
async fn old_and_new_handles_grant_within_two_seconds_of_any_loss() {
    let store = ForgetfulStore::new();
    let (running, mut ids) = (open(&store).await, Vec::new());
    for lose in LOSSES {
        for newcomer_first in [false, true] {
            ids.push(running.next_range(500_000).await.unwrap().last().unwrap());
            lose(&store);
            let began = Instant::now();
            if newcomer_first {
                ids.push(open(&store).await.next_id().await.unwrap());
            }
            ids.push(running.next_id().await.unwrap());
            assert!(began.elapsed() < secs(2));
        }
    }
    assert_increasing(&ids);
}

#[tokio::test(start_paused = true)]
async fn without_create_if_missing_a_flushed_counter_stays_missing() {
    let store = ForgetfulStore::new();
    let config = config(&store).create_if_missing(false);
    let handle = HiLo::create(store.clone(), config).await.unwrap();
    store.flush();
    assert_fails(handle.next_id().await, NotFound, &["\"ids\""]);
    assert_eq!(record(&store, "ids").await, None);
}

#[tokio::test(start_paused = true)]
async fn a_range_too_large_for_the_pace_is_refused_at_once() {
    let store = ForgetfulStore::new();
    let (handle, began) = (open(&store).await, Instant::now());
    let result = handle.next_range(10_000_000).await;
    assert_fails(result, RateLimited, &["a million", "10000000", "timeout"]);
    assert_eq!(began.elapsed(), ms(0));

    handle.next_range(3_000_000).await.unwrap();
    assert_eq!(began.elapsed(), secs(4));
    // Credit builds up while it is not used.
    sleep(secs(10)).await;
    handle.next_range(10_000_000).await.unwrap();
    assert_eq!(began.elapsed(), secs(14));
}

#[tokio::test(start_paused = true)]
async fn a_start_or_advance_above_the_ceiling_is_refused() {
    let (store, choices) = (ForgetfulStore::new(), ["manual", "durability=trusted"]);
    for config in [
        config(&store).start(CEILING + 1),
        config(&store).max(i32::MAX.into()),
    ] {
        let opened = HiLo::open(store.clone(), config).await;
        assert_fails(opened, InvalidInput, &choices);
        assert_eq!(record(&store, "ids").await, None);
    }
    let handle = open(&store).await;
    sleep(secs(10)).await;
    let (ceiling, before) = (CEILING + 10_000_000, record(&store, "ids").await);
    let advanced = handle.advance_past(ceiling + 1).await;
    assert_fails(advanced, InvalidInput, &choices);
    assert_eq!(record(&store, "ids").await, before);
    handle.advance_past(ceiling).await.unwrap();
    assert_eq!(handle.next_id().await.unwrap(), ceiling + 1);
}

#[tokio::test(start_paused = true)]
async fn recover_refuses_a_counter_that_recovers_by_itself() {
    let store = ForgetfulStore::new();
    let handle = open(&store).await;
    store.restart();
    let recovered = admin::recover(store.clone(), "ids", 5).await;
    assert_fails(recovered, InvalidInput, &["by itself"]);
    assert_eq!(state(&store).await, State::Recovering);
    handle.next_id().await.unwrap();
    assert_eq!(state(&store).await, State::Ready);
}

#[tokio::test(start_paused = true)]
async fn a_trusted_client_obeys_a_guarded_record() {
    let store = ForgetfulStore::new();
    let (guarded, before) = (open(&store).await, store.version());
    let last = guarded.next_id().await.unwrap();
    store.roll_back(before);
    assert!(open(&store.trusted()).await.next_id().await.unwrap() > last);
}

#[tokio::test(start_paused = true)]
async fn clock_recovery_on_a_trusted_store_gets_over_a_mark_that_went_back() {
    let store = ForgetfulStore::new().trusted();
    let config = config(&store).recovery(Recovery::Clock);
    let created = HiLo::create(store.clone(), config.refill(Refill::fixed(1))).await;
    let (handle, before) = (created.unwrap(), store.version());
    let last = handle.next_id().await.unwrap();
    store.roll_back(before);
    assert!(handle.next_id().await.unwrap() > last);
}

#[tokio::test(start_paused = true)]
async fn a_trusted_counter_opened_through_a_guarded_store_logs_the_risk() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new());
    open(&store.trusted()).await;
    logs.assert_lines(0, &["WARN"]);
    assert_eq!(open(&store).await.next_id().await.unwrap(), 1);
    logs.assert_lines(1, &["WARN", "ids", "not protected"]);
}
