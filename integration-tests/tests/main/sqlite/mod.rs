//! What is particular to SQLite.

pub mod batches;
mod many_counters;
#[cfg(target_os = "linux")]
mod placement;
mod rerun;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use id_core::ErrorKind::{Corrupt, InvalidInput, NewerFormat, NotFound, Refused, Unavailable};
use id_core::{Durability, HiLo, HiSource, admin};
use id_store_sqlite::SqliteStore;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::support::{fails, orders};

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("ids.db");
    (folder, path)
}

fn sql(path: &Path, statements: &str) {
    Connection::open(path)
        .unwrap()
        .execute_batch(statements)
        .unwrap();
}

async fn open(path: &Path) -> HiLo {
    HiLo::open(SqliteStore::open_or_create(path).await.unwrap(), orders(1))
        .await
        .unwrap()
}

#[tokio::test]
async fn a_wrong_path_creates_nothing() {
    let (folder, path) = scratch();
    fails(
        SqliteStore::open(&path).await,
        NotFound,
        &["ids.db", "mode=rwc"],
    );
    fails(
        SqliteStore::open_or_create(path.join("x.db")).await,
        NotFound,
        &["folder"],
    );
    fails(
        SqliteStore::open_or_create(folder.path()).await,
        InvalidInput,
        &["folder"],
    );
    for path in ["", ":memory:"] {
        fails(
            SqliteStore::open_or_create(path).await,
            InvalidInput,
            &["memory:"],
        );
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_file_that_is_refused_is_left_as_it_was() {
    let (_folder, path) = scratch();
    let refused = async |kind, word| {
        let before = fs::read(&path).unwrap();
        fails(
            SqliteStore::open_or_create(&path).await,
            kind,
            &["ids.db", word],
        );
        assert_eq!(fs::read(&path).unwrap(), before);
        fs::remove_file(&path).unwrap();
    };
    fs::write(
        &path,
        "a shopping list, long enough to fill a header\n".repeat(9),
    )
    .unwrap();
    refused(Corrupt, "not a database").await;

    sql(&path, "CREATE TABLE id_format AS SELECT 2 AS version");
    refused(NewerFormat, "format 2").await;

    sql(&path, "CREATE TABLE id_format (version)");
    refused(Corrupt, "id_format").await;

    sql(&path, "CREATE TABLE other (x)");
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    refused(Refused, "read-only").await;
}

#[tokio::test]
async fn another_database_is_untouched_until_a_counter_is_created() {
    let (_folder, path) = scratch();
    sql(&path, "CREATE TABLE other (x); PRAGMA user_version = 7");
    let (before, store) = (
        fs::read(&path).unwrap(),
        SqliteStore::open(&path).await.unwrap(),
    );
    fails(HiLo::open(store.clone(), "orders").await, NotFound, &[]);
    assert_eq!(admin::list(store.clone(), "").await.unwrap(), [""; 0]);
    assert_eq!(fs::read(&path).unwrap(), before);

    assert_eq!(open(&path).await.next_id().await.unwrap(), 1);
    assert_eq!(
        HiLo::open(store, orders(1))
            .await
            .unwrap()
            .next_id()
            .await
            .unwrap(),
        2
    );
    let settings =
        "SELECT journal_mode || user_version FROM pragma_journal_mode, pragma_user_version";
    let settings = Connection::open(&path)
        .unwrap()
        .query_row(settings, [], |row| row.get(0));
    assert_eq!(settings, Ok("wal7".to_string()));
}

#[tokio::test]
async fn colocated_acts_as_trusted() {
    let (_folder, path) = scratch();
    let url = format!("sqlite:{}?mode=rwc&durability=Colocated", path.display());
    let store = SqliteStore::connect(&url).await.unwrap();
    assert_eq!(store.durability(), Durability::Trusted);
    let hilo = HiLo::open(store, orders(1)).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
}

#[tokio::test]
async fn the_check_of_creation_tries_the_writes_and_leaves_no_record() {
    let (_folder, path) = scratch();
    sql(&path, "CREATE TABLE id_records (theirs)");
    let store = SqliteStore::open(&path).await.unwrap();
    fails(store.check_creation().await, Corrupt, &["already exists"]);

    sql(&path, "DROP TABLE id_records");
    store.check_creation().await.unwrap();
    let count = "SELECT count(*) FROM id_records";
    let application = Connection::open(&path).unwrap();
    assert_eq!(application.query_row(count, [], |row| row.get(0)), Ok(0));
}

#[tokio::test]
async fn an_upgrade_stops_a_running_handle() {
    let (_folder, path) = scratch();
    let hilo = open(&path).await;
    sql(&path, "UPDATE id_format SET version = 2");
    fails(hilo.next_id().await, NewerFormat, &["upgrade"]);
}

#[tokio::test]
async fn a_failed_commit_gives_no_id() {
    let (_folder, path) = scratch();
    let hilo = open(&path).await;
    // A deferred foreign key lets the UPDATE succeed and fails the COMMIT.
    sql(
        &path,
        "CREATE TABLE parent (id INTEGER PRIMARY KEY);
         CREATE TABLE child (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
         CREATE TRIGGER spoil AFTER UPDATE ON id_records BEGIN INSERT INTO child VALUES (1); END",
    );
    fails(hilo.next_id().await, Corrupt, &["FOREIGN KEY"]);
    sql(&path, "DROP TRIGGER spoil");
    assert_eq!(hilo.next_id().await.unwrap(), 1);
}

#[tokio::test]
async fn a_deleted_or_replaced_file_stops_its_handles() {
    let harms: [fn(&Path); 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::remove_file(path.with_extension("db-wal")).unwrap(),
        |path| {
            sql(&path.with_extension("new"), "CREATE TABLE other (x)");
            fs::rename(path.with_extension("new"), path).unwrap();
        },
    ];
    for harm in harms {
        let (_folder, path) = scratch();
        let hilo = open(&path).await;
        assert_eq!(hilo.next_id().await.unwrap(), 1);
        harm(&path);
        fails(hilo.next_id().await, Refused, &["deleted or replaced"]);
    }
}

/// On one thread, so the application could not commit if the store blocked the executor.
#[tokio::test]
async fn an_applications_transaction_holds_up_the_refill_but_not_the_executor() {
    let (_folder, path) = scratch();
    let store = SqliteStore::open_or_create(&path).await.unwrap();
    let hilo = HiLo::open(store.clone(), orders(1)).await.unwrap();
    let application = Connection::open(&path).unwrap();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    let commit = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        application.execute_batch("COMMIT").unwrap();
    };
    assert_eq!(tokio::join!(hilo.next_id(), commit).0.unwrap(), 1);
    assert_eq!(hilo.stats().failures, 0);

    let hilo = HiLo::open(store, orders(1).timeout(Duration::from_secs(7)))
        .await
        .unwrap();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    fails(
        hilo.next_id().await,
        Unavailable,
        &["locked", "a file of their own"],
    );
}
