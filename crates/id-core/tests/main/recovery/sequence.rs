//! A sequence whose store goes back.

use id_core::ErrorKind::InDoubt;
use id_core::{Alteration, Sequence, SequenceConfig, admin};

use crate::support::{ForgetfulStore, assert_fails, draw};

fn by(increment: i64) -> Alteration {
    Alteration::new().increment(increment)
}

#[tokio::test(start_paused = true)]
async fn a_mark_that_went_back_stops_everyone_even_on_a_trusted_store() {
    // The larger range is a discarded grant that lifts the mark above the handle's own again.
    for count in [1, 100] {
        let store = ForgetfulStore::new().trusted();
        let handle = Sequence::create(store.clone(), "ids").await.unwrap();
        draw(5, || handle.next_value()).await;
        let at_5 = store.version();
        assert_eq!(draw(5, || handle.next_value()).await, [6, 7, 8, 9, 10]);
        store.roll_back(at_5);
        assert_fails(handle.next_range(count).await, InDoubt, &["gone back"]);
        assert_fails(Sequence::open(store.clone(), "ids").await, InDoubt, &[]);

        admin::recover(store, "ids", 7).await.unwrap();
        assert!(handle.next_value().await.unwrap() > 10);
    }
}

#[tokio::test(start_paused = true)]
async fn a_revision_that_comes_back_is_a_loss_and_a_restart_is_not() {
    let store = ForgetfulStore::new().trusted();
    let handle = Sequence::create(store.clone(), "ids").await.unwrap();
    let other = Sequence::open(store.clone(), "ids").await.unwrap();
    assert_eq!(draw(2, || handle.next_value()).await, [1, 2]);
    other.restart().await.unwrap();
    assert_eq!(handle.next_value().await.unwrap(), 1);

    let unaltered = store.version();
    other.alter(by(2)).await.unwrap();
    assert_eq!(handle.next_value().await.unwrap(), 3);
    store.roll_back(unaltered);
    assert_fails(handle.next_value().await, InDoubt, &["up to 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_recovery_holds_when_a_lost_alter_is_made_again() {
    // The store goes back to before the alter, or to the middle of it.
    for kept_writes in [0, 1] {
        let store = ForgetfulStore::new();
        let config = SequenceConfig::new("ids").increment(10);
        let handle = Sequence::create(store.clone(), config).await.unwrap();
        assert_eq!(handle.next_value().await.unwrap(), 1);
        let unaltered = store.version();
        handle.alter(by(1)).await.unwrap();
        assert_eq!(handle.next_range(7).await.unwrap().last(), Some(8));

        store.roll_back(unaltered + kept_writes);
        admin::recover(store.clone(), "ids", 8).await.unwrap();
        let handle = Sequence::open(store, "ids").await.unwrap();
        handle.alter(by(1)).await.unwrap();
        assert!(handle.next_value().await.unwrap() > 8);
    }
}

#[tokio::test(start_paused = true)]
async fn an_advance_holds_across_an_alter() {
    for (max, next) in [(100, 11), (9, 9)] {
        let config = SequenceConfig::new("ids").increment(10).max(max);
        let handle = Sequence::create(ForgetfulStore::new(), config).await;
        let handle = handle.unwrap();
        handle.advance_past(8).await.unwrap();
        handle.alter(by(1)).await.unwrap();
        assert_eq!(handle.next_value().await.unwrap(), next);
    }
}

#[tokio::test(start_paused = true)]
async fn an_advance_stays_in_the_lap_that_callers_are_in_whatever_the_cache() {
    for (cache, drawn, next) in [(1, 6, 1), (10, 6, 1), (10, 2, 100), (10, 7, 100)] {
        let config = SequenceConfig::new("ids").start(95).max(100).cycle(true);
        let handle = Sequence::create(ForgetfulStore::new(), config.cache(cache)).await;
        let handle = handle.unwrap();
        draw(drawn, || handle.next_value()).await;
        handle.advance_past(99).await.unwrap();
        assert_eq!(handle.next_value().await.unwrap(), next, "{cache} {drawn}");
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_lost_is_refused_once_a_client_has_seen_a_loss_even_of_one_value() {
    let store = id_core::MemoryStore::new();
    let sequence = id_core::Sequence::create(store.clone(), "s").await.unwrap();
    sequence.next_value().await.unwrap();
    crate::support::tamper(&store, "s", |record| record.mark = 0).await;
    assert!(sequence.next_value().await.is_err());
    let outcomes = id_core::admin::Bulk::new(store)
        .recover_with_nothing_lost("")
        .await
        .unwrap();
    let error = outcomes[0].result.as_ref().unwrap_err();
    assert!(error.problem().contains("something was lost"), "{error}");
}
