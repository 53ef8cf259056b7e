//! What format 1 stored must open in every later version. Never change the fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use id_core::ErrorKind::{InDoubt, NoFreeWorker};
use id_core::{HiLo, IntegerType, Sequence, SequenceConfig, Snowflake, SnowflakeConfig, admin};
use integration_tests::{MySql, Postgres, Redis, SQLX};
use tempfile::TempDir;

use crate::support::{Store, connect, fails};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

async fn next(store: &Store, name: &str) -> i64 {
    HiLo::open(store.clone(), name)
        .await
        .unwrap()
        .next_id()
        .await
        .unwrap()
}

/// `leased` is the worker whose slot the fixture holds, far into the future.
async fn carries_on(store: Store, leased: u32) {
    let mut names = admin::list(store.clone(), "").await.unwrap();
    // Only stores that can be guarded have this one. Its stamp is another server's.
    if names.contains(&"guarded".into()) {
        fails(
            HiLo::open(store.clone(), "guarded").await,
            InDoubt,
            &["up to 7"],
        );
        admin::recover(store.clone(), "guarded", 7).await.unwrap();
        assert_eq!(next(&store, "guarded").await, 8);
        names.retain(|name| name != "guarded");
    }
    assert_eq!(
        names,
        [
            "altering",
            "doubted",
            "paced",
            "sequence",
            "snowflake",
            "{订单}%"
        ]
    );

    assert_eq!(next(&store, "{订单}%").await, 121);
    assert!(next(&store, "paced").await > 62_508_355_663_958);
    fails(
        HiLo::open(store.clone(), "doubted").await,
        InDoubt,
        &["up to 40"],
    );

    let config = SequenceConfig::new("sequence").integer_type(IntegerType::I16);
    let sequence = Sequence::open(store.clone(), config).await.unwrap();
    assert_eq!(
        Vec::from_iter(sequence.next_range(3).await.unwrap()),
        [-3, 9, 7]
    );
    let altering = Sequence::open(store.clone(), "altering").await.unwrap();
    assert_eq!(altering.next_value().await.unwrap(), 13);

    let layout = "timestamp:41,worker:1,sequence:12,tick_ms:10,epoch_ms:1700000000000";
    let config = SnowflakeConfig::new("snowflake").layout(layout.parse().unwrap());
    let snowflake = Snowflake::open(store.clone(), config.clone())
        .await
        .unwrap();
    let id = snowflake.next_id().await.unwrap();
    assert_eq!(snowflake.layout().decode(id).unwrap().worker, 1 - leased);
    let pinned = config
        .worker(leased)
        .lease(std::time::Duration::from_millis(100));
    fails(Snowflake::open(store, pinned).await, NoFreeWorker, &[]);
}

#[tokio::test]
async fn sqlite_format_1() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("ids.db");
    fs::write(&path, fs::read(fixture("format-1.sqlite3")).unwrap()).unwrap();
    carries_on(connect(&format!("sqlite:{}", path.display())).await, 0).await;
}

#[tokio::test]
async fn redis_format_1() {
    let redis = Redis::start("");
    redis.load(&fixture("format-1.redis"));
    carries_on(connect(&redis.url()).await, 1).await;
}

#[tokio::test]
async fn postgres_format_1() {
    let postgres = Postgres::start("");
    postgres.sql(&fs::read_to_string(fixture("format-1.sql")).unwrap());
    carries_on(connect(&postgres.url()).await, 0).await;
}

#[tokio::test]
async fn postgres_format_1_through_sqlx() {
    let postgres = Postgres::start("");
    postgres.sql(&fs::read_to_string(fixture("format-1.sql")).unwrap());
    carries_on(connect(&format!("{SQLX}{}", postgres.url())).await, 0).await;
}

#[tokio::test]
async fn mysql_format_1() {
    let mysql = MySql::start("");
    mysql.sql(&fs::read_to_string(fixture("format-1.mysql")).unwrap());
    carries_on(connect(&mysql.url()).await, 0).await;

    HiLo::create(connect(&format!("{}?table=new", mysql.url())).await, "a")
        .await
        .unwrap();
    assert_eq!(
        mysql.sql("DESCRIBE `new`"),
        mysql.sql("DESCRIBE id_records")
    );
}
