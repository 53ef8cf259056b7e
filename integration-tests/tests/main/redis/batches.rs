//! Requests that wait together. On one thread, the first goes alone and the rest share scripts.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use id_core::ErrorKind::{Corrupt, Refused, Unavailable};
use id_core::Result;
use id_core::store::{GROUP_SEPARATOR, Get, Record, Reserve, Reserved, Revision, Swap};
use integration_tests::{Cluster, Proxy, Redis, wait_until};
use tokio::task::yield_now;

use super::calls_of;
use crate::sqlite::batches::queued;
use crate::support::{Store, connect, fails};

async fn store_with(url: &str, names: &[&str]) -> Store {
    let store = connect(url).await;
    for name in names {
        let create = Swap::create(*name, Record::new(0, "test", Revision::new(7)));
        assert!(store.swap(create).await.unwrap().value);
    }
    store
}

async fn reserve_one(store: &Store, name: &str) -> Result<i64> {
    let request = Reserve::new(name, Revision::new(7), 1, 1).witness(true);
    let reply = store.reserve(request).await?;
    assert!(reply.witness.is_some());
    match reply.value {
        Reserved::Granted { to, .. } => Ok(to),
        other => panic!("{name}: {other:?}"),
    }
}

/// Every request is made before any reply is read.
async fn reserve_together(store: &Store, names: &[&str]) -> Vec<Result<i64>> {
    join_all(queued(names.iter().map(|name| reserve_one(store, name)))).await
}

fn sorted(values: impl IntoIterator<Item = Result<i64>>) -> Vec<i64> {
    let mut values = Vec::from_iter(values.into_iter().map(Result::unwrap));
    values.sort();
    values
}

fn patient(url: String) -> String {
    url + "?timeout_ms=60000"
}

#[tokio::test]
async fn up_to_128_requests_share_one_script_and_one_witness() {
    let redis = Redis::start("");
    let store = store_with(&patient(redis.url()), &["a", "b"]).await;
    redis.cli("CONFIG RESETSTAT");
    let values = reserve_together(&store, &["a", "b"].repeat(200)).await;
    assert_eq!(
        sorted(values),
        Vec::from_iter((1..=200).flat_map(|n| [n, n]))
    );
    let scripts = 1 + 399_u64.div_ceil(128);
    assert_eq!(calls_of(&redis, "evalsha"), scripts);
    assert_eq!(calls_of(&redis, "time"), scripts);
}

#[tokio::test]
async fn a_bad_record_fails_only_its_own_requests() {
    for (damage, kind) in [
        (&["SET id:{bad}:mark 1.5"][..], Corrupt),
        (&["DEL id:{bad}:def", "HSET id:{bad}:def a b"], Corrupt),
        (&["ACL SETUSER default resetkeys ~id:{good}*"], Refused),
    ] {
        let redis = Redis::start("");
        let store = store_with(&patient(redis.url()), &["good", "bad"]).await;
        damage.iter().for_each(|command| drop(redis.cli(command)));
        let names = ["good", "good", "bad"].repeat(10);
        let mut granted = Vec::new();
        for (name, result) in names.iter().zip(reserve_together(&store, &names).await) {
            if *name == "good" {
                granted.push(result);
            } else {
                fails(result, kind, &[&redis.port().to_string()]);
            }
        }
        assert_eq!(sorted(granted), Vec::from_iter(1..=20), "{damage:?}");
    }
}

#[tokio::test]
async fn a_batch_whose_reply_is_lost_is_not_sent_again() {
    let redis = Redis::start("");
    let proxy = Proxy::start(redis.port(), Duration::ZERO);
    let url = patient(format!("redis://127.0.0.1:{}", proxy.port()));
    let store = store_with(&url, &["a"]).await;
    // This garbles the reply to a script of ten requests, and nothing else.
    proxy.replace("*13\r\n$1\r\n", "?13\r\n$1\r\n");
    for result in reserve_together(&store, &["a"; 11]).await.split_off(1) {
        fails(result, Unavailable, &[]);
    }
    assert_eq!(reserve_one(&store, "a").await.unwrap(), 12);
}

