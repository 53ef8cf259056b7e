//! Settings that are refused, by name, with nothing changed.

use std::time::Duration;

use id_core::ErrorKind::{AlreadyExists, Exhausted, InvalidInput, Mismatch, NotFound};
use id_core::{Alteration, IntegerType, Layout, MemoryStore, Recovery, Refill, admin};
use id_core::{HiLo, HiLoConfig, Sequence, SequenceConfig, Snowflake, SnowflakeConfig};

use crate::support::{assert_fails, ms, record, secs};

async fn assert_empty(store: MemoryStore) {
    assert_eq!(admin::list(store, "").await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_bad_name_is_refused_by_every_call() {
    let store = MemoryStore::new();
    let too_long = "é".repeat(128);
    for (name, why) in [
        ("", "1 to 255 bytes"),
        (&too_long, "not 256"),
        ("a\nb", "control"),
        ("a\0", "control"),
        ("a\u{1f}1", "control"),
    ] {
        for result in [
            HiLo::create(store.clone(), name).await.map(drop),
            Sequence::create(store.clone(), name).await.map(drop),
            Snowflake::create(store.clone(), name).await.map(drop),
            admin::describe(store.clone(), name).await.map(drop),
            admin::recover(store.clone(), name, 1).await,
            admin::drop(store.clone(), name).await,
        ] {
            assert_fails(result, InvalidInput, &[why]);
        }
    }
    assert_empty(store).await;
}

#[tokio::test]
async fn a_bad_hilo_setting_is_named() {
    let store = MemoryStore::new();
    let new = || HiLoConfig::new("ids").create_if_missing(true);
    let paced = || new().recovery(Recovery::Clock);
    for (config, why) in [
        (new().increment_size(0), "increment size"),
        (new().increment_size(u64::MAX), "increment size"),
        (paced().increment_size(1_000_001), "increment size"),
        (new().start(0), "start"),
        (new().start(i64::MIN), "start"),
        (new().start(11).max(10), "above max 10"),
        (new().max(i64::MIN), "above max"),
        (new().refill(Refill::fixed(0)), "refill"),
        (new().timeout(Duration::ZERO), "timeout"),
    ] {
        let opened = HiLo::open(store.clone(), config).await;
        assert_fails(opened, InvalidInput, &["\"ids\"", why]);
    }
    assert_empty(store).await;
}

#[tokio::test]
async fn a_bad_sequence_setting_is_named() {
    let store = MemoryStore::new();
    let new = || SequenceConfig::new("ids").create_if_missing(true);
    let tiny = || new().integer_type(IntegerType::U8);
    for (config, why) in [
        (new().increment(0), "increment"),
        (new().min(5).max(5), "min 5 must be below max 5"),
        (new().min(5).start(4), "start 4 is below min 5"),
        (new().max(5).start(6), "start 6 is above max 5"),
        (new().cache(0), "cache"),
        (tiny().max(256), "max 256 does not fit u8"),
        (tiny().min(-1), "min -1 does not fit u8"),
        (tiny().start(-1), "start -1 does not fit u8"),
        (new().timeout(Duration::ZERO), "timeout"),
    ] {
        let opened = Sequence::open(store.clone(), config).await;
        assert_fails(opened, InvalidInput, &["\"ids\"", why]);
    }
    assert_empty(store).await;
}

#[tokio::test]
async fn a_bad_snowflake_setting_is_named() {
    let store = MemoryStore::new();
    let new = || SnowflakeConfig::new("ids").create_if_missing(true);
    let unborn = "timestamp:41,epoch_ms:99999999999999".parse().unwrap();
    for (config, why) in [
        (new().datacenter(0).worker(32), "worker 32 does not fit"),
        (new().worker(32), "worker 32 does not fit"),
        (new().datacenter(32), "datacenter 32 does not fit"),
        (new().layout(Layout::JS_SAFE).datacenter(1), "datacenter 1"),
        (new().worker(1), "pinned datacenter"),
        (new().lease(ms(99)), "lease"),
        (new().lease(Duration::MAX), "lease"),
        (new().layout(unborn), "in the future"),
        (new().timeout(Duration::ZERO), "timeout"),
    ] {
        let opened = Snowflake::open(store.clone(), config).await;
        assert_fails(opened, InvalidInput, &["\"ids\"", why]);
    }
    assert_empty(store).await;
}

#[tokio::test]
async fn a_bad_change_leaves_a_sequence_as_it_was() {
    let store = MemoryStore::new();
    let config = SequenceConfig::new("ids").start(5).max(20).cache(10);
    let handle = Sequence::create(store.clone(), config).await.unwrap();
    handle.next_value().await.unwrap();
    let before = record(&store, "ids").await;
    for (change, why) in [
        (Alteration::new().increment(0), "increment"),
        (Alteration::new().min(20), "min 20"),
        (Alteration::new().min(6), "start 5"),
        (Alteration::new().max(13), "current value 14"),
    ] {
        assert_fails(handle.alter(change).await, InvalidInput, &[why]);
    }
    assert_fails(handle.restart_with(0).await, InvalidInput, &["min 1"]);
    assert_fails(handle.advance_past(21).await, InvalidInput, &["max 20"]);
    assert_eq!(record(&store, "ids").await, before);
    assert_eq!(handle.next_value().await.unwrap(), 6);
}

#[tokio::test]
async fn a_name_must_be_free_to_create_and_of_its_kind_to_open() {
    let store = MemoryStore::new();
    assert_fails(HiLo::open(store.clone(), "a").await, NotFound, &["\"a\""]);
    assert_fails(Sequence::open(store.clone(), "a").await, NotFound, &[]);
    assert_fails(Snowflake::open(store.clone(), "a").await, NotFound, &[]);
    HiLo::create(store.clone(), "a").await.unwrap();
    Snowflake::create(store.clone(), "b").await.unwrap();

    let taken = Sequence::create(store.clone(), "a").await;
    assert_fails(taken, AlreadyExists, &["\"a\""]);
    let opened = Sequence::open(store.clone(), "a").await;
    assert_fails(opened, Mismatch, &["a hilo, not a sequence"]);
    let opened = Snowflake::open(store.clone(), "a").await;
    assert_fails(opened, Mismatch, &["a hilo, not a snowflake"]);
    let opened = HiLo::open(store.clone(), "b").await;
    assert_fails(opened, Mismatch, &["a snowflake, not a hilo"]);
    let config = SnowflakeConfig::new("b").layout(Layout::DISCORD);
    let opened = Snowflake::open(store, config).await;
    assert_fails(opened, Mismatch, &["twitter", "discord"]);
}

#[tokio::test]
async fn extreme_settings_and_counts_never_panic() {
    let refills = [Refill::adaptive(), Refill::fixed(u64::MAX)];
    let sizes = [1, 3, 1 << 62, i64::MAX as u64];
    for (refill, size) in refills.into_iter().flat_map(|a| sizes.map(|b| (a, b))) {
        for start in [1, i64::MAX - 1] {
            let config = HiLoConfig::new("ids").start(start).increment_size(size);
            let config = config.refill(refill).timeout(secs(u64::MAX));
            let handle = HiLo::create(MemoryStore::new(), config).await.unwrap();
            assert_fails(handle.next_range(usize::MAX).await, Exhausted, &[]);
            assert!(handle.next_range(0).await.unwrap().is_empty());
            handle.advance_past(i64::MIN).await.unwrap();
            assert_eq!(handle.next_id().await.unwrap(), start);
            handle.advance_past(i64::MAX).await.unwrap();
            assert_fails(handle.local().next_id().await, Exhausted, &[]);
        }
    }
}
