//! PostgreSQL's own sequences.

use futures_util::future::join_all;
use id_core::ErrorKind::{Exhausted, InDoubt, InvalidInput, Mismatch, NotFound, Refused};
use id_core::Scheme::{HibernateHiLo, Plain, Pooled};
use id_core::{ExternalConfig, ExternalIds};
use integration_tests::{Postgres, SQLX, Sources, SqlServer};

use super::fixed;
use crate::sql::Other;
use crate::support::{duplicates, fails, warnings};

async fn start(schema: &str) -> (Postgres, Sources) {
    let postgres = Postgres::start("");
    postgres.sql(schema);
    let store = Sources::connect(&postgres.url()).await;
    (postgres, store)
}

async fn orders(store: &Sources, config: impl Into<ExternalConfig>) -> ExternalIds {
    ExternalIds::open(store.column("orders", "id"), config)
        .await
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn plain_inserts_go_on_through_10_kills_with_a_nextval_left_open() {
    // Nothing but a commit flushes the log in time.
    let mut server = SqlServer::TokioPostgres(Postgres::start(
        "synchronous_commit = off\nwal_writer_delay = 10000",
    ));
    server.sql("SET synchronous_commit = on; CREATE TABLE orders (id bigserial PRIMARY KEY)");
    let mut clients = Vec::new();
    for driver in ["", SQLX, "", SQLX] {
        let store = Sources::connect(&format!("{driver}{}", server.url())).await;
        clients.push(orders(&store, fixed(Plain, 1)).await);
    }
    let draw = |count| {
        join_all(
            clients
                .iter()
                .map(move |it| async move { it.next_ids(count).await.unwrap() }),
        )
    };
    let mut ids = Vec::new();
    for _ in 0..10 {
        let mut other = Other::connect(&server).await;
        let inserts = async {
            for _ in 0..10 {
                other
                    .run("SET synchronous_commit = on; INSERT INTO orders DEFAULT VALUES")
                    .await;
            }
        };
        ids.extend(tokio::join!(draw(20), inserts).0.concat());
        // This draws one value more than were logged, which logs the next 32. Nothing flushes that,
        // and our four values are among them.
        other
            .run(
                "BEGIN; SELECT nextval('orders_id_seq') \
                 FROM generate_series(0, (SELECT log_cnt FROM orders_id_seq))",
            )
            .await;
        ids.extend(draw(1).await.concat());
        server.restart();
    }
    let inserted = server.sql("SELECT id FROM orders");
    ids.extend(inserted.lines().map(|id| id.parse::<i64>().unwrap()));
    assert_eq!((ids.len(), duplicates(&ids)), (940, 0));
}

#[tokio::test]
async fn every_kind_of_column_finds_its_sequence_with_the_least_privilege() {
    let (postgres, _) = start(
        r#"CREATE TABLE a (id serial); CREATE TABLE b (id bigint GENERATED ALWAYS AS IDENTITY (START 100 INCREMENT 10));
        CREATE SEQUENCE "it's" START 7; CREATE TABLE "C""s" ("Id" numeric(19, 0) DEFAULT nextval('"it''s"'));
        CREATE TABLE d (id serial); INSERT INTO d VALUES (500); ALTER SEQUENCE d_id_seq RESTART 501;
        CREATE USER app PASSWORD 'hunter2'; GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO app;
        GRANT SELECT (id) ON a, b, d TO app; GRANT SELECT ON "C""s" TO app"#,
    )
    .await;
    let store = Sources::connect(&postgres.url().replace("admin", "app:hunter2")).await;
    for (table, column, expected) in [
        ("a", "id", [1, 2, 3]),
        ("b", "id", [100, 110, 120]),
        ("C\"s", "Id", [7, 8, 9]),
        ("d", "id", [501, 502, 503]),
    ] {
        let ids = ExternalIds::open(store.column(table, column), Plain)
            .await
            .unwrap();
        assert_eq!(ids.next_ids(3).await.unwrap(), expected);
    }
    assert_eq!(postgres.sql("SELECT to_regclass('id_records')"), "");
}

#[tokio::test]
async fn mistakes_are_named_and_use_up_nothing() {
    let (postgres, store) = start(
        "CREATE TABLE orders (id serial, total int, note text, twice int DEFAULT 2 * nextval('orders_id_seq')); \
         INSERT INTO orders (id) VALUES (1000); \
         CREATE SEQUENCE cycling CYCLE; CREATE SEQUENCE down INCREMENT -1; CREATE UNLOGGED SEQUENCE fleeting; \
         CREATE SEQUENCE negative MINVALUE -99; SELECT nextval('negative'); CREATE SEQUENCE tens INCREMENT 10; \
         CREATE SCHEMA tenant; CREATE SEQUENCE tenant.shared; CREATE SEQUENCE shared; CREATE SEQUENCE tenant.away; \
         CREATE USER app PASSWORD 'hunter2'",
    )
    .await;
    let app = Sources::connect(&postgres.url().replace("admin", "app:hunter2")).await;
    let positions =
        || postgres.sql("SELECT last_value FROM pg_sequences ORDER BY schemaname, sequencename");
    let (before, named) = (positions(), |name| store.sequence(name).unchecked());
    for (source, scheme, kind, words) in [
        (
            store.column("Orders", "id"),
            Plain,
            NotFound,
            "no table \"Orders\"",
        ),
        (
            store.column("orders", "ID"),
            Plain,
            NotFound,
            "\"ID\" of \"orders\" does not exist",
        ),
        (
            store.column("orders", "total"),
            Plain,
            NotFound,
            "no identity column",
        ),
        (
            store.column("orders", "twice"),
            Plain,
            NotFound,
            "plain nextval",
        ),
        (
            store.column("orders", "note"),
            Plain,
            Mismatch,
            "the type text",
        ),
        (
            store.sequence("orders_id_seq").keys("orders", "id"),
            Plain,
            Mismatch,
            "largest key is 1000",
        ),
        (
            store.column("orders", ""),
            Plain,
            InvalidInput,
            "1 to 63 bytes",
        ),
        (store.sequence("tens"), Plain, InvalidInput, "`keys`"),
        (
            named("tens").row("a", "b"),
            Plain,
            InvalidInput,
            "only a table",
        ),
        (
            named("x'); DROP TABLE orders; --"),
            Plain,
            NotFound,
            "no sequence",
        ),
        (named("orders"), Plain, NotFound, "no sequence"),
        (named("cycling"), Plain, Refused, "NO CYCLE"),
        (named("down"), Plain, Mismatch, "descends"),
        (named("fleeting"), Plain, Refused, "SET LOGGED"),
        (named("negative"), Plain, Mismatch, "below 1"),
        (named("tens"), Pooled(50), Mismatch, "increment is 10"),
        (named("tens"), HibernateHiLo(10), Mismatch, "needs 1"),
        (named("tens"), Pooled(0), InvalidInput, "size"),
        (named("shared"), Plain, InvalidInput, "several schemas"),
        (named("away"), Plain, NotFound, "in the schema \"tenant\""),
        (
            app.sequence("tens").unchecked(),
            Plain,
            Refused,
            "GRANT USAGE ON SEQUENCE tens",
        ),
        (
            app.column("orders", "id"),
            Plain,
            Refused,
            "SELECT on the column",
        ),
    ] {
        fails(ExternalIds::open(source, scheme).await, kind, &[words]);
    }
    assert_eq!(positions(), before);
    let ids = ExternalIds::open(named("shared").schema("tenant"), Plain)
        .await
        .unwrap();
    assert_eq!(
        (ids.name(), ids.next_id().await.unwrap()),
        ("tenant.shared", 1)
    );

    postgres.sql("ALTER SEQUENCE orders_id_seq RESTART 1000");
    fails(
        ExternalIds::open(store.sequence("orders_id_seq").keys("orders", "id"), Plain).await,
        Mismatch,
        &["largest key"],
    );
}

#[tokio::test]
async fn a_trusted_handle_stops_when_its_sequence_is_set_back_or_altered() {
    let (postgres, _) = start("CREATE TABLE orders (id bigserial)").await;
    let store = Sources::connect(&format!("{}?durability=trusted", postgres.url())).await;
    for (change, scheme, kind) in [
        ("SELECT setval('orders_id_seq', 5)", Plain, InDoubt),
        ("SELECT setval('orders_id_seq', 5, false)", Plain, InDoubt),
        ("TRUNCATE orders RESTART IDENTITY", Plain, InDoubt),
        (
            "ALTER SEQUENCE orders_id_seq INCREMENT 2",
            Pooled(1),
            Mismatch,
        ),
    ] {
        let ids = orders(&store, fixed(scheme, 100)).await;
        ids.next_ids(10).await.unwrap();
        assert!(ids.stats().held > 0);
        postgres.sql(change);
        fails(ids.next_ids(500).await, kind, &["orders.id"]);
        assert_eq!((ids.stats().held, ids.try_next_id()), (0, None));
        postgres.sql("SELECT setval('orders_id_seq', 100000)");
        fails(ids.next_id().await, kind, &[]);
    }
    let ids = orders(&store, fixed(Plain, 1)).await;
    ids.next_id().await.unwrap();
    postgres.sql("ALTER SEQUENCE orders_id_seq RESTART 200000 INCREMENT 5");
    assert_eq!(ids.next_ids(2).await.unwrap(), [200_000, 200_005]);
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_that_cache_values_raise_no_alarm() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id bigint GENERATED BY DEFAULT AS IDENTITY (CACHE 100))");
    // It passes each transaction to another connection.
    let bouncer = integration_tests::PgBouncer::start(&postgres);
    let store = Sources::connect(&bouncer.url()).await;
    let handles = [
        orders(&store, fixed(Plain, 1)).await,
        orders(&store, fixed(Plain, 1)).await,
    ];
    let draw = |ids| crate::support::draw(100, async move || ExternalIds::next_id(ids).await);
    let drawn = join_all(handles.iter().map(draw)).await;
    assert!(!drawn[0].is_sorted());
    assert_eq!(duplicates(&drawn.concat()), 0);
}

