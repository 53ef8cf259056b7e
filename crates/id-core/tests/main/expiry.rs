//! How much a handle on a table's own sequence holds, and for how long.

use id_core::{ExternalConfig, ExternalIds, Refill, Scheme};
use tokio::time::{Instant, sleep, sleep_until};

use crate::support::{ReplicatedDatabase, Seed, TokioClock, draw, live_tasks, ms, secs};

async fn open_with(config: ExternalConfig) -> (ReplicatedDatabase, ExternalIds) {
    let database = ReplicatedDatabase::default();
    database.set_delay(|| ms(2));
    let ids = ExternalIds::open(database.clone(), config.clock(TokioClock::new()));
    (database, ids.await.unwrap())
}

async fn open() -> (ReplicatedDatabase, ExternalIds) {
    open_with(Scheme::Plain.into()).await
}

fn values_taken(database: &ReplicatedDatabase) -> i64 {
    database.next_value() - 1
}

#[tokio::test(start_paused = true)]
async fn a_quiet_handle_takes_only_what_its_callers_need() {
    let (database, ids) = open().await;
    for count in [1, 1, 6000, 1, 40] {
        ids.next_ids(count).await.unwrap();
        assert_eq!(ids.stats().held, 0);
        sleep(ms(300)).await;
    }
    assert_eq!((values_taken(&database), live_tasks()), (6043, 0));
}

#[tokio::test(start_paused = true)]
async fn a_block_expires_although_later_replies_confirm_the_run() {
    let (database, ids) = open().await;
    draw(1000, || ids.next_id()).await;
    sleep(ms(10)).await;
    assert!(ids.stats().held > 200);
    let reached = database.next_value();
    let began = Instant::now();
    loop {
        let asked_at = Instant::now();
        if ids.next_id().await.unwrap() > reached {
            break;
        }
        assert!(asked_at - began < ms(500));
        sleep(ms(20)).await;
    }
    sleep(secs(1)).await;
    assert_eq!((ids.stats().held, ids.stats().waits < 15), (0, true));
}

#[tokio::test(start_paused = true)]
async fn explicit_sizes_only_confirm() {
    for refill in [Refill::fixed(50), Refill::adaptive().at_least(50)] {
        let (_, ids) = open_with(ExternalConfig::new(Scheme::Plain).refill(refill)).await;
        assert_eq!(ids.next_id().await.unwrap(), 1);
        sleep(secs(60)).await;
        assert_eq!(ids.next_id().await.unwrap(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn at_200_random_draws_a_second_few_wait_and_few_values_are_burnt() {
    let _seed = Seed::plant(0);
    let (database, ids) = open().await;
    let mut due = Instant::now();
    for _ in 0..10_000 {
        due += ms(5).mul_f64(-fastrand::f64().ln());
        sleep_until(due).await;
        ids.next_id().await.unwrap();
    }
    let (waits, taken) = (ids.stats().waits, values_taken(&database));
    assert!(
        waits < 30 && taken < 10_500,
        "{waits} waits, {taken} values"
    );
}

#[tokio::test(start_paused = true)]
async fn waiting_does_not_hide_a_busy_caller_and_a_late_reply_ends_the_growth() {
    let (database, ids) = open().await;
    database.set_delay(|| ms(140));
    draw(1000, || ids.next_id()).await;
    assert!(ids.stats().refills < 20);

    let (database, ids) = open().await;
    database.set_delay(|| ms(400));
    draw(50, || ids.next_id()).await;
    assert_eq!(values_taken(&database), 50);
}

#[tokio::test(start_paused = true)]
async fn misses_count_as_demand_but_polling_counts_once_and_ready_leaves_an_id() {
    let (database, ids) = open().await;
    assert!((0..10_000).all(|_| ids.try_next_id().is_none()));
    for expected in 1..=20 {
        sleep(ms(200)).await;
        assert_eq!(ids.try_next_id(), Some(expected));
    }
    sleep(secs(1)).await;
    assert!(values_taken(&database) < 25);
    for pause in [480, 0] {
        ids.ready().await.unwrap();
        sleep(ms(pause)).await;
    }
    sleep(ms(200)).await;
    assert!(ids.try_next_id().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_miss_and_then_a_wait_count_as_one_draw_as_a_blocking_handle_needs() {
    let (database, ids) = open().await;
    for expected in 1..=10 {
        assert_eq!(ids.try_next_id(), None);
        assert_eq!(ids.next_id().await.unwrap(), expected);
        sleep(ms(300)).await;
    }
    assert_eq!(values_taken(&database), 10);
}
