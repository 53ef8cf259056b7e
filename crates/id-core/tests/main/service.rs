//! What a service needs: draws that never wait, readiness, a reserve for outages, and figures.

use id_core::ErrorKind::{Closed, Exhausted, InvalidInput, Unavailable};
use id_core::testing::{Faults, FaultyStore};
use id_core::{
    HiLo, HiLoConfig, Refill, Sequence, SequenceConfig, Snowflake, SnowflakeConfig, admin,
};
use serde_json::json;
use tokio::time::sleep;

use crate::support::{
    ForgetfulStore, Logs, TokioClock, assert_fails, draw, faulty_store, live_tasks, ms, outage,
    paused_runtime, secs,
};

fn config(refill: Refill) -> HiLoConfig {
    HiLoConfig::new("ids")
        .refill(refill)
        .clock(TokioClock::new())
}

async fn create(config: HiLoConfig) -> (FaultyStore, HiLo) {
    let store = faulty_store();
    (store.clone(), HiLo::create(store, config).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn try_next_id_gives_whatever_is_held_and_starts_refills() {
    for refill in [Refill::adaptive(), Refill::fixed(7)] {
        let (_, hilo) = create(config(refill)).await;
        assert_eq!(hilo.try_next_id(), None);
        let mut ids = Vec::new();
        while ids.len() < 1000 {
            sleep(ms(1)).await;
            let held = hilo.stats().held;
            ids.extend((0..held).map(|_| hilo.try_next_id().unwrap()));
            assert_eq!(hilo.try_next_id(), None);
        }
        assert!(ids.iter().copied().eq(1..=ids.len() as i64));
        assert_eq!(
            (hilo.stats().waits, hilo.stats().issued),
            (0, ids.len() as u64)
        );
    }
}

#[test]
fn try_next_id_refills_from_a_plain_thread_and_after_its_runtime_has_gone() {
    let first = paused_runtime();
    let (_, hilo) = first.block_on(create(config(Refill::fixed(2))));
    assert_eq!(hilo.try_next_id(), None);
    first.block_on(async { sleep(ms(1)).await });
    assert_eq!([hilo.try_next_id(), hilo.try_next_id()], [Some(1), Some(2)]);
    drop(first);
    paused_runtime().block_on(async {
        assert_eq!(hilo.try_next_id(), None);
        sleep(ms(1)).await;
        assert_eq!(hilo.try_next_id(), Some(3));
    });
}

#[tokio::test(start_paused = true)]
async fn a_handle_that_keeps_order_reserves_nothing_ahead() {
    let (store, hilo) = create(config(Refill::fixed(1)).start(15).max(15)).await;
    let sequence = Sequence::create(store.clone(), "numbers").await.unwrap();
    hilo.ready().await.unwrap();
    sequence.ready().await.unwrap();
    assert_eq!((hilo.try_next_id(), sequence.try_next_id()), (None, None));
    sleep(secs(1)).await;
    let other = Sequence::open(store.clone(), "numbers").await.unwrap();
    assert_eq!(other.next_value().await.unwrap(), 1);
    assert_eq!(hilo.next_id().await.unwrap(), 15);

    assert_fails(hilo.ready().await, Exhausted, &["\"ids\""]);
    store.set_faults(outage());
    assert_fails(sequence.ready().await, Unavailable, &["injected"]);
}

#[tokio::test(start_paused = true)]
async fn asking_whether_it_is_ready_is_not_taken_for_a_loss() {
    let (_, hilo) = create(config(Refill::fixed(1)).start(15).increment_size(10)).await;
    hilo.ready().await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 15);
}

#[tokio::test(start_paused = true)]
async fn ready_fills_a_handle_that_may_hold_ids_and_uses_none() {
    let (store, hilo) = create(config(Refill::adaptive())).await;
    let cached = Sequence::create(store.clone(), SequenceConfig::new("numbers").cache(5))
        .await
        .unwrap();
    hilo.ready().await.unwrap();
    cached.ready().await.unwrap();
    store.set_faults(outage());
    hilo.ready().await.unwrap();
    assert_eq!(
        (hilo.try_next_id(), cached.try_next_id()),
        (Some(1), Some(1))
    );
    assert_eq!(hilo.stats().waits, 0);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_service_draws_10_000_ids_with_its_store_down() {
    let (store, hilo) = create(config(Refill::adaptive().at_least(10_000))).await;
    for _ in 0..500 {
        assert!(hilo.stats().held >= 10_000);
        hilo.next_id().await.unwrap();
        sleep(secs(60)).await;
    }
    store.set_faults(outage());
    draw(10_000, || hilo.next_id()).await;

    // With no further draw, it fills up again after an outage of any length.
    sleep(secs(600)).await;
    store.set_faults(Faults::none());
    sleep(secs(1)).await;
    assert!(hilo.stats().held >= 10_000);

    store.set_faults(outage());
    draw(10_000, || hilo.next_id()).await;
    drop(hilo);
    sleep(secs(10)).await;
    assert_eq!(live_tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn at_most_bounds_what_is_held_at_any_rate() {
    for (least, most, size) in [(0, 100, 1), (100, 100, 1), (500, 2000, 30), (100, 100, 30)] {
        let refill = Refill::adaptive().at_least(least).at_most(most);
        let (_, hilo) = create(config(refill).increment_size(size)).await;
        for round in 0..300 {
            hilo.next_range(1 + round % 7 * 40).await.unwrap();
            sleep(ms(1)).await;
            let held = hilo.stats().held;
            assert!(
                held <= most && held + size > least,
                "{held} held with {refill:?}"
            );
        }
    }
    for (refill, words) in [
        (Refill::fixed(5).at_least(5), "adaptive"),
        (Refill::adaptive().at_least(6).at_most(5), "above"),
        (Refill::adaptive().at_most(9), "fewest"),
    ] {
        let created = HiLo::create(faulty_store(), config(refill).increment_size(10)).await;
        assert_fails(created, InvalidInput, &[words]);
    }
}

#[tokio::test(start_paused = true)]
async fn stats_count_waiting_errors_and_recoveries() {
    let forgetful = ForgetfulStore::new();
    let store = FaultyStore::new(forgetful.clone(), 0);
    let paced = HiLoConfig::new("ids")
        .refill(Refill::fixed(1))
        .clock(forgetful.clock.clone());
    let hilo = HiLo::create(store.clone(), paced).await.unwrap();
    hilo.next_id().await.unwrap();
    assert_eq!(hilo.stats().recoveries, 0);
    forgetful.restart();
    hilo.next_id().await.unwrap();
    let waited = hilo.stats().waited;
    store.set_faults(outage());
    assert_fails(hilo.next_id().await, Unavailable, &[]);
    let stats = hilo.stats();
    assert_eq!(
        (stats.issued, stats.waits, stats.errors, stats.recoveries),
        (2, 3, 1, 1)
    );
    assert_eq!(stats.waited - waited, secs(5));
}

#[tokio::test(start_paused = true)]
async fn a_snowflake_tells_its_worker_and_whether_it_is_ready() {
    let store = faulty_store();
    let config = SnowflakeConfig::new("ids")
        .datacenter(3)
        .worker(7)
        .clock(TokioClock::new());
    let snowflake = Snowflake::create(store.clone(), config).await.unwrap();
    snowflake.ready().await.unwrap();
    let first = snowflake
        .layout()
        .decode(snowflake.try_next_id().unwrap())
        .unwrap();
    let lease = snowflake.lease().unwrap();
    assert_eq!((first.sequence, lease.datacenter, lease.worker), (0, 3, 7));
    snowflake.next_ids(5000).await.unwrap();
    draw(9, || snowflake.next_id()).await;
    assert_eq!(snowflake.stats().issued, 5010);

    store.set_faults(outage());
    sleep(secs(20)).await;
    assert_eq!((snowflake.lease(), snowflake.try_next_id()), (None, None));
    assert_fails(snowflake.ready().await, Unavailable, &["injected"]);
    store.set_faults(Faults::none());
    snowflake.ready().await.unwrap();
    snowflake.close().await.unwrap();
    assert_fails(snowflake.ready().await, Closed, &[]);
}

#[tokio::test(start_paused = true)]
async fn refills_and_renewals_have_spans() {
    let logs = Logs::capture();
    let (store, hilo) = create(config(Refill::fixed(5))).await;
    hilo.next_id().await.unwrap();
    logs.assert_lines(1, &["refill{", "\"ids\"", "refilled"]);
    let config = SnowflakeConfig::new("events").clock(TokioClock::new());
    let _snowflake = Snowflake::create(store, config).await.unwrap();
    sleep(ms(300)).await;
    logs.assert_lines(1, &["renewal{", "\"events\"", "leased"]);
}

#[tokio::test]
async fn stats_and_descriptions_can_be_written() {
    let (store, hilo) = create(config(Refill::fixed(5)).max(100)).await;
    hilo.next_id().await.unwrap();
    let stats = json!(hilo.stats());
    assert_eq!(
        [&stats["issued"], &stats["held"], &stats["span"]],
        [1, 4, 100]
    );
    let settings = json!({ "kind": "hilo", "start": 1, "max": 100, "increment_size": 1, "recovery": "manual" });
    let described = json!(admin::describe(store, "ids").await.unwrap());
    assert_eq!(
        (&described["settings"], &described["state"]),
        (&settings, &json!("ready"))
    );
}