#[tokio::test]
async fn a_32_bit_source_warns_and_then_ends_without_burning_what_is_left() {
    let (postgres, store) = start(
        "CREATE TABLE orders (id serial); SELECT setval('orders_id_seq', 2147483647 - 10); \
         CREATE SEQUENCE wide INCREMENT 50; SELECT setval('wide', 2147483647 - 120)",
    )
    .await;
    let ids = orders(&store, Plain).await;
    fails(ids.next_ids(11).await, Exhausted, &["10 values left"]);
    let logged = warnings(async { assert_eq!(ids.next_ids(9).await.unwrap().len(), 9) }).await;
    assert!(logged.contains("nearing its end"), "{logged}");
    assert_eq!(ids.next_id().await.unwrap(), i64::from(i32::MAX));
    fails(ids.next_id().await, Exhausted, &["widen"]);

    // Here only the key column is 32 bits wide.
    let ids = ExternalIds::open(store.sequence("wide").keys("orders", "id"), Pooled(50))
        .await
        .unwrap();
    fails(ids.next_ids(72).await, Exhausted, &["71 values left"]);
    assert_eq!(postgres.sql("SELECT last_value FROM wide"), "2147483527");
    assert_eq!(
        ids.next_ids(71).await.unwrap().last(),
        Some(&i32::MAX.into())
    );
}

#[tokio::test]
async fn a_large_batch_takes_several_reservations() {
    let (_postgres, store) =
        start("CREATE TABLE orders (id bigserial); SELECT nextval('orders_id_seq')").await;
    let ids = orders(&store, Plain).await;
    assert!(
        ids.next_ids(250_000)
            .await
            .unwrap()
            .into_iter()
            .eq(2..=250_001)
    );
    assert_eq!(ids.stats().refills, 3);
}

#[tokio::test]
async fn a_key_check_that_takes_too_long_is_ended_and_says_so() {
    let (postgres, store) =
        start("CREATE SEQUENCE ids; CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600)").await;
    let opened = ExternalIds::open(store.sequence("ids").keys("slow", "id"), Plain).await;
    fails(opened, Refused, &["too long", "index"]);
    assert_eq!(
        postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
        "0"
    );
}
