//! Clocks that stand still, step and run out.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use id_core::testing::ManualClock;
use id_core::{Clock, ErrorKind, Field, Layout, MemoryStore, Snowflake};
use tokio::time::{Instant, sleep, timeout};

use super::{config, next_parts, next_time, open, with_worker_bits};
use crate::support::{Seed, TokioClock, assert_distinct, assert_fails, assert_increasing};
use crate::support::{draw, ms, record, secs, start_time};

const FIFTY_DAYS: Duration = secs(50 * 24 * 3600);

#[tokio::test(start_paused = true)]
async fn a_step_back_causes_no_error_stall_or_duplicate() {
    let (clock, began) = (ManualClock::new(start_time() + ms(1000)), Instant::now());
    let handle = open(&MemoryStore::new(), config(&clock)).await;
    let mut ids = draw(3, || handle.next_id()).await;
    for wall_ms in [995, 1000] {
        clock.set_wall(start_time() + ms(wall_ms));
        ids.push(handle.next_id().await.unwrap());
    }
    // More than a tick holds, with the wall clock an hour behind.
    clock.set_wall(start_time() - secs(3600));
    for _ in 0..3 {
        clock.advance(ms(1));
        ids.extend(handle.next_ids(4000).await.unwrap());
    }
    assert_increasing(&ids);
    assert_eq!(began.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn a_restart_with_the_clock_set_back_repeats_nothing() {
    let (store, clock) = (MemoryStore::new(), TokioClock::new());
    let one_slot = |clock| config(clock).layout(with_worker_bits(0)).timeout(secs(20));
    let mut ids = Vec::new();
    let behind = clock.skewed(-1000);
    for clock in [&clock, &behind] {
        let handle = open(&store, one_slot(clock)).await;
        for _ in 0..1100 {
            ids.push(handle.next_id().await.unwrap());
            sleep(ms(10)).await;
        }
    }
    assert_increasing(&ids);
}

#[tokio::test(start_paused = true)]
async fn reopening_on_a_frozen_clock_gives_distinct_ids_or_errors() {
    let (_seed, store) = (Seed::plant(0), MemoryStore::new());
    let clock = ManualClock::new(start_time());
    let config = config(&clock).layout(Layout::JS_SAFE).timeout(ms(1));
    let mut ids = Vec::new();
    for _ in 0..1000 {
        match Snowflake::open(store.clone(), config.clone()).await {
            Ok(handle) => ids.push(handle.next_id().await.unwrap()),
            refused => assert_fails(refused, ErrorKind::NoFreeWorker, &[]),
        }
    }
    assert_eq!(ids.len(), 32);
    assert_distinct(&ids);
}

/// Its reading number `wild` is 50 days ahead.
#[derive(Debug)]
struct Glitch {
    clock: ManualClock,
    readings: AtomicU32,
    wild: u32,
}

impl Clock for Glitch {
    fn wall(&self) -> SystemTime {
        let is_wild = self.readings.fetch_add(1, Relaxed) == self.wild;
        self.clock.wall() + FIFTY_DAYS * u32::from(is_wild)
    }

    fn monotonic(&self) -> Duration {
        self.clock.monotonic()
    }
}

#[tokio::test(start_paused = true)]
async fn one_wild_reading_is_neither_used_nor_stored() {
    for wild in 0..40 {
        let (store, clock) = (MemoryStore::new(), ManualClock::new(start_time()));
        let glitch = Glitch {
            clock: clock.clone(),
            readings: AtomicU32::new(0),
            wild,
        };
        let handle = open(&store, config(&clock).datacenter(0).worker(0).clock(glitch)).await;
        for _ in 0..10 {
            assert_eq!(next_time(&handle).await, clock.wall(), "reading {wild}");
            clock.advance(ms(300));
        }
        let slot = record(&store, "ids\u{1f}0").await.unwrap();
        let lease_end = Layout::TWITTER.epoch() + ms(slot.mark as u64);
        assert!(lease_end <= clock.wall() + secs(10), "reading {wild}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_step_forward_that_lasts_is_followed() {
    let clock = TokioClock::new();
    let handle = open(&MemoryStore::new(), config(&clock)).await;
    clock.set_skew(3_600_000);
    assert_eq!(next_time(&handle).await, start_time());
    sleep(secs(1)).await;
    assert_eq!(next_time(&handle).await, clock.wall());
}

#[tokio::test(start_paused = true)]
async fn a_full_tick_makes_the_next_draw_sleep() {
    let clock = ManualClock::new(start_time());
    let handle = open(&MemoryStore::new(), config(&clock)).await;
    assert_increasing(&draw(4096, || handle.next_id()).await);
    assert_eq!(handle.stats().waits, 0);

    // Paused time moves only while every task sleeps, so a spinning draw would never time out.
    let mut last = Box::pin(next_parts(&handle));
    assert!(timeout(ms(100), &mut last).await.is_err());
    clock.advance(ms(1));
    let parts = last.await;
    assert_eq!((parts.timestamp, parts.sequence), (clock.wall(), 0));
    assert_eq!(handle.stats().waits, 1);

    let result = handle.next_ids(4096).await;
    assert_fails(result, ErrorKind::Unavailable, &["check the clock"]);
}

#[tokio::test(start_paused = true)]
async fn an_ids_tick_ended_at_most_ten_ms_ago() {
    let (_seed, clock) = (Seed::plant(0), TokioClock::new());
    let layout = "timestamp:41,sequence:2,epoch_ms:0".parse().unwrap();
    let handle = open(&MemoryStore::new(), config(&clock).layout(layout)).await;
    for _ in 0..1000 {
        for _ in 0..fastrand::u8(..12) {
            let began = next_time(&handle).await;
            let age = clock.wall().duration_since(began).unwrap();
            assert!(age <= ms(11), "{age:?}");
        }
        sleep(ms(fastrand::u64(..30))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_layout_that_ends_gives_exhausted() {
    let fields = [(Field::Timestamp, 10), (Field::Sequence, 12)];
    let layout = Layout::custom(start_time(), ms(1), &fields).unwrap();
    assert_eq!(layout.ends_at(), start_time() + ms(1024));
    let (store, clock) = (MemoryStore::new(), ManualClock::new(start_time()));
    let handle = open(&store, config(&clock).layout(layout)).await;
    clock.advance(ms(1023));
    assert_eq!(handle.next_id().await.unwrap(), 1023 << 12);
    clock.advance(ms(1));
    assert_fails(handle.next_id().await, ErrorKind::Exhausted, &["epoch"]);
    assert_eq!(handle.stats().headroom, 0);
    let reopened = Snowflake::open(store, config(&clock)).await;
    assert_fails(reopened, ErrorKind::Exhausted, &["epoch"]);
}
