//! Callers that wait for one refill.

use futures_util::FutureExt;
use futures_util::future::join_all;
use id_core::testing::{Faults, FaultyStore};
use id_core::{ErrorKind, HiLo};

use super::{create, fixed};
use crate::support::{assert_distinct, assert_fails, ms};

async fn slow_blocks_of_five() -> (FaultyStore, HiLo) {
    let (store, handle) = create(fixed(5)).await;
    store.set_faults(Faults::none().delay(ms(10)));
    (store, handle)
}

async fn assert_a_thousand_tasks_finish(store: &FaultyStore, handle: &HiLo) {
    let task = |handle: HiLo| tokio::spawn(async move { handle.next_id().await });
    let results = join_all(vec![handle.clone(); 1000].into_iter().map(task)).await;
    let ids: Vec<i64> = results.into_iter().map(|it| it.unwrap().unwrap()).collect();
    assert_distinct(&ids);
    let calls = store.calls();
    assert_eq!(calls.most_at_once, 1);
    assert!(calls.reservations <= 2, "{calls:?}");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_starter_holds_up_nobody() {
    let (store, handle) = slow_blocks_of_five().await;
    let mut starter = Box::pin(handle.next_id());
    assert!((&mut starter).now_or_never().is_none());
    let drop_it = async {
        tokio::time::sleep(ms(5)).await;
        drop(starter);
    };
    tokio::join!(assert_a_thousand_tasks_finish(&store, &handle), drop_it);
}

#[tokio::test(start_paused = true)]
async fn a_starter_that_is_never_polled_again_holds_up_nobody() {
    let (store, handle) = slow_blocks_of_five().await;
    let mut starter = Box::pin(handle.next_id());
    assert!((&mut starter).now_or_never().is_none());
    assert_a_thousand_tasks_finish(&store, &handle).await;
    assert_eq!(starter.await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn waiting_ranges_share_one_reservation() {
    let (store, handle) = slow_blocks_of_five().await;
    let ranges = join_all([3, 100, 1].map(|count| handle.next_range(count))).await;
    let ids = ranges.into_iter().flat_map(Result::unwrap);
    assert!(ids.eq(1..=104));
    assert_eq!(store.calls().reservations, 1);
}

#[tokio::test(start_paused = true)]
async fn a_range_that_cannot_fit_fails_alone() {
    let (_, handle) = create(fixed(5).max(20)).await;
    let ranges = join_all([3, 100, 4].map(|count| handle.next_range(count))).await;
    let [first, too_large, last] = ranges.try_into().unwrap();
    assert_fails(too_large, ErrorKind::Exhausted, &["\"ids\""]);
    assert!(first.unwrap().into_iter().chain(last.unwrap()).eq(1..=7));
}

#[tokio::test(start_paused = true)]
async fn the_last_ids_go_to_the_first_waiters() {
    let (_, handle) = create(fixed(5).max(7)).await;
    let results = join_all((0..20).map(|_| handle.next_id())).await;
    let results = results.into_iter().map(|it| it.map_err(|it| it.kind()));
    let expected = (1..=7).map(Ok).chain([Err(ErrorKind::Exhausted); 13]);
    assert_eq!(Vec::from_iter(results), Vec::from_iter(expected));
}
