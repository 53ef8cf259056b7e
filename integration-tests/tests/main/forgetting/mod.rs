//! Real servers that lose data under guarded counters.

mod cluster;
mod conformance;
mod partition;
pub mod scenario;

use std::time::{Duration, Instant};

use id_core::ErrorKind::{InDoubt, NotFound};
use id_core::{HiLo, Snowflake, SnowflakeConfig};
use integration_tests::{Cluster, Postgres, Redis, Sentinel, wait_until};

use self::scenario::Scenario;
use crate::support::{connect, orders};

const INCRBY: &str = "INCRBY plain 1";

#[tokio::test(flavor = "multi_thread")]
async fn redis_killed_with_no_persistence() {
    let mut redis = Redis::start("");
    let mut scenario = Scenario::begin(&redis.url()).await;
    scenario.draw(|| redis.cli(INCRBY)).await;
    redis.restart();
    scenario.recover_from(NotFound).await;
    scenario.end(|| redis.cli(INCRBY)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_restarted_three_times_from_one_snapshot() {
    let mut redis = Redis::start("");
    let mut scenario = Scenario::begin(&redis.url()).await;
    redis.cli("SAVE");
    for _ in 0..3 {
        scenario.draw(|| redis.cli(INCRBY)).await;
        redis.restart();
        scenario.recover_from(InDoubt).await;
    }
    scenario.end(|| redis.cli(INCRBY)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn redis_flushed() {
    let redis = Redis::start("");
    let mut scenario = Scenario::begin(&redis.url()).await;
    scenario.draw(|| redis.cli(INCRBY)).await;
    redis.cli("FLUSHALL");
    scenario.recover_from(NotFound).await;
    scenario.end(|| redis.cli(INCRBY)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sentinel_promotes_a_lagging_replica() {
    let mut group = Sentinel::start(3000);
    let mut scenario = Scenario::begin(&group.url()).await;
    group.replica.catch_up(&group.primary);
    group.replica.lag();
    scenario.draw(|| group.primary.cli(INCRBY)).await;
    group.fail_over();
    scenario.recover_from(InDoubt).await;
    scenario.end(|| group.replica.cli(INCRBY)).await;
}

/// The old primary accepts writes for several seconds more.
#[tokio::test(flavor = "multi_thread")]
async fn a_planned_sentinel_failover() {
    let group = Sentinel::start(60_000);
    let config = orders(1).timeout(Duration::from_secs(60));
    let open = async || HiLo::open(connect(&group.url()).await, config.clone()).await;
    let veteran = open().await.unwrap();
    let before = veteran.next_id().await.unwrap();
    group.sentinel.cli("SENTINEL FAILOVER ids");
    group.wait_for_switch();
    let taken = open().await.unwrap().next_id().await.unwrap();
    // On the old primary, this range would reach the newcomer's ID.
    let range = veteran.next_range((taken - before) as usize).await.unwrap();
    assert!(range.first() > Some(taken), "{range:?} repeats {taken}");
}

#[tokio::test(flavor = "multi_thread")]
async fn cluster_promotes_a_lagging_replica() {
    let mut cluster = Cluster::with_replica();
    let mut scenario = Scenario::begin(&cluster.url()).await;
    cluster.nodes[3].catch_up(&cluster.nodes[0]);
    cluster.nodes[3].lag();
    scenario.draw(|| cluster.nodes[0].cli(INCRBY)).await;
    cluster.fail_over();
    scenario.recover_from(InDoubt).await;
    scenario.end(|| cluster.nodes[3].cli(INCRBY)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_promotes_a_lagging_standby() {
    const INCREMENT: &str = "UPDATE plain SET n = n + 1 RETURNING n";
    let mut primary = Postgres::start("");
    primary.sql("CREATE TABLE plain AS SELECT 0 AS n");
    let mut standby = primary.standby();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", primary.port(), standby.port());
    let url = format!("postgres://admin@{hosts}/postgres?durability=guarded");
    let mut scenario = Scenario::begin(&url).await;
    let written = primary.sql("SELECT pg_current_wal_lsn()");
    let caught_up = format!("SELECT pg_last_wal_replay_lsn() >= '{written}'");
    wait_until("the standby has caught up", || {
        standby.sql(&caught_up) == "t"
    });
    standby.kill();
    scenario.draw(|| primary.sql(INCREMENT)).await;
    primary.kill();
    standby.restart();
    standby.sql("SELECT pg_promote()");
    scenario.recover_from(InDoubt).await;
    scenario.end(|| standby.sql(INCREMENT)).await;
}

/// A first backup gives the server a new incarnation, though nothing is lost.
#[tokio::test(flavor = "multi_thread")]
async fn a_backup_disturbs_nobody() {
    let redis = Redis::start("");
    let store = connect(&redis.url()).await;
    let hilo = HiLo::open(store.clone(), orders(1)).await.unwrap();
    let events = SnowflakeConfig::new("events").create_if_missing(true);
    let snowflake = Snowflake::open(store.clone(), events.clone())
        .await
        .unwrap();
    let mut last = (0, 0);
    let mut draw_for = async |seconds| {
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(seconds) {
            let next = (
                hilo.next_id().await.unwrap(),
                snowflake.next_id().await.unwrap(),
            );
            assert!(next.0 > last.0 && next.1 > last.1);
            last = next;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    draw_for(5).await;
    let (incarnation, waits) = (redis.info("master_replid"), snowflake.stats().waits);
    redis.cli("--rdb backup.rdb");
    assert_ne!(redis.info("master_replid"), incarnation);
    // Up to a quarter of a lease until it sees the change, and 15 s from then.
    draw_for(18).await;
    assert_eq!(snowflake.stats().waits, waits);

    let newcomer = async { drop(Snowflake::open(store, events).await.unwrap()) };
    assert_eq!(
        crate::support::warnings(newcomer).await,
        "",
        "a wait would be logged"
    );
}
