//! A wall clock that is far ahead for a moment, on a trusted store.

use std::time::Duration;

use id_core::{Clock, ErrorKind, Snowflake};
use tokio::time::sleep;

use super::{config, next_time, open};
use crate::support::{ForgetfulStore, Logs, TokioClock, assert_fails, ms, secs};

const DAY_MS: i64 = 24 * 3600 * 1000;

/// Draws every 10 ms, while `clock` is a day ahead for 400 ms and then right for 3 s.
async fn glitch(handle: &Snowflake, clock: &TokioClock) {
    for (skew_ms, draws) in [(DAY_MS, 40), (0, 300)] {
        clock.set_skew(skew_ms);
        for _ in 0..draws {
            handle.next_id().await.unwrap();
            sleep(ms(10)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_leap_that_the_stores_clock_contradicts_is_not_believed() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new().trusted());
    let clock = store.clock.skewed(0);
    let handle = open(&store, config(&clock)).await;
    glitch(&handle, &clock).await;
    assert_eq!(next_time(&handle).await, clock.wall());
    assert_eq!(handle.stats().waits, 0);
    logs.assert_lines(1, &["WARN", "jumped 86400s ahead of the store's"]);
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_ahead_during_open_gets_a_moment_to_come_back() {
    let store = ForgetfulStore::new().trusted();
    let clock = store.clock.skewed(DAY_MS);
    let come_back = async {
        sleep(ms(400)).await;
        clock.set_skew(0);
    };
    let (handle, ()) = tokio::join!(open(&store, config(&clock)), come_back);
    assert_eq!(next_time(&handle).await, clock.wall());
}

#[tokio::test(start_paused = true)]
async fn a_suspend_is_believed_even_if_the_stores_clock_was_always_behind() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new().trusted());
    let clock = store.clock.skewed(DAY_MS);
    let handle = open(&store, config(&clock)).await;
    logs.assert_lines(1, &["WARN", "86400s ahead of the store's"]);
    clock.suspend(secs(600));
    sleep(secs(602)).await;
    assert_eq!(next_time(&handle).await, clock.wall());
}

#[tokio::test(start_paused = true)]
async fn a_leap_that_the_store_shares_is_logged_with_a_remedy_that_works() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new().trusted());
    let clock = store.clock.clone();
    let pinned = |worker| config(&clock).datacenter(0).worker(worker);
    let handle = open(&store, pinned(0)).await;
    glitch(&handle, &clock).await;
    let lead = next_time(&handle).await.duration_since(clock.wall());
    assert_eq!(lead.unwrap(), Duration::from_millis(DAY_MS as u64));
    logs.assert_lines(1, &["WARN", "86400s ahead", "open the Snowflake again"]);

    handle.close().await.unwrap();
    let words = ["clock was ahead", "another worker number"];
    let same_worker = Snowflake::open(store.clone(), pinned(0)).await;
    assert_fails(same_worker, ErrorKind::NoFreeWorker, &words);
    assert_eq!(
        next_time(&open(&store, pinned(1)).await).await,
        clock.wall()
    );
}
