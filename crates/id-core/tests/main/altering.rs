//! Changing a counter's type, start or max under running handles.

use id_core::ErrorKind::{Exhausted, InvalidInput, Mismatch};
use id_core::IntegerType::{I16, I32, I64, U8};
use id_core::admin::{self, Settings};
use id_core::{Alteration, HiLo, HiLoConfig, MemoryStore, Refill, Sequence, SequenceConfig};

use crate::support::assert_fails;

#[tokio::test]
async fn a_handle_that_left_the_max_out_carries_on_and_one_that_gave_it_stops() {
    let (store, config) = (
        MemoryStore::new(),
        HiLoConfig::new("ids").refill(Refill::fixed(1)),
    );
    let strict = HiLo::create(store.clone(), config.clone().max(2))
        .await
        .unwrap();
    let easy = HiLo::open(store.clone(), config).await.unwrap();
    easy.next_range(2).await.unwrap();
    assert_fails(easy.next_id().await, Exhausted, &["idctl alter"]);
    admin::alter(store, "ids", Alteration::new().max(9))
        .await
        .unwrap();
    assert_eq!((easy.next_id().await.unwrap(), easy.stats().span), (3, 9));
    assert_fails(strict.next_id().await, Mismatch, &["max"]);
}

#[tokio::test]
async fn every_valid_change_is_made_whatever_order_its_swaps_need() {
    let (new, change) = (|| SequenceConfig::new("s"), Alteration::new());
    let (low, high) = (i64::from(i32::MIN), i64::from(i32::MAX));
    // Each sequence is restarted with the second number. Then its type, start, min and max.
    for (config, current, alteration, expected) in [
        (
            new().integer_type(I32),
            high,
            change.integer_type(I64),
            (I64, 1, 1, i64::MAX),
        ),
        (
            new().integer_type(I32).max(50),
            7,
            change.integer_type(I64),
            (I64, 1, 1, 50),
        ),
        (
            new().integer_type(I16).increment(-1),
            -7,
            change.integer_type(I32),
            (I32, -1, low, -1),
        ),
        (
            new().integer_type(U8).min(0),
            7,
            change.integer_type(I16),
            (I16, 0, 0, 32767),
        ),
        (new(), 7, change.integer_type(I32), (I32, 1, 1, high)),
        (new(), 3, change.start(3).min(3), (I64, 3, 3, i64::MAX)),
        (
            new().max(10),
            7,
            change.start(500).max(900),
            (I64, 500, 1, 900),
        ),
        (
            new().max(10),
            7,
            change.start(500).min(5).max(900),
            (I64, 500, 5, 900),
        ),
        (new(), 7, change.start(9), (I64, 9, 1, i64::MAX)),
    ] {
        let store = MemoryStore::new();
        let sequence = Sequence::create(store.clone(), config).await.unwrap();
        sequence.restart_with(current).await.unwrap();
        sequence.alter(alteration).await.unwrap();
        let settings = admin::describe(store, "s").await.unwrap().settings;
        let Settings::Sequence {
            integer_type,
            start,
            min,
            max,
            ..
        } = settings
        else {
            panic!("{settings:?}");
        };
        assert_eq!((integer_type, start, min, max), expected);
        assert_eq!(sequence.next_value().await.unwrap(), current);
    }
}

#[tokio::test]
async fn an_invalid_change_leaves_the_sequence_as_it_was() {
    let store = MemoryStore::new();
    let sequence = Sequence::create(store.clone(), SequenceConfig::new("s").min(1).start(1))
        .await
        .unwrap();
    sequence.restart_with(70_000).await.unwrap();
    let before = admin::describe(store.clone(), "s").await.unwrap();
    for (alteration, words) in [
        (Alteration::new().integer_type(I16), "current value"),
        (
            Alteration::new().integer_type(I32).max(1 << 40),
            "does not fit",
        ),
        (Alteration::new().start(0), "start 0"),
    ] {
        assert_fails(sequence.alter(alteration).await, InvalidInput, &[words]);
        assert_eq!(admin::describe(store.clone(), "s").await.unwrap(), before);
    }
}
