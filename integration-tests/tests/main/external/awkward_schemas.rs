//! Counters, roles and settings that are sound but unusual, and unsound ones that look ordinary.

use id_core::ErrorKind::{Mismatch, NotFound, Refused};
use id_core::ExternalIds;
use id_core::Scheme::Plain;
use integration_tests::{MySql, Postgres, Sources, SqlServer};

use super::fixed;
use crate::sql::{Other, on_every_driver};
use crate::support::{connect, duplicates, fails, warnings};

on_every_driver!([every_row_and_every_key_column_counts]);

async fn every_row_and_every_key_column_counts(server: SqlServer) {
    server.sql(
        "CREATE TABLE counters (tenant varchar(9), year varchar(4), n bigint); \
         INSERT INTO counters VALUES ('acme', '2025', 100), ('other', '2026', 500); \
         CREATE TABLE wide (id bigint); INSERT INTO wide VALUES (901); CREATE TABLE narrow (id smallint)",
    );
    let store = Sources::connect(&server.url()).await;
    let source = store
        .table("counters", "n")
        .row("tenant", "acme")
        .row("year", "2026");
    let opened = ExternalIds::open(source.clone().unchecked(), Plain).await;
    fails(
        opened,
        NotFound,
        &["\"tenant\" = \"acme\" and with \"year\" = \"2026\""],
    );
    server.sql("INSERT INTO counters VALUES ('acme', '2026', 900)");
    let with_keys = source.keys("wide", "id").keys("narrow", "id");
    fails(
        ExternalIds::open(with_keys.clone(), Plain).await,
        Mismatch,
        &["901"],
    );
    server.sql("DELETE FROM wide");
    let ids = ExternalIds::open(with_keys, Plain).await.unwrap();
    assert_eq!(ids.next_id().await.unwrap(), 901);
    assert!(ids.stats().span <= i16::MAX as u64);
}

async fn start(schema: &str) -> (Postgres, Sources) {
    let postgres = Postgres::start("");
    postgres.sql(schema);
    let store = Sources::connect(&postgres.url()).await;
    (postgres, store)
}

#[tokio::test]
async fn a_statement_timeout_makes_it_ask_for_less() {
    let (postgres, _) = start("CREATE TABLE orders (id bigserial)").await;
    postgres
        .sql("CREATE USER app SUPERUSER PASSWORD 'x'; ALTER USER app SET statement_timeout = 40");
    // An unoptimised plan, so that 100,000 values take too long on any machine.
    postgres.sql("ALTER USER app SET work_mem = 64; ALTER USER app SET enable_hashagg = off");
    let url = postgres.url().replace("admin", "app:x");
    let source = Sources::connect(&url).await.column("orders", "id");
    let orders = ExternalIds::open(source, fixed(Plain, 100_000))
        .await
        .unwrap();
    assert_eq!(orders.next_ids(1000).await.unwrap().len(), 1000);
    assert!(orders.stats().failures > 0);
    assert!(
        postgres
            .sql("SELECT last_value FROM orders_id_seq")
            .parse::<i64>()
            .unwrap()
            < 200_000
    );
}

#[tokio::test]
async fn setval_on_a_cached_sequence_stops_nobody() {
    let (postgres, store) = start("CREATE SEQUENCE s CACHE 20").await;
    let ids = ExternalIds::open(store.sequence("s").unchecked(), fixed(Plain, 1))
        .await
        .unwrap();
    let mut drawn = ids.next_ids(3).await.unwrap();
    // This connection's cache is now below the position that the next reading shows.
    postgres.sql("SELECT nextval('s')");
    drawn.extend(ids.next_ids(1).await.unwrap());
    postgres.sql("SELECT setval('s', 1000000, false)");
    drawn.extend(ids.next_ids(40).await.unwrap());
    assert!(drawn.last() > Some(&1_000_000));
    assert_eq!(duplicates(&drawn), 0);
}

#[tokio::test]
async fn a_role_needs_no_right_to_the_schema_or_the_table_of_the_store() {
    let (postgres, _) = start(
        "CREATE SCHEMA shop; CREATE TABLE shop.orders (id serial); CREATE USER app PASSWORD 'x'; \
         GRANT USAGE ON SCHEMA shop TO app; GRANT SELECT (id) ON shop.orders TO app; \
         GRANT USAGE ON shop.orders_id_seq TO app; REVOKE ALL ON SCHEMA public FROM PUBLIC",
    )
    .await;
    let url = postgres.url().replace("admin", "app:x");
    assert_eq!(connect(&url).await.audit().await.unwrap(), []);
    let source = Sources::connect(&url)
        .await
        .column("orders", "id")
        .schema("shop");
    assert_eq!(
        ExternalIds::open(source, Plain)
            .await
            .unwrap()
            .next_id()
            .await
            .unwrap(),
        1
    );
}

#[tokio::test]
async fn a_truncated_table_does_not_block_a_draw_and_a_dropped_one_is_named() {
    let (postgres, store) = start("CREATE TABLE orders (id serial)").await;
    let orders = ExternalIds::open(store.column("orders", "id"), fixed(Plain, 1))
        .await
        .unwrap();
    let server = SqlServer::TokioPostgres(postgres);
    let mut caller = Other::connect(&server).await;
    caller.run("BEGIN; TRUNCATE orders").await;
    assert_eq!(orders.next_id().await.unwrap(), 1);
    caller.run("DROP TABLE orders; COMMIT").await;
    fails(
        orders.next_id().await,
        NotFound,
        &["there is no table \"orders\""],
    );
}

