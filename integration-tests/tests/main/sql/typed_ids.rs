//! An `Id<T>` through each real driver.

use id_types::Id;
use integration_tests::{MySql, Postgres};
use sqlx::{MySqlPool, PgPool};

use crate::support::postgres_client;

struct Order;

const IDS: [Id<Order>; 2] = [Id::new(1), Id::new(i64::MAX)];

#[tokio::test]
async fn postgres() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id bigint)");
    let pool = PgPool::connect(&postgres.url()).await.unwrap();
    let insert = sqlx::query("INSERT INTO orders SELECT * FROM UNNEST($1)").bind(&IDS[..]);
    insert.execute(&pool).await.unwrap();
    let select =
        sqlx::query_as("SELECT max(id), array_agg(id ORDER BY id) FROM orders WHERE id >= $1");
    let read: (Id<Order>, Vec<Id<Order>>) = select.bind(IDS[0]).fetch_one(&pool).await.unwrap();
    assert_eq!(read, (IDS[1], IDS.to_vec()));

    let client = postgres_client(&postgres.url()).await.unwrap();
    client
        .execute("INSERT INTO orders VALUES ($1)", &[&Id::<Order>::new(7)])
        .await
        .unwrap();
    let select = "SELECT id FROM orders WHERE id <> ALL($1)";
    let row = client.query_one(select, &[&&IDS[..]]).await.unwrap();
    assert_eq!(row.get::<_, Id<Order>>(0), Id::new(7));
}

#[tokio::test]
async fn mysql() {
    let mysql = MySql::start("");
    mysql.sql("CREATE TABLE orders (id bigint)");
    let pool = MySqlPool::connect(&mysql.url()).await.unwrap();
    sqlx::query("INSERT INTO orders VALUES (?)")
        .bind(IDS[1])
        .execute(&pool)
        .await
        .unwrap();
    let read: Id<Order> = sqlx::query_scalar("SELECT id FROM orders")
        .fetch_one(&pool)
        .await
        .unwrap();
    assert_eq!(read, IDS[1]);
}
