//! What is particular to PostgreSQL.

use futures_util::future::join_all;
use id_core::ErrorKind::{NewerFormat, NotFound, Refused, Unavailable};
use id_core::store::{Get, Reserve, Swap};
use id_core::{HiLo, admin};
use integration_tests::{PgBouncer, Port, Postgres};
use tokio_postgres::NoTls;

use crate::support::{connect, draw, duplicates, fails, first_id, orders, refuses, warnings};

#[tokio::test]
async fn schema_and_table_are_data_and_made_only_for_a_counter() {
    let postgres = Postgres::start("standard_conforming_strings = off");
    let url = format!("{}?schema=My%20'%22%5C&table=a;b", postgres.url());
    fails(first_id(&url).await, Refused, &["schema", "does not exist"]);
    postgres.sql(r#"CREATE SCHEMA "My '""\""#);
    let store = connect(&url).await;
    fails(HiLo::open(store.clone(), "orders").await, NotFound, &[]);
    assert_eq!(admin::list(store.clone(), "").await.unwrap(), [""; 0]);
    assert_eq!(
        postgres.sql("SELECT count(*) FROM pg_stat_user_tables"),
        "0"
    );

    HiLo::create(store, r"\'").await.unwrap();
    assert_eq!(postgres.sql(r#"SELECT name FROM "My '""\"."a;b""#), r"\'");
}

#[tokio::test]
async fn passwords_and_privileges() {
    let postgres = Postgres::start("");
    postgres
        .sql("CREATE USER app PASSWORD 'hunter2@x'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let host = format!("127.0.0.1:{}", postgres.port());
    let url = format!("postgres://app:hunter2@x@{host}/postgres");
    refuses(&url.replace("@x", ""), Refused, &[&host, "password"]).await;
    refuses(
        &url.replace(":hunter2@x", ""),
        Refused,
        &[&host, "password"],
    )
    .await;
    refuses(&format!("{url}_typo"), Refused, &[&host, "postgres_typo"]).await;
    fails(
        first_id(&url).await,
        Refused,
        &[&host, "permission denied", "CREATE"],
    );

    assert_eq!(first_id(&postgres.url()).await.unwrap(), 1);
    refuses(&url, Refused, &[&host, "permission denied", "SELECT"]).await;
    postgres.sql("GRANT SELECT, INSERT, UPDATE, DELETE ON id_records TO app");
    assert_eq!(first_id(&url).await.unwrap(), 2);
    let guarded = connect(&format!("{url}?durability=guarded")).await;
    assert!(
        HiLo::create(guarded, "new")
            .await
            .unwrap()
            .next_id()
            .await
            .unwrap()
            > 0
    );

    let bouncer = PgBouncer::start(&postgres);
    refuses(
        &bouncer.url().replace("bounce", "hunter2"),
        Refused,
        &["password"],
    )
    .await;
}

#[tokio::test]
async fn an_unreachable_server_is_named() {
    let host = format!("127.0.0.1:{}", Port::reserve());
    refuses(
        &format!("postgres://app:hunter2@{host}/db"),
        Unavailable,
        &[&host, "refused"],
    )
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_serializable_default_fails_no_reservation_and_no_setting_leaks() {
    let postgres =
        Postgres::start("default_transaction_isolation = serializable\nsynchronous_commit = off");
    let bouncer = PgBouncer::start(&postgres);
    let client = async |_| {
        let hilo = HiLo::open(connect(&bouncer.url()).await, orders(1))
            .await
            .unwrap();
        let ids = draw(100, async || hilo.next_id().await).await;
        assert_eq!(hilo.stats().failures, 0);
        ids
    };
    assert_eq!(duplicates(&join_all((0..8).map(client)).await.concat()), 0);

    let (next_client, connection) = tokio_postgres::connect(&bouncer.url(), NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    let settings = "SELECT concat_ws(' ', current_setting('synchronous_commit'), \
                    current_setting('lock_timeout'), current_setting('transaction_isolation'))";
    for _ in 0..8 {
        let rows = next_client.query_typed(settings, &[]).await.unwrap();
        assert_eq!(rows[0].get::<_, &str>(0), "off 0 serializable");
    }
}

#[tokio::test]
async fn a_failed_commit_gives_no_id() {
    let postgres = Postgres::start("");
    let hilo = HiLo::open(connect(&postgres.url()).await, orders(1))
        .await
        .unwrap();
    postgres.sql(
        "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''spoilt''; END';
         CREATE CONSTRAINT TRIGGER spoil AFTER UPDATE ON id_records INITIALLY DEFERRED
         FOR EACH ROW EXECUTE FUNCTION spoil()",
    );
    fails(hilo.next_id().await, Refused, &["spoilt"]);
    postgres.sql("DROP TRIGGER spoil ON id_records");
    assert_eq!(hilo.next_id().await.unwrap(), 1);
}

#[tokio::test]
async fn a_newer_row_is_left_as_it_is() {
    let postgres = Postgres::start("");
    let store = connect(&postgres.url()).await;
    HiLo::create(store.clone(), "a").await.unwrap();
    let revision = store
        .get(Get::new("a"))
        .await
        .unwrap()
        .value
        .unwrap()
        .revision;
    postgres.sql("UPDATE id_records SET format = 2");
    fails(
        store.reserve(Reserve::new("a", revision, 1, 1)).await,
        NewerFormat,
        &["format 2"],
    );
    assert!(!store.swap(Swap::delete("a", revision)).await.unwrap().value);
    fails(admin::drop(store, "a").await, NewerFormat, &["upgrade"]);
    assert_eq!(postgres.sql("SELECT format, mark FROM id_records"), "2|0");
}

#[tokio::test]
async fn unsafe_settings_are_logged_and_a_standby_is_passed_over() {
    let postgres = Postgres::start("");
    assert_eq!(first_id(&postgres.url()).await.unwrap(), 1);
    assert_eq!(warnings(connect(&postgres.url())).await, "");

    let standby = postgres.standby();
    let streaming = || postgres.sql("SELECT state FROM pg_stat_replication") == "streaming";
    integration_tests::wait_until("the standby streams", streaming);
    assert!(
        warnings(connect(&postgres.url()))
            .await
            .contains("asynchronous standby")
    );
    assert_eq!(
        warnings(connect(&format!("{}?durability=guarded", postgres.url()))).await,
        ""
    );
    refuses(&standby.url(), Unavailable, &["does not allow writes"]).await;
    let both = standby.url().replace(
        "/postgres",
        &format!(",127.0.0.1:{}/postgres", postgres.port()),
    );
    assert_eq!(first_id(&both).await.unwrap(), 2);

    postgres.sql("ALTER TABLE id_records SET UNLOGGED");
    assert!(
        warnings(connect(&postgres.url()))
            .await
            .contains("unlogged")
    );
    let careless = Postgres::start("fsync = off");
    assert!(
        warnings(connect(&careless.url()))
            .await
            .contains("fsync is off")
    );
}
