//! Passwords that change under a running store.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use id_core::ErrorKind::{Refused, Unavailable};
use id_core::HiLo;
use id_core::store::kit::PasswordSource;
use id_store_redis::RedisStore;
use integration_tests::{Cluster, Redis, Sentinel};

use crate::support::{SECRET, connect, fails, orders};

const USER: &str = "user app on >hunter2-1 ~* +@all";

fn change_password(redis: &Redis, password: &str) {
    redis.cli(&format!("ACL SETUSER app resetpass >{password}"));
    redis.cli("CLIENT KILL USER app");
}

async fn carries_on_with_each_new_password(url: &str, servers: &[Redis]) {
    let current = Arc::new(Mutex::new(String::from("hunter2-1")));
    let vault = Arc::clone(&current);
    let source = PasswordSource::new(move || {
        std::future::ready(io::Result::Ok(vault.lock().unwrap().clone()))
    });
    let url = url.replace("//", "//app:stale@") + "?durability=trusted";
    let store = RedisStore::connect_with_password(&url, source)
        .await
        .unwrap();
    assert!(!format!("{store:?}").contains(SECRET));
    let config = orders(1).timeout(Duration::from_secs(60));
    let hilo = HiLo::open(store, config).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    for id in 2..=3 {
        let password = format!("hunter2-{id}");
        servers.iter().for_each(|it| change_password(it, &password));
        if id == 3 {
            // The source lags behind the server for a moment.
            fails(hilo.next_id().await, Refused, &["password"]);
        }
        *current.lock().unwrap() = password;
        assert_eq!(hilo.next_id().await.unwrap(), id);
    }
}

#[tokio::test]
async fn a_fresh_password_is_fetched_for_each_connection() {
    let redis = [Redis::start(USER)];
    carries_on_with_each_new_password(&redis[0].url(), &redis).await;

    let redis = [Redis::start(USER)];
    let sentinel = Sentinel::alone(&format!(
        "sentinel monitor ids 127.0.0.1 {} 1",
        redis[0].port()
    ));
    let url = format!("redis+sentinel://127.0.0.1:{}/ids", sentinel.port());
    carries_on_with_each_new_password(&url, &redis).await;

    let cluster = Cluster::start(USER);
    carries_on_with_each_new_password(&cluster.url(), &cluster.nodes).await;
}

#[tokio::test]
async fn a_password_that_cannot_be_fetched_is_a_passing_fault() {
    let redis = Redis::start("");
    let source = PasswordSource::new(|| async { Err("the vault is sealed") });
    let store = RedisStore::connect_with_password(&redis.url(), source).await;
    fails(
        store,
        Unavailable,
        &["127.0.0.1", "could not be fetched", "the vault is sealed"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn fifty_callers_with_an_old_password_make_few_connections() {
    let redis = Redis::start(USER);
    let url = redis.url().replace("//", "//app:hunter2-1@") + "?durability=trusted";
    let store = connect(&url).await;
    let mut callers = Vec::new();
    for _ in 0..50 {
        callers.push(HiLo::open(store.clone(), orders(1)).await.unwrap());
    }
    change_password(&redis, "hunter2-2");

    let connections = || {
        redis
            .info("total_connections_received")
            .parse::<u32>()
            .unwrap()
    };
    let (before, began) = (connections(), Instant::now());
    let keep_trying = async |hilo: &HiLo| {
        while began.elapsed() < Duration::from_secs(5) {
            hilo.next_id().await.unwrap_err();
        }
    };
    join_all(callers.iter().map(keep_trying)).await;
    // One of them is the question itself.
    let made = connections() - before - 1;
    println!("{made} connections");
    assert!((1..30).contains(&made), "{made} connections");
}
