//! Leasing worker numbers.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use id_core::ErrorKind::{Closed, NoFreeWorker};
use id_core::testing::ManualClock;
use id_core::{Layout, Snowflake, SnowflakeConfig};
use integration_tests::{Place, wait_until};

use crate::support::{draw, duplicates, fails};

fn events() -> SnowflakeConfig {
    SnowflakeConfig::new("events").create_if_missing(true)
}

async fn open(place: &Place, config: SnowflakeConfig) -> Snowflake {
    Snowflake::open(place.connect().await, config)
        .await
        .unwrap()
}

async fn worker(snowflake: &Snowflake) -> (u32, u32) {
    let parts = snowflake
        .layout()
        .decode(snowflake.next_id().await.unwrap())
        .unwrap();
    (parts.datacenter, parts.worker)
}

pub async fn identical_clients_get_their_own_workers(place: &Place) {
    let config = events().clock(ManualClock::new(SystemTime::now()));
    let clients = join_all((0..5).map(|_| open(place, config.clone()))).await;
    assert_eq!(
        HashSet::<_>::from_iter(join_all(clients.iter().map(worker)).await).len(),
        5
    );
    let ids = join_all(
        clients
            .iter()
            .map(|it| draw(1000, async || it.next_id().await)),
    )
    .await;
    assert_eq!(duplicates(&ids.concat()), 0);
}

pub async fn workers_run_out_and_come_back(place: &Place) {
    let layout: Layout = "timestamp:41,worker:2,sequence:12,epoch_ms:1700000000000"
        .parse()
        .unwrap();
    let clock = ManualClock::new(SystemTime::now());
    let config = events()
        .layout(layout)
        .clock(clock.clone())
        .timeout(Duration::from_secs(2));
    let four = join_all((0..4).map(|_| open(place, config.clone()))).await;
    let fifth = Snowflake::open(place.connect().await, config.clone()).await;
    fails(fifth, NoFreeWorker, &["events"]);

    let (freed, last) = (worker(&four[2]).await, four[2].next_id().await.unwrap());
    four[2].close().await.unwrap();
    fails(four[2].next_id().await, Closed, &[]);
    clock.advance(Duration::from_millis(2));
    let fifth = open(place, config).await;
    assert_eq!(worker(&fifth).await, freed);
    assert!(fifth.next_id().await.unwrap() > last);
}

pub async fn a_lease_is_renewed(place: &Place) {
    let snowflake = open(place, events().datacenter(3).worker(7)).await;
    let first = snowflake.next_id().await.unwrap();
    wait_until("the lease is renewed twice", || {
        snowflake.stats().refills >= 3
    });
    assert_eq!(worker(&snowflake).await, (3, 7));
    assert!(snowflake.next_id().await.unwrap() > first);
}
