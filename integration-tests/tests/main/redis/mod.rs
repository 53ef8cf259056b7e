//! What is particular to Redis.

use std::time::Duration;

use id_core::ErrorKind::{Corrupt, NewerFormat, Refused, Unavailable};
use id_core::store::{List, Record, Reserve, Revision, Swap};
use id_core::{HiLo, HiLoConfig, admin};
use integration_tests::{Cluster, Port, Proxy, Redis, Sentinel};

use crate::support::{SECRET, connect, fails, first_id, orders, refuses, warnings};

fn trusted(redis: &Redis) -> String {
    format!("{}?durability=trusted", redis.url())
}

#[tokio::test]
async fn the_mark_is_a_plain_integer_raised_by_incrby() {
    let redis = Redis::start("");
    let url = format!("{}/3?durability=trusted&prefix=shop*:", redis.url());
    let hilo = HiLo::open(connect(&url).await, orders(7)).await.unwrap();
    redis.cli("SCRIPT FLUSH");
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    assert_eq!(redis.cli("-n 3 GET shop*:{orders}:mark"), "7");
    assert!(
        redis
            .cli("INFO commandstats")
            .contains("cmdstat_incrby:calls=1,")
    );

    let other = connect(&url.replace('*', "")).await;
    HiLo::create(other, "other").await.unwrap();
    assert_eq!(
        admin::list(connect(&url).await, "").await.unwrap(),
        ["orders"]
    );
}

#[tokio::test]
async fn on_a_default_redis_only_manual_counters_start_at_one() {
    let redis = Redis::start("");
    assert!(first_id(&redis.url()).await.unwrap() > 1 << 40);
    let manual = HiLoConfig::new("manual").recovery(id_core::Recovery::Manual);
    let manual = HiLo::create(connect(&redis.url()).await, manual)
        .await
        .unwrap();
    assert_eq!(manual.next_id().await.unwrap(), 1);
}

#[tokio::test]
async fn eviction_is_refused_at_connect_and_at_reconnect() {
    let redis = Redis::start("maxmemory-policy volatile-lru");
    let hilo = HiLo::open(connect(&trusted(&redis)).await, orders(1))
        .await
        .unwrap();
    redis.cli("CONFIG SET maxmemory-policy allkeys-lru");
    for url in [redis.url(), trusted(&redis)] {
        refuses(&url, Refused, &["allkeys-lru", "noeviction"]).await;
    }
    redis.cli("CLIENT KILL TYPE normal");
    fails(hilo.next_id().await, Refused, &["allkeys-lru"]);
}

#[tokio::test]
async fn trust_that_the_server_does_not_earn_is_logged() {
    let redis = Redis::durable();
    assert_eq!(warnings(connect(&trusted(&redis))).await, "");
    for (setting, bad, good) in [
        ("appendfsync", "everysec", "always"),
        ("no-appendfsync-on-rewrite", "yes", "no"),
        ("appendonly", "no", "yes"),
    ] {
        redis.cli(&format!("CONFIG SET {setting} {bad}"));
        assert!(
            warnings(connect(&trusted(&redis)))
                .await
                .contains("does not fsync every write")
        );
        assert_eq!(warnings(connect(&redis.url())).await, "");
        redis.cli(&format!("CONFIG SET {setting} {good}"));
    }
    let replica = Redis::start(&format!("replicaof 127.0.0.1 {}", redis.port()));
    replica.catch_up(&redis);
    assert!(
        warnings(connect(&trusted(&redis)))
            .await
            .contains("has a replica")
    );
}

#[tokio::test]
async fn passwords_and_privileges() {
    let redis = Redis::start(
        "requirepass hunter2/@:\n\
         user least on >hunter2 ~id:* +evalsha +script|load +get +set +mset +del +incrby +time +info +scan\n\
         user careful on >hunter2 ~* +@all -@dangerous\n\
         user elsewhere on >hunter2 ~other:* +@all\n\
         user unscripted on >hunter2 ~* +@all -@scripting",
    );
    let host = format!("127.0.0.1:{}", redis.port());
    let url = |login: &str| format!("redis://{login}@{host}");
    assert!(first_id(&url(":hunter2%2F%40%3A")).await.unwrap() > 0);
    assert!(first_id(&url("least:hunter2")).await.unwrap() > 0);
    let store = connect(&url("least:hunter2")).await;
    admin::drop(store.clone(), "orders").await.unwrap();
    assert!(!format!("{:?}", HiLo::create(store, "a").await).contains(SECRET));

    for url in [redis.url(), url(":hunter2"), url("nobody:hunter2")] {
        refuses(&url, Refused, &[&host, "password"]).await;
    }
    refuses(&url("careful:hunter2"), Refused, &[&host, "+info"]).await;
    assert_eq!(
        first_id(&(url("careful:hunter2") + "?durability=trusted"))
            .await
            .unwrap(),
        1
    );
    refuses(&url("elsewhere:hunter2"), Refused, &[&host, "keys"]).await;
    refuses(&url("unscripted:hunter2"), Refused, &[&host, "evalsha"]).await;
}

