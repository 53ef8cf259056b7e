//! The conformance suite's check that a guarded store shows its losses.

use id_core::testing::check_losses_are_noticed;
use integration_tests::{Postgres, Redis};
use tempfile::NamedTempFile;

use crate::support::connect;

#[tokio::test]
async fn redis_restarted_from_a_snapshot() {
    let mut redis = Redis::start("");
    check_losses_are_noticed(connect(&redis.url()).await, async |writes| {
        redis.cli("SAVE");
        writes.await;
        redis.restart();
    })
    .await;
}

#[tokio::test]
async fn postgres_restored_from_a_dump() {
    let (postgres, dump) = (Postgres::start(""), NamedTempFile::new().unwrap());
    let dump = dump.path().to_str().unwrap();
    let store = connect(&format!("{}?durability=guarded", postgres.url())).await;
    check_losses_are_noticed(store, async |writes| {
        postgres.client("pg_dump", &["--format=custom", "--file", dump]);
        writes.await;
        postgres.client("pg_restore", &["--clean", dump]);
    })
    .await;
}
