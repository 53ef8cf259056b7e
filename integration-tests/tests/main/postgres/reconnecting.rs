//! Faults that pass, and how often the store connects meanwhile.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use id_core::HiLo;
use id_core::store::Get;
use integration_tests::Postgres;

use crate::support::{connect, orders};

#[tokio::test]
async fn a_changed_password_causes_no_storm_of_connections() {
    let postgres = Postgres::start("log_connections = on");
    postgres.sql("CREATE USER app SUPERUSER PASSWORD 'hunter2'");
    let store = connect(&postgres.url().replace("admin", "app:hunter2")).await;
    postgres.sql("ALTER USER app PASSWORD 'other'");
    postgres
        .sql("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'app'");

    let connections = || postgres.log().matches("connection received").count();
    let (before, began) = (connections(), Instant::now());
    let caller = async |_| {
        while began.elapsed() < Duration::from_secs(5) {
            store.get(Get::new("orders")).await.unwrap_err();
        }
    };
    join_all((0..50).map(caller)).await;
    let made = connections() - before;
    println!("{made} connections");
    assert!((1..30).contains(&made), "{made} connections");

    postgres.sql("ALTER USER app PASSWORD 'hunter2'");
    store.get(Get::new("orders")).await.unwrap();
}

#[tokio::test]
async fn a_proxys_internal_error_is_retried() {
    let postgres = Postgres::start("");
    let hilo = HiLo::open(connect(&postgres.url()).await, orders(1))
        .await
        .unwrap();
    postgres.sql(
        "CREATE SEQUENCE attempts;
         CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('attempts') = 1 THEN RAISE 'passing' USING ERRCODE = 'XX000'; END IF;
             RETURN NEW;
         END $$;
         CREATE TRIGGER fail_once BEFORE UPDATE ON id_records
         FOR EACH ROW EXECUTE FUNCTION fail_once()",
    );
    assert_eq!(hilo.next_id().await.unwrap(), 1);
    assert_eq!(postgres.sql("SELECT last_value FROM attempts"), "2");
}
