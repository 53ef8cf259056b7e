//! The forms of URL that only Redis has.

use id_core::ErrorKind::{InvalidInput, Refused, Unavailable};
use integration_tests::{Cluster, Port, Redis, Sentinel};
use tempfile::TempDir;

use crate::support::{first_id, refuses};

#[tokio::test]
async fn a_unix_socket() {
    let folder = TempDir::new().unwrap();
    let socket = folder.path().join("my redis.sock").display().to_string();
    let redis = Redis::start(&format!(
        "unixsocket {socket:?}\nuser app on >hunter2 ~* +@all"
    ));
    let encoded = socket.replace(' ', "%20");
    let urls = [
        format!("redis+unix://{socket}"),
        format!("valkey+unix://app:hunter2@{encoded}"),
        format!(" REDIS+UNIX://{encoded}"),
    ];
    for (id, url) in (1..).zip(&urls) {
        let url = format!("{url}?db=2&durability=trusted");
        assert_eq!(first_id(&url).await.unwrap(), id);
    }
    let reference = ["-s", &socket, "-n", "2", "GET", "id:{orders}:mark"];
    assert_eq!(redis.cli_with(&reference), "3");

    refuses(
        &format!("redis+unix://app:hunter2x@{socket}"),
        Refused,
        &[&socket, "password"],
    )
    .await;
    refuses(
        &format!("redis+unix://{socket}x"),
        Unavailable,
        &[&socket, "No such file"],
    )
    .await;
    for (url, says) in [
        ("redis+unix://".into(), "redis+unix:///"),
        (format!("redis+unix:/{socket}"), "redis+unix:///"),
        (format!("redis+unix://{socket}?db=two"), "number"),
        (format!("rediss+unix://{socket}"), "one of"),
        (format!("{}?db=2", redis.url()), "with a Unix socket"),
    ] {
        refuses(&url, InvalidInput, &[says]).await;
    }
}

#[tokio::test]
async fn valkey_means_the_same_as_redis() {
    let (redis, group, cluster) = (
        Redis::start(""),
        Sentinel::start(60_000),
        Cluster::start(""),
    );
    for url in [redis.url(), group.url(), cluster.url()] {
        let url = format!("{url}?durability=trusted");
        assert_eq!(first_id(&url).await.unwrap(), 1);
        assert_eq!(first_id(&url.replace("redis", "Valkey")).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn colocated_is_refused_before_connecting() {
    let down = Port::reserve();
    let url = format!("redis://:hunter2@127.0.0.1:{down}?durability=Colocated");
    refuses(&url, InvalidInput, &["no rows", "guarded"]).await;
}
