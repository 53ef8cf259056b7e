//! A store that fails, hangs or loses replies, and comes back.

use futures_util::future::join_all;
use id_core::testing::Faults;
use id_core::{ErrorKind, HiLo, HiLoConfig, MemoryStore, Refill};
use tokio::time::{Instant, sleep};

use super::{adaptive, create, fixed};
use crate::support::{Logs, TokioClock, assert_fails, draw, live_tasks, ms, outage, secs, tamper};

/// 50 callers, `apart_ms` apart, on a store that never answers.
async fn assert_all_fail_on_time(config: HiLoConfig, apart_ms: u64) {
    let (store, handle) = create(config.timeout(ms(200))).await;
    store.set_faults(Faults::none().hang(1.0));
    let caller = async |index: u64| {
        sleep(ms(index * apart_ms)).await;
        let began = Instant::now();
        let result = handle.next_id().await;
        assert_fails(result, ErrorKind::Unavailable, &["\"ids\"", "200ms"]);
        assert_eq!(began.elapsed(), ms(200));
    };
    join_all((0..50).map(caller)).await;

    store.set_faults(Faults::none());
    let began = Instant::now();
    assert_eq!(handle.next_id().await.unwrap(), 1);
    assert_eq!(began.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_never_answers_fails_every_waiter_on_time() {
    assert_all_fail_on_time(fixed(5), 0).await;
    assert_all_fail_on_time(adaptive(), 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_times_out_does_not_cut_short_later_ones() {
    for apart_ms in [1, 3, 10, 70] {
        assert_all_fail_on_time(fixed(5), apart_ms).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_request_is_replaced_in_time_for_later_callers() {
    let (store, handle) = create(fixed(5).timeout(ms(200))).await;
    store.set_faults(Faults::none().hang(1.0));
    let caller = async |index: u64| {
        sleep(ms(index)).await;
        if index == 100 {
            store.set_faults(Faults::none().delay(ms(20)));
        }
        handle.next_id().await
    };
    let results = join_all((0..150).map(caller)).await;
    for result in &results[100..] {
        assert!(result.is_ok(), "{result:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_costs_only_a_gap() {
    let (store, handle) = create(fixed(100)).await;
    store.set_faults(Faults::none().lose_reply(1.0));
    let heal = async {
        sleep(ms(1)).await;
        store.set_faults(Faults::none());
    };
    let (ids, ()) = tokio::join!(draw(100, || handle.next_id()), heal);
    assert_eq!(ids, Vec::from_iter(101..=200));
    assert_eq!(store.calls().reservations, 2);
}

#[tokio::test(start_paused = true)]
async fn held_ids_outlast_an_outage_and_the_handle_comes_back() {
    let logs = Logs::capture();
    let (store, handle) = create(adaptive()).await;
    handle.next_id().await.unwrap();
    let held = handle.stats().held as i64;
    store.set_faults(outage());

    let began = Instant::now();
    let ids = draw(held as usize, || handle.next_id()).await;
    assert_eq!((ids, began.elapsed()), ((2..=held + 1).collect(), ms(0)));
    let result = handle.next_id().await;
    assert_fails(result, ErrorKind::Unavailable, &["injected fault"]);
    assert_eq!(began.elapsed(), secs(5));
    let attempts = store.calls().faults;
    assert!((10..60).contains(&attempts), "{attempts} attempts");
    logs.assert_lines(1, &["WARN", "retrying"]);

    store.set_faults(Faults::none());
    assert_eq!(handle.next_id().await.unwrap(), held + 2);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_caller_rides_out_a_short_outage() {
    let (store, handle) = create(fixed(5)).await;
    store.set_faults(outage());
    let heal = async {
        sleep(secs(3)).await;
        store.set_faults(Faults::none());
    };
    assert_eq!(tokio::join!(handle.next_id(), heal).0.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn open_fails_after_its_timeout() {
    let (store, _) = create(adaptive()).await;
    for faults in [outage(), Faults::none().hang(1.0)] {
        store.set_faults(faults);
        let began = Instant::now();
        let opened = HiLo::open(store.clone(), adaptive().timeout(secs(1))).await;
        assert_fails(opened, ErrorKind::Unavailable, &["\"ids\""]);
        assert_eq!(began.elapsed(), secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_handle_has_no_task_whatever_the_store_does() {
    for faults in [Faults::none(), outage(), Faults::none().hang(1.0)] {
        let (store, handle) = create(adaptive()).await;
        assert_eq!(live_tasks(), 0);
        handle.next_id().await.unwrap();
        store.set_faults(faults);
        draw(25, || handle.next_id()).await;
        assert_eq!(store.calls().reservations, 2, "a prefetch should begin");

        sleep(secs(11)).await;
        let calls = store.calls();
        sleep(secs(3600)).await;
        assert_eq!((live_tasks(), store.calls()), (0, calls));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_while_ids_are_held_gives_one_warning() {
    let logs = Logs::capture();
    let store = MemoryStore::new();
    let config = HiLoConfig::new("ids").refill(Refill::adaptive().at_least(1000));
    let config = config.clock(TokioClock::new());
    let ids = HiLo::create(store.clone(), config).await.unwrap();
    tamper(&store, "ids", |record| record.mark = 0).await;
    for _ in 0..900 {
        ids.next_id().await.unwrap();
        sleep(ms(100)).await;
    }
    assert!(ids.stats().failures > 1);
    logs.assert_lines(1, &["WARN", "once no ID is held", "in doubt"]);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_gets_no_answer_is_repeated_without_a_reading() {
    for faults in [outage(), Faults::none().hang(1.0)] {
        let (store, ids) = create(fixed(1)).await;
        store.set_faults(faults);
        ids.next_id().await.unwrap_err();
        store.set_faults(Faults::none());
        let before = store.calls().total;
        ids.next_id().await.unwrap();
        assert_eq!(store.calls().total, before + 1);
    }
}