#[tokio::test]
async fn use_is_measured_from_the_start() {
    let (_postgres, store) =
        start("CREATE SEQUENCE s MINVALUE 1900000001 MAXVALUE 2000000000").await;
    let ids = ExternalIds::open(store.sequence("s").unchecked(), Plain)
        .await
        .unwrap();
    assert_eq!(
        warnings(async { ids.next_ids(100).await.unwrap() }).await,
        ""
    );
    assert_eq!(ids.stats().span, 100_000_000);
}

#[tokio::test]
async fn keys_of_another_node_do_not_make_a_sequence_behind() {
    let (postgres, store) =
        start("CREATE SEQUENCE s INCREMENT 2 MAXVALUE 1001; CREATE TABLE orders (id int)").await;
    let open =
        async || ExternalIds::open(store.sequence("s").keys("orders", "id"), fixed(Plain, 1)).await;
    postgres.sql("INSERT INTO orders VALUES (12), (5001)");
    assert_eq!(open().await.unwrap().next_id().await.unwrap() % 2, 1);
    postgres.sql("SELECT setval('s', 9)");
    assert_eq!(open().await.unwrap().next_id().await.unwrap(), 11);
    postgres.sql("INSERT INTO orders VALUES (13), (14)");
    fails(open().await, Mismatch, &["largest key is 13"]);
}

#[tokio::test]
async fn an_unlogged_partition_a_view_and_row_security_are_named() {
    let (postgres, store) = start(
        "CREATE TABLE counters (entity text, n bigint) PARTITION BY LIST (entity); \
         CREATE UNLOGGED TABLE fleeting PARTITION OF counters DEFAULT; \
         INSERT INTO counters VALUES ('orders', 1); CREATE VIEW seen AS SELECT n FROM counters; \
         CREATE TABLE orders (id serial, tenant int); INSERT INTO orders (tenant) VALUES (1); \
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY; \
         CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant')::int); \
         CREATE USER app PASSWORD 'x'; GRANT ALL ON orders, orders_id_seq TO app",
    )
    .await;
    let open = async |store: &Sources, table| {
        ExternalIds::open(store.table(table, "n").unchecked(), Plain).await
    };
    fails(
        open(&store, "counters").await,
        Refused,
        &["ALTER TABLE fleeting SET LOGGED", "accept_risk"],
    );
    fails(
        open(&store, "seen").await,
        Refused,
        &["a view", "only a table"],
    );
    let accepted = Sources::connect(&format!("{}?accept_risk=true", postgres.url())).await;
    assert_eq!(
        open(&accepted, "counters")
            .await
            .unwrap()
            .next_id()
            .await
            .unwrap(),
        2
    );
    let as_our_table = connect(&format!(
        "{}?table=counters&accept_risk=true",
        postgres.url()
    ))
    .await;
    assert!(
        as_our_table.audit().await.unwrap()[0]
            .problem
            .contains("partition")
    );

    let source = Sources::connect(&postgres.url().replace("admin", "app:x"))
        .await
        .column("orders", "id");
    fails(
        ExternalIds::open(source.clone(), Plain).await,
        Refused,
        &["row security", "`unchecked`"],
    );
    assert_eq!(
        ExternalIds::open(source.unchecked(), Plain)
            .await
            .unwrap()
            .next_id()
            .await
            .unwrap(),
        2
    );
}

/// Each server has its own ways to look like a table and be less.
#[tokio::test]
async fn on_mysql_what_is_no_plain_durable_table_is_named() {
    let mysql = MySql::start("--sync-binlog=1");
    mysql.sql("CREATE TABLE plain (n bigint); INSERT INTO plain VALUES (1); CREATE VIEW seen AS SELECT n FROM plain");
    let store = Sources::connect(&mysql.url()).await;
    let open = async |table| ExternalIds::open(store.table(table, "n").unchecked(), Plain).await;
    let mut unsupported = vec![("seen", "a view")];
    if mysql.is_mariadb() {
        mysql.sql("CREATE SEQUENCE s; CREATE TABLE versioned (n bigint) WITH SYSTEM VERSIONING");
        unsupported.extend([
            ("s", "a MariaDB sequence"),
            ("versioned", "a system-versioned table"),
        ]);
    }
    for (table, what) in unsupported {
        let error = fails(
            open(table).await,
            Refused,
            &[what, "Only a plain table is supported"],
        );
        assert_eq!(error.remedy(), None);
    }
    if !mysql.is_mariadb() {
        mysql.sql("ALTER INSTANCE DISABLE INNODB REDO_LOG");
        fails(
            open("plain").await,
            Refused,
            &["ENABLE INNODB REDO_LOG", "accept_risk"],
        );
        let findings = connect(&mysql.url()).await.audit().await.unwrap();
        assert!(findings[0].problem.contains("redo log"), "{findings:?}");
    }
}
