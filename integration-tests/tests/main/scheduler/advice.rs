//! An error's remedy must be able to help.

use id_core::ErrorKind::{Refused, Unavailable};
use id_core::store::Get;
use id_core::{Keyed, Sequence, SequenceConfig};
use integration_tests::{PgBouncer, Postgres};
use sqlx::{Connection, PgConnection};

use super::create_records;
use crate::support::{connect, fails};

#[tokio::test]
async fn an_unknown_sqlstate_has_no_remedy() {
    let postgres = Postgres::start("");
    let store = connect(&postgres.url()).await;
    let request = create_records(&store, 1).await.remove(0);
    postgres.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             RAISE 'the books are closed' USING ERRCODE = 'AB123';
         END $$;
         CREATE TRIGGER refuse BEFORE UPDATE ON id_records FOR EACH ROW EXECUTE FUNCTION refuse()",
    );
    let error = fails(store.reserve(request).await, Refused, &["books are closed"]);
    assert_eq!(error.remedy(), None);
}

#[tokio::test]
async fn a_key_that_latin1_cannot_hold_fails_alone_and_names_the_encoding() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let url = postgres.url();
    let store = connect(&format!("{}latin", url.trim_end_matches("postgres"))).await;
    let config = SequenceConfig::new("no").create_if_missing(true);
    let numbers: Keyed<Sequence> = Keyed::new(store, config);
    let (japanese, french) = tokio::join!(numbers.get("東京"), numbers.get("café"));
    let error = fails(japanese, Refused, &["LATIN1"]);
    assert!(error.remedy().unwrap().contains("encoding"), "{error}");
    assert_eq!(french.unwrap().next_value().await.unwrap(), 1);
}

#[tokio::test]
async fn a_colocated_timeout_behind_a_full_pooler_asks_for_a_pool_of_its_own() {
    let postgres = Postgres::start("");
    let pgbouncer = PgBouncer::start(&postgres);
    let store = connect(&format!("{}?durability=colocated", pgbouncer.url())).await;
    let options = pgbouncer.url().parse::<sqlx::postgres::PgConnectOptions>();
    let options = options.unwrap().extra_float_digits(None);
    let mut callers = Vec::new();
    for _ in 0..4 {
        let mut caller = PgConnection::connect_with(&options).await.unwrap();
        sqlx::raw_sql("BEGIN").execute(&mut caller).await.unwrap();
        callers.push(caller);
    }
    let words = ["PgBouncer", "a pool of its own"];
    fails(store.get(Get::new("orders")).await, Unavailable, &words);
}
