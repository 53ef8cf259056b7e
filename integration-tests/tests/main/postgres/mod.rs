//! What is particular to PostgreSQL.

mod audit;
mod like_psql;
mod losses;
mod reconnecting;

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use id_core::ErrorKind::{NewerFormat, NotFound, Refused, Unavailable};
use id_core::store::{Get, Record, Reserve, Revision, Swap};
use id_core::{HiLo, admin};
use integration_tests::{PgBouncer, Port, Postgres, Proxy, wait_until};

use crate::support::{
    connect, draw, duplicates, fails, first_id, orders, postgres_client, refuses, warnings,
};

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
    fails(
        first_id(&url).await,
        Refused,
        &[&host, "permission denied", "SELECT"],
    );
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

#[tokio::test]
async fn a_silent_host_is_passed_over() {
    let postgres = Postgres::start("");
    let silent = Proxy::start(postgres.port(), Duration::ZERO);
    silent.cut_off();
    let hosts = format!("@127.0.0.1:{},", silent.port());
    let url = postgres.url().replace('@', &hosts);
    assert_eq!(first_id(&url).await.unwrap(), 1);
    refuses(&url.replace("admin", "app:hunter2"), Refused, &["password"]).await;
}

#[tokio::test]
async fn options_take_the_place_of_the_host_and_port() {
    let (postgres, down) = (Postgres::start(""), Port::reserve());
    let up = postgres.port();
    let urls = [
        format!("127.0.0.1:{down}/postgres?port={up}"),
        format!("other.invalid:{up}/postgres?host=127.0.0.1"),
        format!("/postgres?host=127.0.0.1,127.0.0.1&port={down},{up}"),
        format!("/postgres?host=127.0.0.1%2C127.0.0.1&port={down}%2C{up}"),
        format!("/postgres?host=other.invalid&host=127.0.0.1&port={down}&port={up}"),
        format!("/postgres?hostaddr=127.0.0.1&port={up}"),
    ];
    for (expected, url) in (1..).zip(urls) {
        let id = first_id(&format!("postgres://admin@{url}")).await;
        assert_eq!(id.unwrap(), expected, "{url}");
    }
}

#[tokio::test]
async fn a_standby_that_commits_do_not_wait_for_is_logged() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE USER app PASSWORD 'hunter2'");
    postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    postgres.sql("SELECT pg_reload_conf()");
    // An ordinary role is not shown which standbys are synchronous.
    let urls = [
        postgres.url(),
        postgres.url().replace("admin", "app:hunter2"),
    ];
    let mut standbys = Vec::new();
    for (states, logged) in [("sync", false), ("sync\npotential", true)] {
        standbys.push(postgres.standby());
        wait_until("the standbys stream", || {
            postgres.sql("SELECT sync_state FROM pg_stat_replication ORDER BY 1 DESC") == states
        });
        for url in &urls {
            let log = warnings(connect(&format!("{url}?durability=trusted"))).await;
            assert_eq!(log.contains("asynchronous standby"), logged, "{log}");
        }
    }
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
    assert!(!postgres.log().contains("could not serialize"));

    let next_client = postgres_client(&bouncer.url()).await.unwrap();
    let settings = "SELECT concat_ws(' ', current_setting('synchronous_commit'), \
                    current_setting('lock_timeout'), current_setting('transaction_isolation'))";
    for _ in 0..8 {
        let rows = next_client.query_typed(settings, &[]).await.unwrap();
        assert_eq!(rows[0].get::<_, &str>(0), "off 0 serializable");
    }
}

#[tokio::test]
async fn a_batch_waits_for_the_disk_where_other_commits_do_not() {
    let postgres = Postgres::start("synchronous_commit = off");
    let store = connect(&postgres.url()).await;
    let names = Vec::from_iter((0..8).map(|number| format!("counter {number}")));
    let revision = Revision::new(1);
    let create = |name| store.swap(Swap::create(name, Record::new(0, "", revision)));
    try_join_all(names.iter().map(create)).await.unwrap();
    postgres.sql(
        "CREATE TABLE commits (id bigint, level text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
             INSERT INTO commits VALUES (txid_current(), current_setting('synchronous_commit'));
             RETURN NULL;
         END$$;
         CREATE CONSTRAINT TRIGGER note AFTER UPDATE ON id_records INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION note()",
    );
    let reserve = |name| store.reserve(Reserve::new(name, revision, 1, 1));
    try_join_all(names.iter().map(reserve)).await.unwrap();
    let summary = "SELECT count(*), count(DISTINCT id) < 8, min(level) FROM commits";
    assert_eq!(postgres.sql(summary), "8|t|on");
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
    wait_until("the standby streams", streaming);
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
        warnings(connect(&format!("{}?durability=trusted", postgres.url())))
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
