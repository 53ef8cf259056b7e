//! A cluster's primary that no longer hears from other nodes.

use std::time::{Duration, Instant};

use id_core::ErrorKind::{Refused, Unavailable};
use id_core::store::Get;
use id_core::{HiLo, Result};
use integration_tests::{Cluster, wait_until};
use tokio::time::sleep;

use super::{assert_says, calls_of, findings};
use crate::support::{Store, connect, fails, first_id, orders, refuses};

const CUT_OFF: [&str; 2] = ["2 of the 3 primaries", "could replace it"];

/// Reads a record whose slot is the first primary's.
async fn read(store: &Store) -> Result<()> {
    store.get(Get::new("orders")).await.map(drop)
}

/// The store that accepts the risk shows that the primary itself still answers.
#[tokio::test(flavor = "multi_thread")]
async fn at_the_default_node_timeout_its_replies_stop_counting_within_ten_seconds() {
    let cluster = Cluster::with_replica_and("cluster-node-timeout 15000");
    let url = format!("{}?timeout_ms=60000", cluster.url());
    let store = connect(&url).await;
    let risky = connect(&format!("{url}&accept_risk=true")).await;
    let config = orders(1).timeout(Duration::from_secs(60));
    let hilo = HiLo::open(store.clone(), config).await.unwrap();
    let before = hilo.next_id().await.unwrap();

    cluster.cut_off_first();
    let cut = Instant::now();
    let refusal = loop {
        let asked = cut.elapsed();
        let reply = read(&store).await;
        if reply.is_err() {
            break reply;
        }
        assert!(asked < Duration::from_secs(10), "it counts after {asked:?}");
        sleep(Duration::from_millis(50)).await;
    };
    println!("the first error came {:?} after the cut", cut.elapsed());
    fails(refusal, Unavailable, &CUT_OFF);
    read(&risky).await.unwrap();

    // The draw waits through the failover. On the old primary, it would get the very next ID.
    assert!(hilo.next_id().await.unwrap() > before + 1);
    assert_eq!(cluster.nodes[3].info("role"), "master");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_that_was_replaced_during_a_pause_is_not_believed_when_it_wakes() {
    let cluster = Cluster::with_replica();
    let store = connect(&format!("{}?timeout_ms=60000", cluster.url())).await;
    read(&store).await.unwrap();
    cluster.nodes[0].freeze();
    cluster.cut_off_first();
    cluster.wait_for_promotion();
    cluster.nodes[0].thaw();
    fails(read(&store).await, Unavailable, &CUT_OFF);
}

#[tokio::test(flavor = "multi_thread")]
async fn losing_a_replica_and_one_other_primary_even_of_two_stops_nobody() {
    let settings = "cluster-node-timeout 15000\ncluster-require-full-coverage no";
    let loses = async |cluster: Cluster, lost: &[usize]| {
        let store = connect(&format!("{}?timeout_ms=60000", cluster.url())).await;
        for &index in lost {
            cluster.nodes[index].freeze();
        }
        wait_until("the first primary misses them", || {
            let view = cluster.nodes[0].cli("CLUSTER NODES");
            let is_missed = |line: &&str| line.split(' ').nth(4) != Some("0");
            view.lines().filter(is_missed).count() == lost.len()
        });
        for _ in 0..8 {
            sleep(Duration::from_millis(260)).await;
            read(&store).await.unwrap();
        }
    };
    loses(Cluster::with_replica_and(settings), &[2, 3]).await;
    loses(Cluster::of_two(settings), &[1]).await;
}

#[tokio::test]
async fn a_busy_store_asks_it_four_times_a_second() {
    let cluster = Cluster::of_two("");
    let store = connect(&format!("{}?timeout_ms=60000", cluster.url())).await;
    cluster.nodes[0].cli("CONFIG RESETSTAT");
    let began = Instant::now();
    for _ in 0..1000 {
        read(&store).await.unwrap();
    }
    // A ping that is on its way makes it ask again sooner, which is rare.
    let most = 10 + began.elapsed().as_millis() as u64 / 250;
    assert!(calls_of(&cluster.nodes[0], "cluster|nodes") <= most);
}

#[tokio::test]
async fn a_user_who_may_not_ask_is_refused_with_the_rule_that_mends_it() {
    let cluster = Cluster::start("user old on >hunter2 ~* +@all -cluster|nodes");
    let unprivileged = cluster.url().replace("//", "//old:hunter2@");
    refuses(&unprivileged, Refused, &["partition", "+cluster|nodes"]).await;
    let accepted = findings(&format!("{unprivileged}?accept_risk=true")).await;
    assert_says(&accepted, &["accept_risk=true", "partition"]);
    for node in &cluster.nodes {
        node.cli("ACL SETUSER old +cluster|nodes");
    }
    assert!(first_id(&unprivileged).await.unwrap() > 0);
}
