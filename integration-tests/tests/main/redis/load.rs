//! Many counters on one store at once.

use std::time::{Duration, Instant};

use id_core::{Sequence, SequenceConfig};
use integration_tests::{Cluster, Proxy, Redis, Sentinel};
use tokio::task::JoinSet;

use crate::support::connect;

/// Creates `counters` sequences at once, and draws `values` from each. Nothing may fail, not even
/// a call that is then retried.
async fn all_count_from_one(url: &str, counters: usize, values: i64) {
    // Long timeouts, since a loaded machine is not what this is about.
    let store = connect(&format!("{url}&timeout_ms=60000")).await;
    let (mut tasks, began) = (JoinSet::new(), Instant::now());
    for number in 0..counters {
        let config = SequenceConfig::new(format!("tenant/{number}"));
        let create = Sequence::create(store.clone(), config.timeout(Duration::from_secs(120)));
        tasks.spawn(async move {
            let sequence = create.await.unwrap();
            for value in 1..=values {
                assert_eq!(sequence.next_value().await.unwrap(), value);
            }
            assert_eq!(sequence.stats().failures, 0);
        });
    }
    tasks.join_all().await;
    println!(
        "{url}: {counters} counters, {values} values each, in {:?}",
        began.elapsed()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn five_thousand_new_counters_at_once() {
    let redis = Redis::durable();
    all_count_from_one(&format!("{}?durability=trusted", redis.url()), 5000, 1).await;

    let cluster = Cluster::start("");
    all_count_from_one(&format!("{}?durability=guarded", cluster.url()), 5000, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_busy_counters() {
    let redis = Redis::durable();
    let distant = Proxy::start(redis.port(), Duration::from_millis(5));
    let url = format!("redis://127.0.0.1:{}?durability=trusted", distant.port());
    all_count_from_one(&url, 1000, 20).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn busy_counters_share_their_questions_to_a_sentinel() {
    let group = Sentinel::start(600_000);
    let began = Instant::now();
    all_count_from_one(&format!("{}?durability=guarded", group.url()), 1000, 20).await;
    // Four a second, and a few from the fixture.
    let commands: u64 = group
        .sentinel
        .info("total_commands_processed")
        .parse()
        .unwrap();
    assert!(commands < 500 + 4 * began.elapsed().as_secs(), "{commands}");
}
