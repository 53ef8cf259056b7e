//! Handles that outlive their runtime, or have none.

use futures_util::FutureExt;
use futures_util::future::join_all;
use id_core::testing::{Faults, FaultyStore, ManualClock};
use id_core::{ErrorKind, HiLo, MemoryStore, Sequence, Snowflake, SnowflakeConfig};
use tokio::runtime::Runtime;

use super::{adaptive, create, fixed};
use crate::support::{assert_fails, draw, ms, paused_runtime, secs, start_time};

/// A handle with nothing to draw, whose refill is under way on the returned runtime.
fn caught_in_a_refill() -> (Runtime, FaultyStore, HiLo) {
    let runtime = paused_runtime();
    let (store, handle) = runtime.block_on(async {
        let (store, handle) = create(adaptive()).await;
        handle.next_id().await.unwrap();
        store.set_faults(Faults::none().hang(1.0));
        draw(32, || handle.next_id()).await;
        assert_eq!((handle.stats().held, store.calls().faults), (0, 1));
        store.set_faults(Faults::none());
        (store, handle)
    });
    (runtime, store, handle)
}

#[test]
fn a_handle_whose_runtime_has_gone_works_on_the_next() {
    let (first, _, handle) = caught_in_a_refill();
    drop(first);
    assert_eq!(paused_runtime().block_on(handle.next_id()).unwrap(), 34);
}

#[test]
fn a_refill_on_a_runtime_that_nobody_drives_costs_one_timeout() {
    let (_idle, _, handle) = caught_in_a_refill();
    paused_runtime().block_on(async {
        assert_fails(handle.next_id().await, ErrorKind::Unavailable, &["5s"]);
        assert_eq!(handle.next_id().await.unwrap(), 34);
    });
}

#[test]
fn waiters_that_time_out_do_not_keep_ending_the_refill_that_took_over() {
    let (_idle, store, handle) = caught_in_a_refill();
    store.set_faults(Faults::none().delay(ms(10)));
    let caller = async |index: u64| {
        tokio::time::sleep(ms(index)).await;
        handle.next_id().await
    };
    let results = paused_runtime().block_on(join_all((0..50).map(caller)));
    for result in &results[21..] {
        assert!(result.is_ok(), "{result:?}");
    }
}

#[test]
fn without_a_runtime_held_ids_flow_and_then_an_error_says_why() {
    let (_, handle) = paused_runtime().block_on(create(fixed(2)));
    paused_runtime().block_on(handle.next_id()).unwrap();
    assert_eq!(handle.next_id().now_or_never().unwrap().unwrap(), 2);
    let result = handle.next_id().now_or_never().unwrap();
    assert_fails(result, ErrorKind::Unavailable, &["tokio runtime"]);
    let opened = HiLo::open(MemoryStore::new(), "ids").now_or_never();
    assert_fails(opened.unwrap(), ErrorKind::Unavailable, &["id-sync"]);
}

#[test]
fn a_snowflake_whose_runtime_has_gone_renews_on_the_next() {
    let clock = ManualClock::new(start_time());
    let config = SnowflakeConfig::new("ids").clock(clock.clone());
    let created = paused_runtime().block_on(Snowflake::create(MemoryStore::new(), config));
    let handle = created.unwrap();
    clock.advance(secs(60));
    let id = paused_runtime().block_on(handle.next_id()).unwrap();
    let issued_at = handle.layout().decode(id).unwrap().timestamp;
    assert_eq!(issued_at, start_time() + secs(60));
}

#[tokio::test]
async fn handles_and_their_futures_move_between_threads() {
    fn shared<T: Clone + Send + Sync + std::fmt::Debug>(handle: T) -> String {
        format!("{handle:?}")
    }
    let task = tokio::spawn(async {
        let store = MemoryStore::new();
        let hilo = HiLo::create(store.clone(), "a").await?;
        hilo.advance_past(hilo.local().next_id().await?).await?;
        let sequence = Sequence::create(store.clone(), "b").await?;
        sequence.restart_with(sequence.next_value().await?).await?;
        let snowflake = Snowflake::create(store, "c").await?;
        snowflake.next_ids(2).await?;
        snowflake.close().await?;
        Ok::<_, id_core::Error>([shared(hilo), shared(sequence), shared(snowflake)])
    });
    let expected = [r#"HiLo("a")"#, r#"Sequence("b")"#, r#"Snowflake("c")"#];
    assert_eq!(task.await.unwrap().unwrap(), expected);
}
