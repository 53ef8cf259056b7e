//! IDs through each library, on real servers. These tests have a program of their own so that no
//! other links SeaORM and Diesel.

mod diesel_page;
mod drivers;
mod in_diesel;
mod in_sea_orm;
mod schemas;
mod sea_orm_page;
mod sources;

use integration_tests::Postgres;

id_types::entity!(pub Order, "ord");

/// The largest key of a 32-bit column.
const LARGEST_INT: i64 = i32::MAX as i64;

const SECRET: &str = "0123456789abcdef";

/// Two tables of one shape, with 64-bit and 32-bit keys.
const TABLES: &str = "
    CREATE TABLE wide (id bigint PRIMARY KEY, parent bigint);
    CREATE TABLE narrow (id int PRIMARY KEY, parent int)";

/// MySQL's unsigned columns, with the top bit set in each but the first.
const UNSIGNED: &str = "
    CREATE TABLE unsigned_keys (fits bigint unsigned, high int unsigned, too_large bigint unsigned);
    INSERT INTO unsigned_keys VALUES (9223372036854775807, 4294967295, 9223372036854775808)";

/// A server with the tables of the manual's pages.
fn shop() -> Postgres {
    let server = Postgres::start("");
    server.sql(include_str!("../../../apart/migrations/1_shop.sql"));
    server
}

/// Checks what a page's seed job wrote, and that a plain INSERT still works.
fn assert_seeded(server: &Postgres) {
    server.sql("INSERT INTO orders (customer) VALUES ('another program')");
    let counts =
        "SELECT count(*), count(DISTINCT order_id), (SELECT count(*) FROM orders) FROM lines";
    assert_eq!(server.sql(counts), "5000|1000|1001");
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Debug>, cause: &str) {
    let error = format!("{:?}", result.unwrap_err());
    assert!(error.to_lowercase().contains(cause), "{error}");
}
