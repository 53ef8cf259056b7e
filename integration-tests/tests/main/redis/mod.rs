//! What is particular to Redis.

mod advice;
mod batches;
mod cluster;
mod creation;
mod cut_off;
mod load;
mod look_alikes;
mod passwords;
mod sentinel;
mod tls;
mod urls;

use id_core::ErrorKind::{Corrupt, InDoubt, NewerFormat, Refused, Unavailable};
use id_core::store::{Get, Record, Reserve, Revision, Swap};
use id_core::{HiLo, HiLoConfig, admin};
use integration_tests::{Cluster, Port, Redis, Sentinel, wait_until};

use crate::support::{SECRET, connect, fails, first_id, orders, refuses, warnings};

fn trusted(redis: &Redis) -> String {
    format!("{}?durability=trusted", redis.url())
}

/// What the audit finds, one finding to a line.
async fn findings(url: &str) -> String {
    let findings = connect(url).await.audit().await.unwrap();
    let lines = findings
        .iter()
        .map(|it| format!("{}; {}\n", it.problem, it.fix));
    lines.collect()
}

/// How often the server has run `command` since `CONFIG RESETSTAT`.
fn calls_of(redis: &Redis, command: &str) -> u64 {
    let (statistics, start) = (
        redis.cli("INFO commandstats"),
        format!("cmdstat_{command}:calls="),
    );
    let rest = statistics
        .lines()
        .find_map(|line| line.strip_prefix(&start));
    rest.map_or(0, |rest| rest.split(',').next().unwrap().parse().unwrap())
}

#[track_caller]
fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

#[tokio::test]
async fn the_incarnation_is_the_replication_id_and_the_long_one_adds_the_run_id() {
    let redis = Redis::start("");
    let store = connect(&redis.url()).await;
    let reply = store.get(Get::new("a").witness(true)).await.unwrap();
    let witness = reply.witness.unwrap();
    let (replication_id, run_id) = (redis.info("master_replid"), redis.info("run_id"));
    assert_eq!(witness.incarnation, replication_id);
    assert_eq!(
        witness.long_incarnation,
        Some(format!("{replication_id}/{run_id}"))
    );
}

/// The server frees its backlog `repl-backlog-ttl` after a backup, and takes a new ID then.
#[tokio::test]
async fn one_backup_puts_a_manual_counter_in_doubt_twice() {
    let redis = Redis::start("repl-backlog-ttl 0");
    let store = connect(&redis.url()).await;
    let manual = orders(1).recovery(id_core::Recovery::Manual);
    let hilo = HiLo::create(store.clone(), manual).await.unwrap();
    redis.cli("--rdb backup.rdb");
    fails(hilo.next_id().await, InDoubt, &[]);
    admin::recover(store, "orders", 10).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 11);

    let after_backup = redis.info("master_replid");
    redis.cli("CONFIG SET repl-backlog-ttl 1");
    wait_until("the backlog is freed", || {
        redis.info("master_replid") != after_backup
    });
    fails(hilo.next_id().await, InDoubt, &[]);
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
    refuses(&url("elsewhere:hunter2"), Refused, &[&host, "key"]).await;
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
