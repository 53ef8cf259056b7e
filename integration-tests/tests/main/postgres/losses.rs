//! Ways in which PostgreSQL loses a commit that it has reported.

use std::sync::Arc;
use std::time::Duration;

use id_core::ErrorKind::{InDoubt, NotFound, Refused, Unavailable};
use id_core::store::{Get, Reserve};
use id_core::{HiLo, Sequence};
use integration_tests::{Postgres, SQLX, wait_until};
use tempfile::NamedTempFile;

use crate::support::{connect, fails, first_id, orders, refuses};

/// Cancels every commit that waits for a synchronous standby, until `done`.
fn cancel_waits_until(postgres: &Postgres, done: impl Fn() -> bool) {
    wait_until("the calls end", || {
        postgres.sql(
            "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'",
        );
        done()
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_wait_for_the_standby_gives_no_id() {
    cancel_the_wait_for_the_standby("", "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_wait_gives_no_id_through_sqlx_either_if_trusted() {
    cancel_the_wait_for_the_standby(SQLX, "&durability=trusted").await;
}

async fn cancel_the_wait_for_the_standby(driver: &str, options: &str) {
    let mut primary = Postgres::start("client_min_messages = error");
    let mut standby = primary.standby();
    primary.set("synchronous_standby_names", "*");
    wait_until("the standby is synchronous", || {
        primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync"
    });
    let store = connect(&format!(
        "{driver}{}?timeout_ms=60000{options}",
        primary.url()
    ))
    .await;
    assert_eq!(store.audit().await.unwrap(), []);
    let config = orders(1).timeout(Duration::from_secs(2));
    let hilo = HiLo::open(store.clone(), config).await.unwrap();
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    let record = store.get(Get::new("orders")).await.unwrap().value.unwrap();
    standby.kill();

    // Several at once, so that they share a connection.
    let calls = [(); 5].map(|()| {
        let (store, request) = (
            Arc::clone(&store),
            Reserve::new("orders", record.revision, 1, 1),
        );
        tokio::spawn(async move { store.reserve(request).await })
    });
    cancel_waits_until(&primary, || calls.iter().all(|call| call.is_finished()));
    for call in calls {
        fails(
            call.await.unwrap(),
            Unavailable,
            &["synchronous standby", "cancelled"],
        );
    }
    let draw = tokio::spawn(async move { hilo.next_id().await });
    cancel_waits_until(&primary, || draw.is_finished());
    fails(draw.await.unwrap(), Unavailable, &[]);

    primary.kill();
    standby.restart();
    standby.sql("SELECT pg_promote()");
    assert_eq!(first_id(&standby.url()).await.unwrap(), 2);
}

/// Creates the guarded sequence `invoices`, and draws 1 from it.
async fn guarded_sequence(url: &str) -> Sequence {
    let store = connect(&format!("{url}?durability=guarded")).await;
    let sequence = Sequence::create(store, "invoices").await.unwrap();
    assert_eq!(sequence.next_value().await.unwrap(), 1);
    sequence
}

async fn next_invoice(url: &str) -> id_core::Result<i64> {
    let store = connect(&format!("{url}?durability=guarded")).await;
    Sequence::open(store, "invoices").await?.next_value().await
}

#[tokio::test]
async fn a_restored_dump_is_in_doubt() {
    let (postgres, dump) = (Postgres::start(""), NamedTempFile::new().unwrap());
    let (url, dump) = (postgres.url(), dump.path().to_str().unwrap());
    let sequence = guarded_sequence(&url).await;
    let store = connect(&format!("{url}?durability=guarded")).await;
    let paced = HiLo::open(store, orders(1)).await.unwrap();
    postgres.client("pg_dump", &["--format=custom", "--file", dump]);
    assert_eq!(sequence.next_value().await.unwrap(), 2);
    let before = paced.next_id().await.unwrap();

    postgres.client("pg_restore", &["--clean", dump]);
    fails(next_invoice(&url).await, InDoubt, &[]);
    fails(sequence.next_value().await, InDoubt, &[]);
    assert!(
        first_id(&format!("{url}?durability=guarded"))
            .await
            .unwrap()
            > before
    );
}

/// No running handle sees the mark go down here, so only the new timeline shows the loss.
#[tokio::test]
async fn a_promoted_standby_is_in_doubt_for_a_newcomer() {
    let mut primary = Postgres::start("");
    guarded_sequence(&primary.url()).await;
    let mut standby = primary.standby();
    standby.kill();
    assert_eq!(next_invoice(&primary.url()).await.unwrap(), 2);
    primary.kill();
    standby.restart();
    standby.sql("SELECT pg_promote()");
    fails(next_invoice(&standby.url()).await, InDoubt, &[]);
}

#[tokio::test]
async fn a_cloned_database_is_in_doubt() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE DATABASE shop");
    let url = |database| format!("postgres://admin@127.0.0.1:{}/{database}", postgres.port());
    guarded_sequence(&url("shop")).await;
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'shop'");
    postgres.sql("CREATE DATABASE copy TEMPLATE shop");
    assert_eq!(next_invoice(&url("shop")).await.unwrap(), 2);
    fails(next_invoice(&url("copy")).await, InDoubt, &[]);
}

#[tokio::test]
async fn maintenance_puts_nothing_in_doubt() {
    let mut postgres = Postgres::start("");
    let sequence = guarded_sequence(&postgres.url()).await;
    let chores = [
        "VACUUM FULL",
        "CLUSTER id_records USING id_records_pkey",
        "REINDEX TABLE CONCURRENTLY id_records",
        "ALTER TABLE id_records SET (fillfactor = 50)",
    ];
    for (value, chore) in (2..).zip(chores) {
        postgres.sql(chore);
        assert_eq!(sequence.next_value().await.unwrap(), value, "{chore}");
    }
    postgres.restart();
    assert_eq!(next_invoice(&postgres.url()).await.unwrap(), 6);
    for loss in ["TRUNCATE id_records", "DROP TABLE id_records"] {
        postgres.sql(loss);
        fails(sequence.next_value().await, NotFound, &[]);
    }
}

#[tokio::test]
async fn guarded_mode_is_refused_where_a_loss_would_not_show() {
    let postgres = Postgres::start("");
    let guarded = format!("{}?durability=guarded", postgres.url());
    for (vendor, imitate, undo) in [
        (
            "Aurora",
            "CREATE FUNCTION pg_catalog.aurora_version() RETURNS text RETURN '15.4.0'",
            "DROP FUNCTION pg_catalog.aurora_version",
        ),
        (
            "Neon",
            "ALTER DATABASE postgres SET neon.timeline_id = 'b93d7329'",
            "ALTER DATABASE postgres RESET ALL",
        ),
    ] {
        let running = HiLo::open(connect(&guarded).await, orders(1))
            .await
            .unwrap();
        postgres.sql(imitate);
        let words = [vendor, "durability=trusted", "accept_risk=true"];
        refuses(&guarded, Refused, &words).await;

        postgres.sql(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity \
             WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
        );
        fails(running.next_id().await, Refused, &words);

        assert_eq!(connect(&postgres.url()).await.audit().await.unwrap(), []);
        let accepted = connect(&format!("{guarded}&accept_risk=true")).await;
        let findings = accepted.audit().await.unwrap();
        assert!(findings[0].problem.contains(vendor), "{findings:?}");
        postgres.sql(undo);
    }

    postgres.sql("CREATE USER app PASSWORD 'hunter2'; GRANT ALL ON id_records TO app");
    postgres.sql("REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn FROM PUBLIC");
    let words = ["pg_current_wal_lsn", "durability=trusted"];
    refuses(&guarded.replace("admin", "app:hunter2"), Refused, &words).await;
}
