//! How far our own counters jump after a colocated store has lost their grants.

use id_core::{Alteration, HiLo, HiLoConfig, Refill, Sequence, SequenceConfig};
use tokio::time::sleep;

use crate::support::{Logs, ReplicatedDatabase, TokioClock, ms};

async fn hilo(database: &ReplicatedDatabase, max: i64) -> HiLo {
    let config = HiLoConfig::new("ids")
        .increment_size(10)
        .max(max)
        .refill(Refill::fixed(2));
    let config = config.clock(TokioClock::new()).create_if_missing(true);
    HiLo::open(database.connect(), config).await.unwrap()
}

fn numbers() -> SequenceConfig {
    SequenceConfig::new("numbers").create_if_missing(true)
}

async fn sequence(database: &ReplicatedDatabase, config: SequenceConfig) -> Sequence {
    let config = config.clock(TokioClock::new());
    Sequence::open(database.connect(), config).await.unwrap()
}

async fn fail_over(database: &ReplicatedDatabase, kept: usize) {
    database.fail_over(kept);
    sleep(ms(500)).await;
}

#[tokio::test(start_paused = true)]
async fn a_hilo_jumps_past_what_it_has_seen_of_the_grants_of_others() {
    let logs = Logs::capture();
    let database = ReplicatedDatabase::default();
    let (ours, theirs) = (
        hilo(&database, i64::MAX).await,
        hilo(&database, i64::MAX).await,
    );
    ours.next_id().await.unwrap();
    let kept = database.commits();
    theirs.next_range(500).await.unwrap();
    sleep(ms(500)).await;
    // Its confirmation reads the mark, which is at the ID 520. Its own grants end at 20.
    assert_eq!(ours.next_id().await.unwrap(), 2);
    fail_over(&database, kept).await;
    assert_eq!(ours.next_id().await.unwrap(), 520 + 500 + 1000 * 20 + 1);
    assert_eq!(theirs.next_id().await.unwrap(), 21_041);
    assert_eq!(ours.stats().recoveries, 1);
    logs.assert_lines(1, &["WARN", "has lost some", "ids"]);
}

#[tokio::test(start_paused = true)]
async fn a_jump_takes_at_most_a_thousandth_of_the_room() {
    let database = ReplicatedDatabase::default();
    let ids = hilo(&database, 100_020).await;
    let kept = database.commits();
    ids.next_id().await.unwrap();
    fail_over(&database, kept).await;
    assert_eq!(ids.next_id().await.unwrap(), 20 + 100 + 1);
}

#[tokio::test(start_paused = true)]
async fn the_loss_of_one_number_is_not_hidden_by_the_next_request() {
    let database = ReplicatedDatabase::default();
    let numbers = sequence(&database, numbers()).await;
    numbers.next_value().await.unwrap();
    let kept = database.commits();
    assert_eq!(numbers.next_value().await.unwrap(), 2);
    fail_over(&database, kept).await;
    assert_eq!(numbers.next_value().await.unwrap(), 2 + 1 + 1000 + 1);
}

#[tokio::test(start_paused = true)]
async fn a_clean_restart_skips_no_number_and_warns_once_for_the_store() {
    let logs = Logs::capture();
    let database = ReplicatedDatabase::default();
    let tenants = id_core::Keyed::new(database.clone(), numbers().clock(TokioClock::new()));
    for expected in [1, 2] {
        for tenant in ["a", "b", "c"] {
            let number = tenants.get(tenant).await.unwrap().next_value().await;
            assert_eq!(number.unwrap(), expected);
        }
        fail_over(&database, database.commits()).await;
    }
    logs.assert_lines(1, &["WARN"]);
}

#[tokio::test(start_paused = true)]
async fn a_sequence_that_cycles_only_goes_on_where_it_was() {
    let database = ReplicatedDatabase::default();
    let slots = sequence(&database, numbers().max(7).cycle(true)).await;
    let kept = database.commits();
    slots.next_ids(3).await.unwrap();
    fail_over(&database, kept).await;
    assert_eq!(slots.next_value().await.unwrap(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_the_sequence_is_no_loss() {
    let database = ReplicatedDatabase::default();
    let (ours, operators) = (
        sequence(&database, numbers()).await,
        sequence(&database, numbers()).await,
    );
    ours.next_ids(30).await.unwrap();
    operators.restart().await.unwrap();
    fail_over(&database, database.commits()).await;
    assert_eq!(ours.next_value().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sequence_jumps_although_an_alteration_was_lost_too() {
    let database = ReplicatedDatabase::default();
    let numbers = sequence(&database, numbers()).await;
    numbers.next_value().await.unwrap();
    let kept = database.commits();
    numbers
        .alter(Alteration::new().increment(10))
        .await
        .unwrap();
    assert_eq!(numbers.next_value().await.unwrap(), 11);
    fail_over(&database, kept).await;
    assert!(numbers.next_value().await.unwrap() > 1011);
}
