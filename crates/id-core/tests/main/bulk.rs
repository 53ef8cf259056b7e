//! Many counters in one call.

use std::sync::mpsc;

use id_core::admin::{self, Bulk, IfMissing, State};
use id_core::testing::{Faults, FaultyStore};
use id_core::{Alteration, ErrorKind, HiLo, MemoryStore, Sequence, SequenceConfig};
use tokio::time::{Instant, timeout};

use crate::support::{ForgetfulStore, assert_fails, faulty_store, ms, outage, secs};

fn rows(count: i64) -> Vec<(String, i64)> {
    Vec::from_iter((0..count).map(|number| (format!("t/{number:05}"), number)))
}

fn row(name: &str, past: i64) -> Vec<(String, i64)> {
    vec![(name.into(), past)]
}

#[tokio::test(start_paused = true)]
async fn an_outage_fails_the_call_soon_and_loses_no_outcome() {
    for count in [20, 3000] {
        let store = faulty_store();
        let bulk = Bulk::new(store.clone());
        bulk.advance(rows(count), IfMissing::CreateSequence)
            .await
            .unwrap();
        let (sender, outcomes) = mpsc::channel();
        let failing = store.clone();
        let bulk = bulk.on_outcome(move |outcome| {
            sender.send(outcome.clone()).unwrap();
            if outcome.name == "t/00009" {
                failing.set_faults(outage());
            }
        });
        let began = Instant::now();
        let stopped = bulk.drop("t/").await;
        assert!(began.elapsed() < secs(11), "{:?}", began.elapsed());
        let dropped = outcomes
            .try_iter()
            .filter(|outcome| outcome.result.is_ok())
            .count();
        let how_far = format!("stopped after {dropped} of {count} counters");
        assert_fails(stopped, ErrorKind::Unavailable, &[&how_far]);
        store.set_faults(Faults::none());
        let left = admin::list(store, "").await.unwrap().len();
        assert!(
            dropped >= 10 && dropped + left == count as usize,
            "{dropped} {left}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_between_two_steps_holds_after_an_alter() {
    let store = MemoryStore::new();
    let sequence = Sequence::create(store.clone(), SequenceConfig::new("s").increment(10));
    let sequence = sequence.await.unwrap();
    assert_eq!(sequence.next_value().await.unwrap(), 1);
    let bulk = Bulk::new(store);
    for changed in [1, 0] {
        let outcomes = bulk.advance(row("s", 5), IfMissing::Refuse).await.unwrap();
        assert_eq!(outcomes.len(), changed);
    }
    sequence
        .alter(Alteration::new().increment(1))
        .await
        .unwrap();
    assert!(sequence.next_value().await.unwrap() > 5);
}

#[tokio::test(start_paused = true)]
async fn an_advance_ends_no_doubt() {
    let store = ForgetfulStore::new();
    Sequence::create(store.clone(), "s").await.unwrap();
    store.restart();
    let bulk = Bulk::new(store.clone());
    let refused = bulk.advance(row("s", 5), IfMissing::CreateSequence).await;
    assert_fails(
        refused,
        ErrorKind::InvalidInput,
        &["nothing was changed", "in doubt"],
    );
    assert_eq!(
        admin::describe(store, "s").await.unwrap().state,
        State::InDoubt
    );
}

#[tokio::test(start_paused = true)]
async fn a_creation_that_was_cut_off_is_finished_by_the_next_call() {
    let store = FaultyStore::new(ForgetfulStore::new(), 0);
    store.set_faults(Faults::none().delay(ms(10)));
    let bulk = Bulk::new(store.clone());
    // Time for the check and the first write.
    let cut_off = timeout(ms(25), bulk.advance(row("s", 5), IfMissing::CreateSequence));
    assert!(cut_off.await.is_err());
    let counter = admin::describe(store.clone(), "s").await.unwrap();
    assert_eq!(counter.state, State::InDoubt);
    assert!(bulk.advance(row("s", 7), IfMissing::Refuse).await.is_err());
    bulk.advance(row("s", 7), IfMissing::CreateSequence)
        .await
        .unwrap();
    let sequence = Sequence::open(store, "s").await.unwrap();
    assert_eq!(sequence.next_value().await.unwrap(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_counter_that_another_creates_meanwhile_is_advanced() {
    let store = MemoryStore::new();
    let slow = FaultyStore::new(store.clone(), 0);
    slow.set_faults(Faults::none().delay(ms(10)));
    let bulk = Bulk::new(slow);
    let create = async {
        tokio::time::sleep(ms(15)).await;
        Sequence::create(store, "s").await.unwrap()
    };
    let (outcomes, sequence) =
        tokio::join!(bulk.advance(row("s", 5), IfMissing::CreateSequence), create);
    assert!(outcomes.unwrap()[0].result.is_ok());
    assert_eq!(sequence.next_value().await.unwrap(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_new_hilo_has_the_settings_that_create_would_give_it() {
    let guarded = ForgetfulStore::new();
    let bulk = Bulk::new(guarded.clone());
    let refused = bulk
        .advance(row("h", i64::MAX), IfMissing::CreateHiLo)
        .await;
    assert_fails(refused, ErrorKind::InvalidInput, &["paced"]);

    for (store, prefix) in [(guarded.trusted(), "trusted"), (guarded, "guarded")] {
        let [seeded, created] = ["seeded", "created"].map(|name| format!("{prefix}/{name}"));
        let bulk = Bulk::new(store.clone());
        bulk.advance(row(&seeded, 5), IfMissing::CreateHiLo)
            .await
            .unwrap();
        HiLo::create(store.clone(), &*created).await.unwrap();
        let [created, seeded] = bulk.describe(prefix).await.unwrap().try_into().unwrap();
        let [created, seeded] = [created, seeded].map(|outcome| outcome.result.unwrap());
        assert_eq!(seeded.settings, created.settings);
        assert_eq!(seeded.state, State::Ready);
        assert!(seeded.position >= Some(5));
    }
}
