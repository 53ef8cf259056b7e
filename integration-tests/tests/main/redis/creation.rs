//! Learning ahead of time whether a counter could be created.

use id_core::ErrorKind::{Refused, Unavailable};
use id_core::store::Get;
use integration_tests::{Cluster, Redis};

use crate::support::{connect, fails, first_id};

#[tokio::test]
async fn the_check_fails_where_a_first_draw_would_though_a_read_does_not() {
    for (setting, kind, word) in [
        ("CONFIG SET maxmemory 1", Unavailable, "maxmemory"),
        (
            "CONFIG SET min-replicas-to-write 1",
            Unavailable,
            "replicas",
        ),
        ("REPLICAOF 127.0.0.1 0", Unavailable, "READONLY"),
        ("ACL SETUSER default -mset", Refused, "MSET"),
        ("ACL SETUSER default -incrby", Refused, "INCRBY"),
        ("ACL SETUSER default -set", Refused, "grant it"),
        ("ACL SETUSER default resetkeys %R~*", Refused, "grant it"),
    ] {
        let redis = Redis::start("");
        let store = connect(&format!("{}?durability=trusted", redis.url())).await;
        redis.cli(setting);
        println!("{setting}");
        // EVALSHA itself needs the right to write its keys.
        if !setting.contains("resetkeys") {
            store.get(Get::new("a")).await.unwrap();
        }
        fails(store.check_creation().await, kind, &[word]);
    }
}

#[tokio::test]
async fn the_check_needs_no_more_than_a_first_draw_and_writes_nothing() {
    let redis = Redis::start(
        "user least on >hunter2 ~id:* +evalsha +script|load +get +set +mset +incrby +time +info",
    );
    let url = redis.url().replace("//", "//least:hunter2@");
    connect(&url).await.check_creation().await.unwrap();
    assert_eq!(redis.info("rdb_changes_since_last_save"), "0");
    first_id(&url).await.unwrap();
}

#[tokio::test]
async fn every_primary_of_a_cluster_is_checked() {
    let cluster = Cluster::with_replica_and("");
    let store = connect(&format!("{}?timeout_ms=60000", cluster.url())).await;
    store.check_creation().await.unwrap();
    for primary in &cluster.nodes[..3] {
        primary.cli("CONFIG SET maxmemory 1");
        let words = ["maxmemory", &primary.port().to_string()];
        fails(store.check_creation().await, Unavailable, &words);
        primary.cli("CONFIG SET maxmemory 0");
    }
}
