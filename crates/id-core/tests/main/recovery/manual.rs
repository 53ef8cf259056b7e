//! Counters that wait for an operator.

use id_core::ErrorKind::{InDoubt, InvalidInput, NotFound};
use id_core::admin::{self, State};
use id_core::testing::{Faults, FaultyStore};
use id_core::{Alteration, HiLo, HiLoConfig, Recovery, Refill, Sequence, SequenceConfig};
use tokio::time::sleep;

use super::state;
use crate::support::{ForgetfulStore, assert_fails, draw, ms, record};

fn config() -> HiLoConfig {
    let config = HiLoConfig::new("ids").recovery(Recovery::Manual);
    config.refill(Refill::fixed(1000))
}

/// A handle that has used 3,000 IDs, on a store that has gone back to 1,000.
async fn rolled_back(store: &ForgetfulStore) -> HiLo {
    let handle = HiLo::create(store.clone(), config()).await.unwrap();
    handle.next_range(1000).await.unwrap();
    let at_1000 = store.version();
    handle.next_range(2000).await.unwrap();
    store.roll_back(at_1000);
    handle
}

#[tokio::test(start_paused = true)]
async fn in_doubt_says_what_happened_how_far_it_got_and_what_to_do() {
    let store = ForgetfulStore::new();
    let handle = rolled_back(&store).await;
    let remedy = "idctl recover NAME --past VALUE";
    let newcomer = HiLo::open(store.clone(), "ids").await;
    let words = ["\"ids\"", "restarted", "up to 1000", remedy];
    assert_fails(newcomer, InDoubt, &words);
    let words = ["\"ids\"", "gone back", "up to 3000", remedy];
    assert_fails(handle.next_id().await, InDoubt, &words);
    // The handle has put what it knew on record.
    assert_fails(HiLo::open(store, "ids").await, InDoubt, &words);
}

#[tokio::test(start_paused = true)]
async fn a_mark_that_went_back_stops_everyone_even_on_a_trusted_store() {
    let store = ForgetfulStore::new().trusted();
    let handle = rolled_back(&store).await;
    assert_fails(handle.next_id().await, InDoubt, &["gone back"]);
    assert_fails(HiLo::open(store.clone(), "ids").await, InDoubt, &["3000"]);
    assert_fails(handle.advance_past(5000).await, InDoubt, &[]);
    let described = admin::describe(store.clone(), "ids").await.unwrap();
    assert_eq!(
        (described.state, described.position),
        (State::InDoubt, None)
    );
    admin::recover(store, "ids", 5000).await.unwrap();
    assert_eq!(handle.next_id().await.unwrap(), 5001);
}

#[tokio::test(start_paused = true)]
async fn a_discarded_grant_does_not_hide_that_the_mark_went_back() {
    let store = ForgetfulStore::new().trusted();
    let handle = rolled_back(&store).await;
    assert_fails(handle.next_range(9000).await, InDoubt, &["gone back"]);
}

#[tokio::test(start_paused = true)]
async fn recover_refuses_what_it_cannot_make_safe() {
    let store = ForgetfulStore::new();
    let recover = |past| admin::recover(store.clone(), "ids", past);
    assert_fails(recover(5000).await, NotFound, &["\"ids\""]);
    let handle = rolled_back(&store).await;
    assert_fails(handle.next_id().await, InDoubt, &[]);

    let before = record(&store, "ids").await;
    assert_fails(recover(2999).await, InvalidInput, &["3000", "too low"]);
    assert_eq!(record(&store, "ids").await, before);
    recover(3000).await.unwrap();
    assert_fails(recover(9000).await, InvalidInput, &["not in doubt"]);
    assert_eq!(handle.next_id().await.unwrap(), 3001);
}

#[tokio::test(start_paused = true)]
async fn recover_applies_only_to_the_doubt_that_it_read() {
    let store = ForgetfulStore::new();
    rolled_back(&store).await;
    let slow = FaultyStore::new(store.clone(), 0);
    slow.set_faults(Faults::none().delay(ms(10)));
    let lose_again = async {
        sleep(ms(15)).await;
        store.restart();
    };
    let (recovered, ()) = tokio::join!(admin::recover(slow, "ids", 5000), lose_again);
    assert_fails(recovered, InDoubt, &["changed during the recovery"]);
    assert_eq!(state(&store).await, State::InDoubt);
}

#[tokio::test(start_paused = true)]
async fn after_a_flush_only_an_explicit_create_brings_it_back() {
    let store = ForgetfulStore::new();
    let handle = rolled_back(&store).await;
    store.flush();
    assert_fails(handle.next_id().await, NotFound, &[]);
    let hilo = HiLo::open(store.clone(), config().create_if_missing(true)).await;
    assert_fails(hilo, NotFound, &["idctl create", "durability=trusted"]);
    let sequence = SequenceConfig::new("ids").create_if_missing(true);
    let sequence = Sequence::open(store.clone(), sequence).await;
    assert_fails(sequence, NotFound, &["idctl create"]);

    HiLo::create(store, config().start(9001)).await.unwrap();
    assert_eq!(handle.next_id().await.unwrap(), 9001);
}

#[tokio::test(start_paused = true)]
async fn a_sequence_in_doubt_changes_only_by_recover() {
    let store = ForgetfulStore::new();
    let config = SequenceConfig::new("ids").increment(-10);
    let handle = Sequence::create(store.clone(), config).await.unwrap();
    let unused = store.version();
    assert_eq!(draw(3, || handle.next_value()).await, [-1, -11, -21]);
    store.roll_back(unused);
    for result in [
        handle.next_value().await.map(drop),
        handle.restart().await,
        handle.alter(Alteration::new().increment(-1)).await,
        handle.advance_past(-100).await,
    ] {
        assert_fails(result, InDoubt, &["up to -21"]);
    }
    admin::recover(store, "ids", -100).await.unwrap();
    assert_eq!(handle.next_value().await.unwrap(), -101);
}
