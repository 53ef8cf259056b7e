//! Redis Cluster.

use std::time::Duration;

use id_core::ErrorKind::{Refused, Unavailable};
use id_core::store::{Get, List, Reserve};
use id_core::{HiLo, HiLoConfig, Refill};
use integration_tests::{Cluster, Proxy, Redis, wait_until};

use super::{assert_says, findings};
use crate::support::{Store, connect, fails, first_id, orders, refuses};

/// A name whose slot is on each node of `Cluster::start`.
const NAMES: [&str; 3] = ["b", "c", "a"];

async fn open(store: &Store, name: &str) -> HiLo {
    let config = HiLoConfig::new(name)
        .create_if_missing(true)
        .refill(Refill::fixed(1));
    HiLo::open(store.clone(), config.timeout(Duration::from_secs(30)))
        .await
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_primary_stops_only_its_own_counters() {
    let cluster = Cluster::start("cluster-node-timeout 600000");
    let url = format!("{}?durability=trusted", cluster.url());
    let store = connect(&url).await;
    let mut counters = Vec::new();
    for (index, name) in NAMES.into_iter().enumerate() {
        counters.push(open(&store, name).await);
        assert_eq!(cluster.holder_of(name), index);
    }
    let (silent, others) = cluster.nodes.split_first().unwrap();
    let silent_host = format!("127.0.0.1:{}", silent.port());
    let others_draw = async |id| {
        for counter in &counters[1..] {
            assert_eq!(counter.next_id().await.unwrap(), id);
        }
    };

    silent.freeze();
    let (stalled, ()) = tokio::join!(store.get(Get::new(NAMES[0])), others_draw(1));
    fails(
        stalled,
        Unavailable,
        &[&format!("at {silent_host}: no answer")],
    );
    others_draw(2).await;
    for node in others {
        node.cli("CLIENT KILL TYPE normal");
    }
    others_draw(3).await;

    let newcomer = connect(&url).await;
    assert_eq!(open(&newcomer, NAMES[1]).await.next_id().await.unwrap(), 4);
    let findings = format!("{:?}", newcomer.audit().await.unwrap());
    assert_says(&findings, &["not checked", &silent_host]);

    silent.thaw();
    assert_eq!(counters[0].next_id().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slot_is_served_while_it_is_migrated() {
    let cluster = Cluster::start("user old on >hunter2 ~* +@all -asking");
    let url = format!("{}?durability=trusted", cluster.url());
    let trusted = open(&connect(&url).await, "a").await;
    let guarded = open(&connect(&format!("{}?prefix=g:", cluster.url())).await, "a").await;
    let before = guarded.next_id().await.unwrap();
    assert_eq!(trusted.next_id().await.unwrap(), 1);

    cluster.begin_migration("a", 2, 1);
    cluster.nodes[1].cli("SCRIPT FLUSH");
    assert_eq!(trusted.next_id().await.unwrap(), 2);
    assert!(guarded.next_id().await.unwrap() > before);
    let unprivileged = connect(&url.replace("//", "//old:hunter2@")).await;
    fails(
        unprivileged.get(Get::new("a")).await,
        Unavailable,
        &["+asking"],
    );

    cluster.end_migration("a", 2, 1);
    assert_eq!(trusted.next_id().await.unwrap(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_whose_reply_is_lost_is_not_sent_again() {
    let cluster = Cluster::start("");
    let node = &cluster.nodes[2];
    let proxy = Proxy::start(node.port(), Duration::ZERO);
    node.cli(&format!(
        "CONFIG SET cluster-announce-port {}",
        proxy.port()
    ));
    wait_until("all know the proxy's port", || {
        let knows = |it: &Redis| it.cli("CLUSTER SLOTS").contains(&proxy.port().to_string());
        cluster.nodes.iter().all(knows)
    });
    let store = connect(&format!("{}?durability=trusted", cluster.url())).await;
    open(&store, "a").await;
    let record = store.get(Get::new("a")).await.unwrap().value.unwrap();

    // This garbles the script's reply, and nothing else.
    proxy.replace("*4\r\n$1\r\n0\r\n", "?4\r\n$1\r\n0\r\n");
    let reserve = Reserve::new("a", record.revision, 1, 1);
    fails(store.reserve(reserve).await, Unavailable, &[]);
    assert_eq!(node.cli("GET id:{a}:mark"), "1");
}

#[tokio::test]
async fn one_listed_node_leads_to_the_rest_even_if_they_hide_their_hosts() {
    let cluster = Cluster::start("cluster-preferred-endpoint-type unknown-endpoint");
    let url = cluster.nodes[0].url().replace("redis:", "redis+cluster:");
    let store = connect(&format!("{url}?durability=trusted")).await;
    for name in NAMES {
        assert_eq!(open(&store, name).await.next_id().await.unwrap(), 1);
    }
    cluster.begin_migration("a", 2, 1);
    assert_eq!(open(&store, "a").await.next_id().await.unwrap(), 2);
}

#[tokio::test]
async fn every_primary_is_checked_at_connect() {
    let cluster = Cluster::start("");
    let evicting = &cluster.nodes[2];
    evicting.cli("CONFIG SET maxmemory-policy allkeys-lru");
    let url = format!("{}?timeout_ms=60000", cluster.url());
    refuses(
        &url,
        Refused,
        &["allkeys-lru", &evicting.port().to_string()],
    )
    .await;
}

#[tokio::test]
async fn one_node_taken_for_a_whole_server_is_a_finding() {
    let cluster = Cluster::start("");
    let words = ["one node of a cluster", "redis+cluster://"];
    assert_says(&findings(&cluster.nodes[0].url()).await, &words);
    assert_eq!(findings(&cluster.url()).await, "");
}

#[tokio::test]
async fn a_cluster_with_a_node_down_serves_the_rest() {
    let mut cluster = Cluster::start("cluster-require-full-coverage no");
    // The first node has the slot of the key that `connect` reads, and not this counter's.
    let slot = |name| cluster.nodes[0].cli(&format!("CLUSTER KEYSLOT {name}"));
    assert!(slot("?").parse::<u16>().unwrap() <= 5460);
    assert!(slot("a").parse::<u16>().unwrap() > 5460);
    cluster.nodes[0].kill();
    let store = connect(&format!("{}?durability=trusted", cluster.url())).await;
    let hilo = HiLo::create(store.clone(), "a").await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    // A listing must not leave out that node's counters in silence.
    fails(store.list(List::new("", None)).await, Unavailable, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moved_slot_is_followed() {
    let cluster = Cluster::start("");
    let hilo = HiLo::open(connect(&cluster.url()).await, orders(1))
        .await
        .unwrap();
    let first = hilo.next_id().await.unwrap();
    let from = cluster.holder_of("orders");
    let to = (from + 1) % 3;
    cluster.begin_migration("orders", from, to);
    cluster.end_migration("orders", from, to);
    assert!(hilo.next_id().await.unwrap() > first);
    fails(
        first_id(&cluster.nodes[from].url()).await,
        Refused,
        &["redis+cluster"],
    );
}
