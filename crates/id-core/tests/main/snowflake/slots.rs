//! Which worker number a generator gets.

use std::collections::BTreeSet;

use id_core::testing::{Faults, ManualClock};
use id_core::{ErrorKind, MemoryStore, Snowflake, SnowflakeConfig};
use tokio::time::{Instant, sleep};

use super::{config, next_parts, open, with_worker_bits};
use crate::support::{Seed, TokioClock, assert_distinct, assert_fails, draw, faulty_store};
use crate::support::{ms, secs, start_time};

async fn slot(handle: &Snowflake) -> (u32, u32) {
    let parts = next_parts(handle).await;
    (parts.datacenter, parts.worker)
}

/// Opens `count` generators, which must all get a slot of their own.
async fn fill(
    store: &MemoryStore,
    config: &SnowflakeConfig,
    count: usize,
) -> (Vec<Snowflake>, BTreeSet<(u32, u32)>) {
    let (mut handles, mut slots) = (Vec::new(), BTreeSet::new());
    for _ in 0..count {
        let handle = open(store, config.clone()).await;
        assert!(slots.insert(slot(&handle).await), "a slot is shared");
        handles.push(handle);
    }
    (handles, slots)
}

#[tokio::test(start_paused = true)]
async fn identical_processes_on_a_frozen_clock_get_their_own_slots() {
    let config = config(&ManualClock::new(start_time()));
    let mut ids = Vec::new();
    for handle in fill(&MemoryStore::new(), &config, 5).await.0 {
        ids.extend(draw(1000, || handle.next_id()).await);
    }
    assert_distinct(&ids);
}

#[tokio::test(start_paused = true)]
async fn a_fifth_generator_on_four_slots_gets_no_free_worker() {
    let config = config(&TokioClock::new()).layout(with_worker_bits(2));
    let store = MemoryStore::new();
    let _held = fill(&store, &config, 4).await;
    let began = Instant::now();
    let fifth = Snowflake::open(store, config).await;
    assert_fails(fifth, ErrorKind::NoFreeWorker, &["\"ids\"", "4 in all"]);
    assert!((secs(5)..secs(6)).contains(&began.elapsed()));
}

#[tokio::test(start_paused = true)]
async fn a_process_that_keeps_dying_never_takes_a_live_slot() {
    let config = config(&TokioClock::new()).layout(with_worker_bits(2));
    let (_seed, store) = (Seed::plant(0), MemoryStore::new());
    let (handles, live) = fill(&store, &config, 3).await;
    for _ in 0..100 {
        let fourth = open(&store, config.clone()).await;
        assert!(!live.contains(&slot(&fourth).await));
    }
    for handle in handles {
        assert!(live.contains(&slot(&handle).await));
        assert_eq!(handle.stats().failures, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_one_free_slot_of_1024_is_found_on_a_slow_store() {
    let (_seed, store) = (Seed::plant(0), faulty_store());
    let config = config(&ManualClock::new(start_time()));
    for slot in (0..1024).filter(|&slot| slot != 21 * 32 + 9) {
        let pinned = config.clone().datacenter(slot / 32).worker(slot % 32);
        open(&store, pinned).await;
    }
    store.set_faults(Faults::none().delay(ms(20)));
    assert_eq!(slot(&open(&store, config).await).await, (21, 9));
}

#[tokio::test(start_paused = true)]
async fn a_pinned_datacenter_bounds_the_search() {
    let config = config(&ManualClock::new(start_time())).datacenter(7);
    let store = MemoryStore::new();
    let (_held, slots) = fill(&store, &config, 32).await;
    assert!(slots.into_iter().eq((0..32).map(|worker| (7, worker))));
    let one_more = Snowflake::open(store, config).await;
    assert_fails(one_more, ErrorKind::NoFreeWorker, &["32 in all"]);
}

#[tokio::test(start_paused = true)]
async fn a_pinned_worker_is_waited_for_up_to_one_lease() {
    let config = config(&TokioClock::new()).datacenter(3).worker(4);
    let store = MemoryStore::new();
    let holder = open(&store, config.clone()).await;
    sleep(secs(30)).await;

    let began = Instant::now();
    let second = Snowflake::open(store.clone(), config.clone()).await;
    assert_fails(second, ErrorKind::NoFreeWorker, &["1 in all"]);
    assert!((secs(10)..secs(11)).contains(&began.elapsed()));

    drop(holder);
    let began = Instant::now();
    assert_eq!(slot(&open(&store, config).await).await, (3, 4));
    assert!((secs(7)..secs(11)).contains(&began.elapsed()));
}
