//! The whole database goes back, under processes that keep running.

use std::time::{Duration, Instant};

use id_core::ErrorKind::Unavailable;
use id_core::{HiLo, HiLoConfig};
use integration_tests::{MySql, Postgres, SQLX};
use tempfile::NamedTempFile;
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::callers::Keys;
use super::set_backs::writers_of_orders;
use super::{TABLES, hilo, shop};
use crate::support::{connect, fails, postgres_client};

/// Calls `back_up` while the callers are busy, and some time later `restore`.
async fn all_go_on_after(postgres: &Postgres, url: &str, back_up: impl Fn(), restore: impl Fn()) {
    let mut callers = writers_of_orders(url).await;
    callers.add(url, "blocks", Keys::of(hilo(url).await), 2);
    callers.add(
        url,
        "blocks",
        Keys::of(hilo(&format!("{SQLX}{url}")).await),
        30,
    );
    callers.wait_for(5);
    block_in_place(back_up);
    callers.wait_for(20);
    // Rows that are inserted into a half-restored table break the restore, whatever their keys.
    let closed = callers.gate.write().await;
    let began = Instant::now();
    block_in_place(restore);
    drop(closed);
    callers.assert_unharmed(began, Instant::now()).await;
    assert!(
        !postgres.log().contains("already exists\n"),
        "{}",
        postgres.log()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_database_is_dropped_and_created_again() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE DATABASE empty");
    let url_of = |name| format!("postgres://admin@127.0.0.1:{}/{name}", postgres.port());
    let empty = postgres_client(&url_of("empty")).await.unwrap();
    empty.batch_execute(TABLES).await.unwrap();
    drop(empty);
    let create = || drop(postgres.sql("CREATE DATABASE shop TEMPLATE empty"));
    block_in_place(create);
    let restore = || {
        postgres.sql("DROP DATABASE shop WITH (FORCE)");
        create();
    };
    all_go_on_after(&postgres, &url_of("shop"), || {}, restore).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dump_is_restored_over_it() {
    let postgres = shop();
    let file = NamedTempFile::new().unwrap();
    let file = file.path().to_str().unwrap();
    let back_up = || drop(postgres.client("pg_dump", &["-Fc", "-f", file]));
    let restore = || drop(postgres.client("pg_restore", &["--clean", file]));
    all_go_on_after(&postgres, &postgres.url(), back_up, restore).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_of_counters_is_left_for_a_restore_to_create() {
    let postgres = shop();
    let store = connect(&postgres.url()).await;
    let open = |name| HiLo::open(store.clone(), HiLoConfig::new(name).create_if_missing(true));
    open("a").await.unwrap().next_ids(100).await.unwrap();

    // As psql restores a dump, with no sign but that the table is back soon.
    let psql = postgres_client(&postgres.url()).await.unwrap();
    psql.batch_execute("ALTER TABLE id_records RENAME TO dump")
        .await
        .unwrap();
    let restore = async {
        sleep(Duration::from_millis(300)).await;
        psql.batch_execute("ALTER TABLE dump RENAME TO id_records")
            .await
            .unwrap();
    };
    let (opened, ()) = tokio::join!(open("a"), restore);
    assert!(opened.unwrap().next_id().await.unwrap() > 100);

    let url = format!("{}?application_name=pg_restore", postgres.url());
    let pg_restore = postgres_client(&url).await.unwrap();
    pg_restore
        .batch_execute("DROP TABLE id_records")
        .await
        .unwrap();
    fails(open("a").await, Unavailable, &["pg_restore is running"]);
    drop(pg_restore);
    assert_eq!(open("a").await.unwrap().next_id().await.unwrap(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn mariadb_loses_commits_in_a_crash_and_is_back_in_a_second() {
    let options = "--innodb-flush-log-at-trx-commit=0";
    let mut mysql = MySql::start(options);
    mysql.sql("CREATE TABLE blocks (id bigint PRIMARY KEY)");
    let url = format!("{}?durability=colocated", mysql.url());
    let first_process = hilo(&url).await;
    let make_durable = "SET GLOBAL innodb_flush_log_at_trx_commit = 1; CREATE TABLE flushed (n int); DROP TABLE flushed; \
                        SET GLOBAL innodb_flush_log_at_trx_commit = 0";
    let mark = |mysql: &MySql| {
        mysql
            .sql("SELECT mark FROM id_records")
            .parse::<i64>()
            .unwrap()
    };
    // The server writes its log once a second, so not every crash loses a commit.
    for _ in 0..20 {
        // Two starts within one second are one run.
        sleep(Duration::from_secs(1)).await;
        mysql.sql(make_durable);
        first_process
            .next_ids(first_process.stats().held as usize + 1)
            .await
            .unwrap();
        let granted = first_process.stats().headroom;
        mysql.kill();
        let killed_at = Instant::now();
        block_in_place(|| mysql.restart());
        tokio::time::sleep_until((killed_at + Duration::from_millis(700)).into()).await;
        let has_lost = (i64::MAX - mark(&mysql)) as u64 > granted;
        let mut ids = first_process.next_ids(5).await.unwrap();
        ids.extend(hilo(&url).await.next_ids(500).await.unwrap());
        let rows = Vec::from_iter(ids.iter().map(|id| format!("({id})")));
        mysql.sql(&format!("INSERT INTO blocks VALUES {}", rows.join(",")));
        if has_lost {
            return;
        }
    }
    panic!("no crash lost a commit");
}
