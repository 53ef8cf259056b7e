//! A guarded Snowflake.

use id_core::admin::{self, Settings, State};
use id_core::{Clock, Snowflake, SnowflakeConfig};
use tokio::time::{Instant, sleep};

use super::{LOSSES, state};
use crate::support::{ForgetfulStore, Logs, assert_increasing, ms, secs};

/// The client's wall clock is a day behind, which must not matter.
fn config(store: &ForgetfulStore) -> SnowflakeConfig {
    let config = SnowflakeConfig::new("ids").create_if_missing(true);
    config.clock(store.clock.skewed(-86_400_000))
}

async fn open(store: &ForgetfulStore) -> Snowflake {
    Snowflake::open(store.clone(), config(store)).await.unwrap()
}

/// Draws every 10 ms for `seconds`. Each ID must come at once, and bear the store's time.
async fn assert_flows(store: &ForgetfulStore, handle: &Snowflake, seconds: u32) {
    let mut ids = Vec::new();
    for _ in 0..seconds * 100 {
        sleep(ms(10)).await;
        let (asked_at, id) = (store.clock.wall(), handle.next_id().await.unwrap());
        assert_eq!(handle.layout().decode(id).unwrap().timestamp, asked_at);
        ids.push(id);
    }
    assert_increasing(&ids);
}

#[tokio::test(start_paused = true)]
async fn a_new_counter_waits_out_unknown_leases_and_logs_why() {
    let (logs, store, began) = (Logs::capture(), ForgetfulStore::new(), Instant::now());
    let handle = open(&store).await;
    assert_eq!(began.elapsed(), secs(11));
    logs.assert_lines(1, &["WARN", "waiting 11.0s", "may have lost data"]);
    assert_flows(&store, &handle, 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_running_generator_does_not_stall_at_any_loss() {
    for lose in LOSSES {
        let store = ForgetfulStore::new();
        let handle = open(&store).await;
        assert_flows(&store, &handle, 1).await;
        for _ in 0..3 {
            lose(&store);
            assert_flows(&store, &handle, 7).await;
        }
        assert_eq!(handle.stats().failures, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_harmless_new_incarnation_does_not_stall_even_a_new_generator() {
    let store = ForgetfulStore::new();
    let handle = open(&store).await;
    store.restart();
    assert_flows(&store, &handle, 15).await;
}

#[tokio::test(start_paused = true)]
async fn a_newcomer_15_s_after_the_loss_does_not_wait() {
    for lose in LOSSES {
        let store = ForgetfulStore::new();
        let _running = open(&store).await;
        sleep(secs(20)).await;
        lose(&store);
        sleep(secs(5)).await;
        assert_eq!(state(&store).await, State::Recovering);
        sleep(secs(10)).await;
        let began = Instant::now();
        open(&store).await.next_id().await.unwrap();
        assert_eq!(began.elapsed(), ms(0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_lease_runs_out_before_its_slot_is_used_again() {
    for lose in LOSSES {
        let store = ForgetfulStore::new();
        let pinned = config(&store).datacenter(0).worker(0).lease(secs(3600));
        let holder = Snowflake::open(store.clone(), pinned.clone()).await;
        sleep(secs(60)).await;
        let described = admin::describe(store.clone(), "ids").await.unwrap();
        let Settings::Snowflake { leases, .. } = described.settings else {
            panic!("{described:?}");
        };
        assert!(leases[0].ends_at <= store.clock.wall() + secs(10));

        drop(holder.unwrap());
        lose(&store);
        let next = Snowflake::open(store.clone(), pinned).await.unwrap();
        let parts = next.layout().decode(next.next_id().await.unwrap());
        assert!(parts.unwrap().timestamp >= leases[0].ends_at);
    }
}
