//! Losses that only the long incarnation shows, and stored records that have no long stamp.

use id_core::ErrorKind::InDoubt;
use id_core::admin::{self, State};
use id_core::{Clock, HiLo, HiLoConfig, Recovery, Refill, Sequence, Snowflake, SnowflakeConfig};
use tokio::time::{Instant, sleep};

use super::state;
use crate::support::{ForgetfulStore, assert_fails, ms, record, secs};

fn manual() -> HiLoConfig {
    let config = HiLoConfig::new("ids").recovery(Recovery::Manual);
    config.refill(Refill::fixed(1))
}

fn worker(store: &ForgetfulStore, worker: u32) -> SnowflakeConfig {
    let config = SnowflakeConfig::new("ids").create_if_missing(true);
    let config = config.datacenter(0).worker(worker);
    config.clock(store.clock.clone())
}

async fn definition(store: &ForgetfulStore, name: &str) -> String {
    record(store, name).await.unwrap().definition
}

#[tokio::test(start_paused = true)]
async fn opening_protects_a_counter_with_no_long_stamp_and_puts_it_in_no_doubt() {
    let store = ForgetfulStore::new();
    HiLo::create(store.without_long_incarnation(), manual())
        .await
        .unwrap();
    Sequence::create(store.without_long_incarnation(), "numbers")
        .await
        .unwrap();
    assert_eq!(state(&store).await, State::Ready);
    assert!(definition(&store, "ids").await.ends_with("true&stamp=0"));

    let hilo = HiLo::open(store.clone(), manual()).await.unwrap();
    let sequence = Sequence::open(store.clone(), "numbers").await.unwrap();
    for name in ["ids", "numbers"] {
        let stored = definition(&store, name).await;
        assert!(stored.ends_with("true&stamp=0-0&stamp=0"), "{stored}");
    }
    let unused = store.version();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    assert_eq!(sequence.next_value().await.unwrap(), 1);

    store.restore(unused);
    assert_eq!(state(&store).await, State::InDoubt);
    assert_fails(HiLo::open(store.clone(), "ids").await, InDoubt, &[]);
    assert_fails(Sequence::open(store, "numbers").await, InDoubt, &[]);
}

#[tokio::test(start_paused = true)]
async fn a_doubt_that_only_the_long_stamp_shows_needs_a_recovery() {
    let store = ForgetfulStore::new();
    Sequence::create(store.clone(), "ids").await.unwrap();
    store.restore(store.version());
    let opened = Sequence::open(store.clone(), "ids").await;
    assert_fails(opened, InDoubt, &["restored or replaced"]);

    admin::recover(store.clone(), "ids", 7).await.unwrap();
    let sequence = Sequence::open(store, "ids").await.unwrap();
    assert_eq!(sequence.next_value().await.unwrap(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_slot_that_shows_a_loss_does_not_take_the_names_stale_bound() {
    let store = ForgetfulStore::new();
    // Only the slot has a long stamp.
    drop(Snowflake::open(store.without_long_incarnation(), worker(&store, 0)).await);
    let stored_name = definition(&store, "ids").await;
    let holder = Snowflake::open(store.clone(), worker(&store, 0)).await;
    let early = store.version();
    sleep(secs(60)).await;
    let lease_end = store.clock.wall() + ms(holder.unwrap().stats().held / 4096);
    store.restore(early);
    crate::support::tamper(&store, "ids", |it| it.definition = stored_name).await;

    let next = Snowflake::open(store.clone(), worker(&store, 0)).await;
    let next = next.unwrap();
    let parts = next.layout().decode(next.next_id().await.unwrap());
    assert!(parts.unwrap().timestamp >= lease_end);
}

#[tokio::test(start_paused = true)]
async fn slots_that_were_idle_during_a_loss_start_no_second_recovery() {
    let store = ForgetfulStore::new();
    let open = |number| Snowflake::open(store.clone(), worker(&store, number));
    for number in 0..4 {
        open(number).await.unwrap().close().await.unwrap();
    }
    store.restore(store.version());
    let began = Instant::now();
    for number in 0..4 {
        open(number).await.unwrap();
    }
    assert_eq!(began.elapsed(), secs(11));
}
