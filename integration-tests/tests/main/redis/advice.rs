//! Each error's remedy fits its cause.

use id_core::ErrorKind::{self, Refused, Unavailable};
use id_core::store::{Record, Revision, Swap};
use integration_tests::{Redis, Sentinel};

use super::assert_says;
use crate::support::{connect, fails};

async fn connecting_advises(url: &str, kind: ErrorKind, remedy: &str) {
    let error = fails(id_store_any::connect(url).await, kind, &["127.0.0.1"]);
    assert_says(error.remedy().unwrap(), &[remedy]);
}

#[tokio::test]
async fn for_a_url_of_the_wrong_kind() {
    let redis = Redis::start("");
    let monitor = format!("sentinel monitor ids 127.0.0.1 {} 1", redis.port());
    let sentinel = Sentinel::alone(&monitor);
    let locked = Sentinel::alone(&format!("{monitor}\nrequirepass hunter2"));
    let with = |scheme, server: &Redis| server.url().replace("redis", scheme);
    for (url, remedy) in [
        (sentinel.url(), "use redis+sentinel://"),
        (with("redis+cluster", &redis), "use redis://"),
        (with("redis+sentinel", &redis) + "/ids", "not a sentinel"),
        (
            with("redis+sentinel", &locked) + "/ids",
            "sentinel_password",
        ),
        (redis.url() + "/99", "lower database number"),
    ] {
        connecting_advises(&url, Refused, remedy).await;
    }
}

#[tokio::test]
async fn for_a_server_that_takes_no_writes() {
    for (setting, kind, remedy) in [
        ("CONFIG SET maxmemory 1", Unavailable, "raise maxmemory"),
        (
            "CONFIG SET min-replicas-to-write 1",
            Unavailable,
            "bring back its replicas",
        ),
        ("ACL SETUSER default -mset", Refused, "grant it"),
    ] {
        let redis = Redis::start("");
        let store = connect(&redis.url()).await;
        redis.cli(setting);
        let create = Swap::create("a", Record::new(0, "x", Revision::new(1)));
        let error = fails(store.swap(create).await, kind, &[]);
        assert_says(error.remedy().unwrap(), &[remedy]);
    }
}

#[tokio::test]
async fn for_a_server_with_too_many_clients() {
    let redis = Redis::start("maxclients 1\nrequirepass hunter2");
    let url = redis.url().replace("//", "//:hunter2@");
    let _first = connect(&url).await;
    // The server may hang up before its reason is read. Either way, the password is not blamed.
    let error = fails(id_store_any::connect(&url).await, Unavailable, &[]);
    assert!(!error.to_string().contains("password"), "{error}");
}