#[tokio::test]
async fn on_a_cluster_a_script_has_one_slot_also_while_that_moves() {
    let cluster = Cluster::of_two("");
    let in_group = format!("a{GROUP_SEPARATOR}1");
    let names = ["a", &in_group, "b"];
    let store = store_with(&patient(cluster.url()), &names).await;
    let node = &cluster.nodes[0];
    node.cli("CONFIG RESETSTAT");
    let values = reserve_together(&store, &names.repeat(10)).await;
    assert_eq!(
        sorted(values),
        Vec::from_iter((1..=10).flat_map(|n| [n; 3]))
    );
    assert_eq!(calls_of(node, "evalsha"), 3);
    assert_eq!(node.info("errorstat_CROSSSLOT"), "");

    // One record of the slot has moved, and the other has not.
    cluster.begin_migration("b", 0, 1);
    let slot = node.cli("CLUSTER KEYSLOT a");
    let [from, to] = [0, 1].map(|index| cluster.nodes[index].cli("CLUSTER MYID"));
    cluster.nodes[1].cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {from}"));
    node.cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {to}"));
    let port = cluster.nodes[1].port();
    node.cli(&format!(
        "MIGRATE 127.0.0.1 {port}  0 60000 KEYS id:{{a}}:mark id:{{a}}:def"
    ));
    let values = reserve_together(&store, &names.repeat(10)).await;
    assert_eq!(
        sorted(values),
        Vec::from_iter((11..=20).flat_map(|n| [n; 3]))
    );
}

/// A proxy in front of several servers may route a script by its first key alone.
#[tokio::test]
async fn slots_share_a_script_only_on_a_server_that_shows_it_is_standalone() {
    let redis = Redis::start("");
    let proxy = Proxy::start(redis.port(), Duration::ZERO);
    proxy.replace("redis_mode:standalone", "redis_mode:some_proxy");
    let url = patient(format!("redis://127.0.0.1:{}", proxy.port()));
    let store = store_with(&url, &["a", "b", "c"]).await;
    redis.cli("CONFIG RESETSTAT");
    sorted(reserve_together(&store, &["a", "b", "c"].repeat(5)).await);
    assert_eq!(calls_of(&redis, "evalsha"), 1 + 3);
}

/// So does a sharded database of Redis Enterprise.
#[tokio::test]
async fn a_standalone_server_that_refuses_several_slots_is_sent_them_only_once() {
    let cluster = Cluster::of_two("");
    let node = &cluster.nodes[0];
    let proxy = Proxy::start(node.port(), Duration::ZERO);
    proxy.replace("redis_mode:cluster\r\nos:", "redis_mode:standalone\r\n");
    let url = patient(format!("redis://127.0.0.1:{}", proxy.port()));
    let store = store_with(&url, &["a", "b"]).await;
    for _ in 0..3 {
        sorted(reserve_together(&store, &["a", "b"].repeat(5)).await);
    }
    assert_eq!(node.info("errorstat_CROSSSLOT"), "count=1");
}

#[tokio::test]
async fn a_silent_server_is_sent_only_what_it_could_finish_and_the_error_names_the_overload() {
    let redis = Redis::start("");
    let store = store_with(&format!("{}?timeout_ms=1000", redis.url()), &["a"]).await;
    redis.freeze();
    let mut requests = queued((0..3000).map(|_| reserve_one(&store, "a")));
    // Only this one runs on, so the others neither give up nor make room.
    let mut last = requests.pop().unwrap();
    assert!((&mut last).now_or_never().is_none());
    // Blocking, so that its timeout has passed before any script's has begun.
    std::thread::sleep(Duration::from_millis(1100));
    fails(last.await, Unavailable, &["overloaded", "wait to be sent"]);
}

#[tokio::test]
async fn callers_that_give_up_cost_the_connection_only_if_their_whole_batch_does() {
    let redis = Redis::start("");
    let store = store_with(&patient(redis.url()), &["a"]).await;
    let connections = || {
        redis
            .cli("CLIENT LIST TYPE normal")
            .lines()
            .next()
            .map(|line| line[..8].to_owned())
    };
    let start = async |count| {
        let mut requests = Vec::from_iter((0..count).map(|_| store.get(Get::new("a"))));
        for _ in 0..3 {
            (requests.iter_mut()).for_each(|request| assert!(request.now_or_never().is_none()));
            yield_now().await;
        }
        requests
    };
    let first_connection = connections();
    redis.freeze();
    let mut requests = start(5).await;
    requests.drain(1..4);
    redis.thaw();
    assert!(join_all(requests).await.iter().all(Result::is_ok));
    reserve_one(&store, "a").await.unwrap();
    assert_eq!(connections(), first_connection);

    redis.freeze();
    let mut requests = start(5).await;
    requests.truncate(1);
    yield_now().await;
    redis.thaw();
    assert!(join_all(requests).await.iter().all(Result::is_ok));
    reserve_one(&store, "a").await.unwrap();
    yield_now().await;
    wait_until("the first connection is closed", || {
        connections() != first_connection
    });
}