#[tokio::test]
async fn passwords_through_sentinel_and_cluster() {
    let primary = Redis::start("requirepass hunter2a");
    let monitor = format!("sentinel monitor ids 127.0.0.1 {} 1", primary.port());
    let sentinel = Sentinel::alone(&format!(
        "{monitor}\nsentinel auth-pass ids hunter2a\nrequirepass hunter2b"
    ));
    let (down, host) = (Port::reserve(), format!("127.0.0.1:{}", sentinel.port()));
    let url = |a, b| {
        format!(
            "redis+sentinel://:hunter2{a}@127.0.0.1:{down},{host}/ids/2?sentinel_password=hunter2{b}"
        )
    };
    assert!(first_id(&url("a", "b")).await.unwrap() > 0);
    for url in [url("x", "b"), url("a", "x")] {
        refuses(&url, Refused, &[&host, "password"]).await;
    }
    refuses(
        &url("a", "b").replace("/ids", "/typo"),
        Unavailable,
        &["typo", "not found"],
    )
    .await;

    let cluster = Cluster::start("user app on >hunter2 ~* +@all");
    let url = |password| cluster.url().replace("//", &format!("//app:{password}@"));
    assert!(first_id(&url("hunter2")).await.unwrap() > 0);
    refuses(&url("hunter2x"), Refused, &["127.0.0.1", "password"]).await;
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    let host = format!("127.0.0.1:{}", Port::reserve());
    for (scheme, path) in [
        ("redis", ""),
        ("redis+cluster", ""),
        ("redis+sentinel", "/ids"),
    ] {
        refuses(
            &format!("{scheme}://:hunter2@{host}{path}"),
            Unavailable,
            &[&host, "refused"],
        )
        .await;
    }
}

#[tokio::test]
async fn a_silent_sentinel_is_passed_over() {
    let group = Sentinel::start(60_000);
    let first = Proxy::start(group.sentinel.port(), Duration::ZERO);
    let hosts = format!("//127.0.0.1:{},", first.port());
    let url = group.url().replace("//", &hosts) + "?durability=trusted";
    let config = orders(1).timeout(Duration::from_secs(60));
    let hilo = HiLo::open(connect(&url).await, config).await.unwrap();
    first.cut_off();
    let id = first_id(&url).await.unwrap();
    assert!(hilo.next_id().await.unwrap() > id);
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
async fn a_demoted_primary_is_left() {
    let group = Sentinel::start(60_000);
    refuses(&group.replica.url(), Unavailable, &["replica"]).await;
    let store = connect(&format!("{}?durability=trusted", group.url())).await;
    let hilo = HiLo::open(store, orders(1)).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    group.replica.catch_up(&group.primary);
    group.sentinel.cli("SENTINEL FAILOVER ids");
    group.wait_for_switch();
    // By hand, because a sentinel would also close the connection, and READONLY would not be seen.
    group
        .primary
        .cli(&format!("REPLICAOF 127.0.0.1 {}", group.replica.port()));
    assert_eq!(hilo.next_id().await.unwrap(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moved_slot_is_followed() {
    let cluster = Cluster::start("");
    let hilo = HiLo::open(connect(&cluster.url()).await, orders(1))
        .await
        .unwrap();
    let first = hilo.next_id().await.unwrap();
    let slot = cluster.nodes[0].cli("CLUSTER KEYSLOT orders");
    let holds = |node: &&Redis| node.cli("DBSIZE") != "0";
    let (from, others): (Vec<&Redis>, Vec<&Redis>) = cluster.nodes.iter().partition(holds);
    let (from, to) = (from[0], others[0]);
    let id = |node: &Redis| node.cli("CLUSTER MYID");
    to.cli(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
    from.cli(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
    from.cli(&format!(
        "MIGRATE 127.0.0.1 {}  0 9000 KEYS id:{{orders}}:mark id:{{orders}}:def",
        to.port()
    ));
    for node in [to, from, others[1]] {
        node.cli(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
    }
    assert!(hilo.next_id().await.unwrap() > first);
    fails(first_id(&from.url()).await, Refused, &["redis+cluster"]);
}

#[tokio::test]
async fn damaged_and_newer_records_are_left_as_they_are() {
    let redis = Redis::start("");
    let (store, revision) = (connect(&trusted(&redis)).await, Revision::new(5));
    for (mark, definition, kind) in [
        ("1", "2 5 x", NewerFormat),
        ("1", "nonsense", Corrupt),
        ("-1", "1 5 x", Corrupt),
        ("007", "1 5 x", Corrupt),
        ("1.5", "1 5 x", Corrupt),
        ("9223372036854775808", "1 5 x", Corrupt),
    ] {
        redis.cli_with(&["MSET", "id:{a}:mark", mark, "id:{a}:def", definition]);
        fails(
            store
                .reserve(Reserve::new("a", revision, 1, 1).floor(50))
                .await,
            kind,
            &[],
        );
        fails(store.swap(Swap::delete("a", revision)).await, kind, &[]);
        assert_eq!(
            redis.cli("MGET id:{a}:mark id:{a}:def"),
            format!("{mark}\n{definition}")
        );
    }
    redis.cli("SET id:{half}:mark 9");
    redis.cli("HSET id:{hash}:def field value");
    for name in ["half", "hash"] {
        fails(
            store
                .swap(Swap::create(name, Record::new(0, "x", revision)))
                .await,
            Corrupt,
            &[],
        );
    }
    assert_eq!(redis.cli("GET id:{half}:mark"), "9");
}
