//! One program that draws from a table's own sequence, on stores that come from URLs.

use id_core::ErrorKind::InvalidInput;
use id_core::ExternalIds;
use integration_tests::{Backend, Postgres};

use crate::support::{connect, duplicates, fails};

#[tokio::test(flavor = "multi_thread")]
async fn on_postgres_it_draws_beside_plain_inserts() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES");
    let url = postgres.url();
    let orders = ExternalIds::column(connect(&url).await, "orders", "id");
    let mut ids = orders.await.unwrap().next_ids(3).await.unwrap();
    assert_eq!(ids, [2, 3, 4]);

    let store = id_sync::Store::connect(id_store_any::connect(&url)).unwrap();
    let blocking = id_sync::ExternalIds::column(store, "orders", "id").unwrap();
    ids.extend(blocking.next_ids(3).unwrap());
    postgres.sql("INSERT INTO orders SELECT FROM generate_series(1, 10)");
    let inserted = postgres.sql("SELECT id FROM orders");
    ids.extend(inserted.lines().map(|id| id.parse::<i64>().unwrap()));
    assert_eq!((ids.len(), duplicates(&ids)), (17, 0));
}

#[tokio::test]
async fn a_table_in_another_schema_takes_the_urls_schema() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE SCHEMA sales; CREATE TABLE sales.orders (id serial)");
    let store = connect(&format!("{}?schema=sales", postgres.url())).await;
    let orders = ExternalIds::column(store, "orders", "id").await.unwrap();
    assert_eq!(orders.next_id().await.unwrap(), 1);
    assert_eq!(postgres.sql("SELECT nextval('sales.orders_id_seq')"), "2");
}

#[tokio::test]
async fn in_memory_each_column_has_one_sequence_for_all_handles() {
    let store = connect("memory:").await;
    let open = async |table| {
        ExternalIds::column(store.clone(), table, "id")
            .await
            .unwrap()
    };
    let mut ids = open("orders").await.next_ids(100).await.unwrap();
    ids.extend(open("orders").await.next_ids(100).await.unwrap());
    assert_eq!((ids[0], duplicates(&ids)), (1, 0));
    assert_eq!(open("lines").await.next_id().await.unwrap(), 1);
}

/// A counter of the store's own would collide with the table's other writers.
#[tokio::test]
async fn a_store_with_no_such_sequence_says_what_to_use() {
    for backend in [Backend::Sqlite, Backend::Redis, Backend::MySql] {
        let place = backend.place();
        let opened = ExternalIds::column(place.connect().await, "orders", "id").await;
        fails(opened, InvalidInput, &["HiLo"]);
    }
}
