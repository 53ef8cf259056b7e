//! Colocated stores while nothing is lost, and what they refuse.

use std::time::Duration;

use futures_util::future::join_all;
use id_core::ErrorKind::{Refused, Unavailable};
use id_core::Scheme::{Plain, Pooled};
use id_core::{Durability, ExternalIds, HiLo, Sequence, SequenceConfig};
use integration_tests::{MySql, PgBouncer, Postgres, SQLX, Sources, SqlServer, wait_until};
use tokio::time::sleep;

use super::chain::{Chain, End};
use crate::sql::Other;
use crate::support::{connect, fails, first_id, orders, postgres_client, refuses, warnings};

const EXPIRY: Duration = Duration::from_millis(600);

async fn shared_keys(url: &str) -> ExternalIds {
    let sources = Sources::connect(url).await;
    let source = if url.starts_with("mysql") {
        sources.table("next_key", "n").keys("shared", "id")
    } else {
        sources.column("shared", "id")
    };
    ExternalIds::open(source, Plain).await.unwrap()
}

async fn only_a_restart_or_a_switchover_leaves_a_gap(mut chain: Chain) {
    let url = chain.url();
    let hilo = HiLo::open(connect(&url).await, orders(100)).await.unwrap();
    let shared = shared_keys(&url).await;
    let draw = async || {
        [
            hilo.next_id().await.unwrap(),
            shared.next_id().await.unwrap(),
        ]
    };
    assert_eq!(draw().await, [1, 1]);
    assert_eq!(draw().await, [2, 2]);
    sleep(EXPIRY).await;
    let sent = chain.router().bytes_sent();
    sleep(3 * EXPIRY).await;
    assert_eq!(chain.router().bytes_sent(), sent);
    assert_eq!(draw().await[0], 3);

    chain.wait_until_replicated();
    chain.end_primary(End::Fence);
    sleep(EXPIRY).await;
    chain.promote();
    let after_switchover = draw().await;
    assert!(
        after_switchover[0] == 101 && after_switchover[1] > 3,
        "{after_switchover:?}"
    );

    chain.primary().restart();
    sleep(EXPIRY).await;
    let after_restart = draw().await;
    assert!(
        after_restart[0] == 201 && after_restart[1] > after_switchover[1],
        "{after_restart:?}"
    );
    assert_eq!([hilo.stats().recoveries, shared.stats().recoveries], [2, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn postgres_leaves_only_gaps() {
    only_a_restart_or_a_switchover_leaves_a_gap(Chain::postgres(2)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn mysql_leaves_only_gaps() {
    only_a_restart_or_a_switchover_leaves_a_gap(Chain::mysql(2)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_takes_two_and_a_half_seconds_still_serves() {
    let chain = Chain::postgres(1);
    let url = chain.url();
    let hilo = HiLo::open(connect(&url).await, orders(100)).await.unwrap();
    let config = SequenceConfig::new("numbers");
    let sequence = Sequence::create(connect(&url).await, config).await.unwrap();
    let shared = shared_keys(&url).await;
    shared.next_ids(2).await.unwrap();
    chain.router().set_delay(Duration::from_millis(2500));
    let callers = join_all((0..3).map(async |caller| {
        sleep(Duration::from_millis(caller * 900)).await;
        for _ in 0..2 {
            tokio::try_join!(hilo.next_id(), shared.next_id()).unwrap();
        }
    }));
    tokio::join!(callers, sequence.next_value()).1.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pgbouncer_whose_connections_are_all_held_is_named() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE shared (id bigserial)");
    let bouncer = PgBouncer::in_front_of(postgres.port(), "default_pool_size = 1");
    let same_pool = HiLo::open(connect(&bouncer.url()).await, orders(1))
        .await
        .unwrap();
    let shared = shared_keys(&format!("{SQLX}{}", bouncer.url())).await;
    let own_pool = connect(&bouncer.second_pool_url()).await;
    let own_pool = HiLo::open(own_pool, orders(1)).await.unwrap();

    let caller = postgres_client(&bouncer.url()).await.unwrap();
    caller.batch_execute("BEGIN").await.unwrap();
    let (from_hilo, from_shared) = tokio::join!(same_pool.next_id(), shared.next_id());
    for drawn in [from_hilo, from_shared] {
        fails(drawn, Unavailable, &["PgBouncer", "a pool of its own"]);
    }
    assert_eq!(own_pool.next_id().await.unwrap(), 1);
}

#[tokio::test]
async fn a_standby_that_lags_is_mentioned_only_to_those_whom_it_may_concern() {
    for mut chain in [Chain::postgres(2), Chain::mysql(2)] {
        chain.wait_until_replicated();
        let server = chain.primary();
        server.sql("CREATE TABLE hibernate (n bigint); INSERT INTO hibernate VALUES (1)");
        let about_a_standby = async |options: &str| {
            let store = connect(&format!("{}{options}", server.url())).await;
            let mut findings = store.audit().await.unwrap();
            findings.retain(|finding| finding.problem.contains("promotion"));
            findings
        };
        assert_eq!(about_a_standby("").await, []);
        let logged = warnings(first_id(&server.url())).await;
        assert_eq!(logged.matches("are elsewhere").count(), 1, "{logged}");
        assert!(about_a_standby("").await[0].problem.contains("elsewhere"));
        assert_eq!(about_a_standby("?durability=colocated").await, []);

        let limit = match server {
            SqlServer::MySql(_) => "KILL QUERY",
            _ => "guarded, which does not cover ExternalIds",
        };
        let fix = &about_a_standby("?durability=trusted").await[0].fix;
        assert!(fix.contains("durability=colocated") && fix.contains(limit));

        let sources = Sources::connect(&server.url()).await;
        let source = sources.table("hibernate", "n").unchecked();
        let logged = warnings(ExternalIds::open(source, Pooled(50))).await;
        assert!(logged.contains("the other writers hold blocks"), "{logged}");
    }
}

#[tokio::test]
async fn a_server_that_shows_no_run_is_trusted() {
    let postgres = Postgres::start("");
    postgres.sql(
        "CREATE USER app PASSWORD 'x'; GRANT ALL ON SCHEMA public TO app; \
         REVOKE ALL ON FUNCTION pg_postmaster_start_time FROM PUBLIC",
    );
    let url = postgres.url().replace("admin", "app:x");
    let store = connect(&url).await;
    assert_eq!(store.durability(), Durability::Trusted);
    let findings = store.audit().await.unwrap();
    assert!(findings[0].fix.contains("pg_postmaster_start_time"));
    assert_eq!(first_id(&url).await.unwrap(), 1);
    let with_a_run = connect(&postgres.url()).await;
    assert_eq!(with_a_run.durability(), Durability::Colocated);
}

#[tokio::test]
async fn external_ids_on_a_guarded_store_say_that_they_are_not_covered() {
    let chain = Chain::postgres(2);
    chain.wait_until_replicated();
    let logged = warnings(shared_keys(&format!("{}?durability=guarded", chain.url()))).await;
    assert!(
        logged.contains("guarded does not cover ExternalIds"),
        "{logged}"
    );
}

#[tokio::test]
async fn counters_are_stored_as_trusted_ones_and_a_guarded_one_keeps_its_rules() {
    let postgres = Postgres::start("");
    let url = postgres.url();
    assert_eq!(first_id(&url).await.unwrap(), 1);
    assert_eq!(
        first_id(&format!("{url}?durability=trusted"))
            .await
            .unwrap(),
        2
    );
    let guarded = connect(&format!("{url}?durability=guarded")).await;
    Sequence::create(guarded, "invoices").await.unwrap();
    let invoices = Sequence::open(connect(&url).await, "invoices")
        .await
        .unwrap();
    assert_eq!(invoices.next_value().await.unwrap(), 1);
    postgres.sql(
        "ALTER TABLE id_records RENAME TO old; CREATE TABLE id_records (LIKE old INCLUDING ALL); \
         INSERT INTO id_records SELECT * FROM old",
    );
    fails(
        invoices.next_value().await,
        id_core::ErrorKind::InDoubt,
        &[],
    );
}

#[tokio::test]
async fn what_would_not_keep_a_prefix_of_the_commits_is_refused_or_found() {
    let postgres = Postgres::start("wal_level = logical");
    let url = postgres.url();
    first_id(&url).await.unwrap();
    let store = connect(&url).await;
    assert_eq!(store.audit().await.unwrap(), []);
    postgres.sql("ALTER TABLE id_records SET UNLOGGED");
    refuses(&url, Refused, &["unlogged", "SET LOGGED", "accept_risk"]).await;
    postgres.sql("ALTER TABLE id_records SET LOGGED; CREATE PUBLICATION everything");

    let subscriber = SqlServer::TokioPostgres(Postgres::start(""));
    let subscribe = format!(
        "CREATE SUBSCRIPTION copy CONNECTION '{}' PUBLICATION everything",
        postgres.url()
    );
    Other::connect(&subscriber).await.run(&subscribe).await;
    wait_until("it subscribes", || {
        postgres.sql("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == "1"
    });
    for store in [store, connect(&subscriber.url()).await] {
        assert!(
            store.audit().await.unwrap()[0]
                .problem
                .contains("logical replication")
        );
    }

    let mysql = MySql::start("--sync-binlog=1");
    let store = connect(&mysql.url()).await;
    assert_eq!(store.audit().await.unwrap(), []);
    mysql.sql(if mysql.is_mariadb() {
        "SET GLOBAL replicate_ignore_table = 'shop.id_records'"
    } else {
        "SET GLOBAL replica_preserve_commit_order = OFF"
    });
    assert!(
        store.audit().await.unwrap()[0]
            .problem
            .contains("out of order")
    );
}
