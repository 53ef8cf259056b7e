//! Servers that only resemble Redis. A proxy imitates each, by rewriting what a real Redis says.

use std::time::Duration;

use id_core::ErrorKind::Refused;
use id_core::HiLo;
use integration_tests::{Proxy, Redis};

use super::{assert_says, findings};
use crate::support::{connect, fails, orders, refuses};

/// Whose promise a server breaks.
#[derive(PartialEq)]
enum Breaks {
    Guarded,
    GuardedAndTrusted,
}

fn behind_a_proxy(redis: &Redis) -> (Proxy, String) {
    let proxy = Proxy::start(redis.port(), Duration::ZERO);
    let url = format!("redis://127.0.0.1:{}", proxy.port());
    (proxy, url)
}

/// Puts `line` in place of the INFO line of `field`. A comment takes up the room that is left.
fn rewrite_info(proxy: &Proxy, redis: &Redis, field: &str, line: &str) {
    let old = format!("{field}:{}", redis.info(field));
    let new = if line.len() == old.len() {
        line.to_owned()
    } else {
        format!("{:#<1$}", format!("{line}\r\n"), old.len())
    };
    proxy.replace(&old, &new);
}

async fn is_refused(field: &str, line: &str, breaks: Breaks, words: &[&str]) {
    let redis = Redis::start("");
    let (proxy, url) = behind_a_proxy(&redis);
    let running = HiLo::open(connect(&url).await, orders(1)).await.unwrap();
    rewrite_info(&proxy, &redis, field, line);

    let refusal = [words, &["accept_risk=true"]].concat();
    refuses(&url, Refused, &refusal).await;
    redis.cli("CLIENT KILL TYPE normal");
    fails(running.next_id().await, Refused, &refusal);
    assert_says(&findings(&format!("{url}?accept_risk=true")).await, words);

    let trusted = format!("{url}?durability=trusted");
    if breaks == Breaks::GuardedAndTrusted {
        refuses(&trusted, Refused, &refusal).await;
    } else {
        assert!(!findings(&trusted).await.contains(words[0]));
    }
}

/// A long INFO line that the store has no use for.
const SPARE: &str = "master_replid2";

#[tokio::test]
async fn upstash_and_kvrocks_have_no_replication_id() {
    let words = ["no replication ID", "use Redis, Valkey or PostgreSQL"];
    is_refused("master_replid", "", Breaks::Guarded, &words).await;
}

#[tokio::test]
async fn a_replication_id_of_zeros() {
    let line = format!("master_replid:{}", "0".repeat(40));
    is_refused(
        "master_replid",
        &line,
        Breaks::Guarded,
        &["all zeros", "Valkey"],
    )
    .await;
}

#[tokio::test]
async fn garnet() {
    let (line, words) = ("garnet_version:1.0.50", ["Garnet", "lock", "Valkey"]);
    is_refused(SPARE, line, Breaks::GuardedAndTrusted, &words).await;
}

#[tokio::test]
async fn dragonfly() {
    let (line, words) = (
        "dragonfly_version:df-v1.31.0",
        ["Dragonfly", "failback", "Valkey"],
    );
    is_refused(SPARE, line, Breaks::Guarded, &words).await;
}

#[tokio::test]
async fn keydb_with_flash() {
    let words = ["KeyDB with FLASH", "Valkey"];
    is_refused(SPARE, "storage_provider:flash", Breaks::Guarded, &words).await;

    let redis = Redis::start("");
    let (proxy, url) = behind_a_proxy(&redis);
    rewrite_info(&proxy, &redis, SPARE, "storage_provider:none");
    assert_eq!(findings(&url).await, "");
}

#[tokio::test]
async fn an_unknown_eviction_policy() {
    let (line, words) = ("maxmemory_policy:eviction", ["is eviction", "noeviction"]);
    is_refused("maxmemory_policy", line, Breaks::GuardedAndTrusted, &words).await;
}

#[tokio::test]
async fn no_option_accepts_a_policy_for_all_keys() {
    let redis = Redis::start("maxmemory-policy allkeys-lfu");
    let url = format!("{}?accept_risk=true", redis.url());
    let error = fails(id_store_any::connect(&url).await, Refused, &["allkeys-lfu"]);
    assert!(!error.to_string().contains("accept_risk"), "{error}");
}

#[tokio::test]
async fn redis_enterprise_allows_no_info_in_scripts() {
    let redis = Redis::start("rename-command INFO OFNI");
    let (proxy, url) = behind_a_proxy(&redis);
    proxy.replace("\r\nINFO\r\n", "\r\nOFNI\r\n");
    refuses(
        &url,
        Refused,
        &["scripts may not run INFO", "Enterprise", "Valkey"],
    )
    .await;
    connect(&format!("{url}?durability=trusted")).await;
}

#[tokio::test]
async fn settings_that_a_server_does_not_show_are_findings() {
    let redis = Redis::durable();
    let (proxy, url) = behind_a_proxy(&redis);
    let trusted = format!("{url}?durability=trusted");
    assert_eq!(findings(&trusted).await, "");
    proxy.replace("*append*", "*absent*");
    assert_says(&findings(&trusted).await, &["its settings cannot be read"]);

    assert_eq!(findings(&url).await, "");
    rewrite_info(&proxy, &redis, "maxmemory_policy", "");
    assert_says(
        &findings(&url).await,
        &["does not show its eviction policy"],
    );
}
