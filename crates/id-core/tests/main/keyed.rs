//! A counter for each key.

use futures_util::future::join_all;
use id_core::ErrorKind::{AlreadyExists, InvalidInput, NotFound, Unavailable};
use id_core::testing::Faults;
use id_core::{HiLoConfig, Keyed, Sequence, SequenceConfig};
use tokio::time::{Instant, timeout};

use crate::support::{ForgetfulStore, assert_fails, faulty_store, ms, outage, secs};

fn numbers() -> SequenceConfig {
    SequenceConfig::new("no").create_if_missing(true)
}

async fn next(keyed: &Keyed<Sequence>, key: impl ToString) -> i64 {
    keyed
        .get(&key.to_string())
        .await
        .unwrap()
        .next_value()
        .await
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn many_callers_share_one_opening_and_its_error_is_not_kept() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers());
    store.set_faults(outage());
    let began = Instant::now();
    for opened in join_all((0..50).map(|_| keyed.get("a"))).await {
        assert_fails(opened, Unavailable, &["\"no/a\"", "injected"]);
    }
    assert_eq!(began.elapsed(), secs(5));

    store.set_faults(Faults::none().delay(ms(10)));
    assert!(timeout(ms(1), keyed.get("a")).await.is_err());
    let before = store.calls().total;
    let handles = join_all((0..50).map(|_| keyed.get("a"))).await;
    assert_eq!(
        store.calls().total - before,
        3,
        "one read, one creation and one more read"
    );
    assert!(
        handles
            .iter()
            .all(|it| it.as_ref().unwrap().name() == "no/a")
    );
}

#[tokio::test(start_paused = true)]
async fn only_handles_that_nobody_holds_are_evicted_and_only_beyond_the_capacity() {
    for capacity in [1, 100] {
        let keyed = Keyed::new(faulty_store(), numbers().cache(10)).capacity(capacity);
        for expected in 1..=2 {
            for key in 0..capacity {
                assert_eq!(next(&keyed, key).await, expected);
            }
        }
        let held = keyed.get("0").await.unwrap();
        for key in capacity..1000 {
            next(&keyed, key).await;
        }
        assert_eq!(
            (next(&keyed, 0).await, held.next_value().await.unwrap()),
            (3, 4)
        );
        let open = (0..1000).filter(|key| keyed.try_get(&key.to_string()).is_some());
        assert!(open.count() <= capacity + 1);
        assert_eq!(next(&keyed, 500).await, 11, "what it had cached is a gap");
    }
}

#[tokio::test(start_paused = true)]
async fn a_guarded_sequence_needs_create_and_a_paced_hilo_does_not() {
    let store = ForgetfulStore::new();
    let keyed = Keyed::new(store.clone(), numbers());
    assert_fails(keyed.get("a").await, NotFound, &["create"]);
    keyed.create("a").await.unwrap();
    assert_eq!(next(&keyed, "a").await, 1);
    assert_fails(keyed.create("a").await, AlreadyExists, &[]);

    let config = HiLoConfig::new("ids")
        .create_if_missing(true)
        .clock(store.clock.clone());
    let ids = Keyed::new(store, config);
    assert!(ids.get("a").await.unwrap().next_id().await.unwrap() > 1);
}

#[tokio::test]
async fn a_bad_key_is_refused() {
    let keyed = Keyed::new(faulty_store(), numbers());
    assert_fails(keyed.get("").await, InvalidInput, &["empty"]);
    assert_fails(keyed.get("a\u{1f}0").await, InvalidInput, &["control"]);
    assert_fails(keyed.get(&"a".repeat(253)).await, InvalidInput, &["255"]);
}

#[tokio::test]
async fn any_capacity_works() {
    for capacity in [0, usize::MAX] {
        let keyed = Keyed::new(faulty_store(), numbers()).capacity(capacity);
        assert_eq!([next(&keyed, "a").await, next(&keyed, "a").await], [1, 2]);
    }
}
