//! Counters that are a number in a table.

use id_core::ErrorKind::{Exhausted, InDoubt, InvalidInput, Mismatch, NotFound, Refused};
use id_core::ExternalIds;
use id_core::Scheme::{HibernateHiLo, LegacyHiLo, Plain, Pooled};
use integration_tests::{Sources, SqlServer};

use super::fixed;
use crate::sql::{Other, on_every_driver};
use crate::support::fails;

on_every_driver!([
    each_scheme_and_type_until_the_end,
    mistakes_are_named_and_use_up_nothing
]);

async fn each_scheme_and_type_until_the_end(server: SqlServer) {
    let store = Sources::connect(&server.url()).await;
    for (table, sql_type, scheme, ids, stored) in [
        ("a", "int", Plain, [101, 102, 103], "105"),
        ("b", "bigint", Pooled(50), [101, 102, 103], "154"),
        (
            "c",
            "decimal(19, 2)",
            HibernateHiLo(2),
            [201, 202, 203],
            "103.00",
        ),
        ("d", "decimal(38)", LegacyHiLo(9), [1010, 1011, 1012], "102"),
    ] {
        server.sql(&format!(
            "CREATE TABLE {table} (next_val {sql_type}); INSERT INTO {table} VALUES (100)"
        ));
        let source = store.table(table, "next_val").unchecked();
        let handle = ExternalIds::open(source, fixed(scheme, 1)).await.unwrap();
        handle.ready().await.unwrap();
        assert_eq!(handle.next_ids(3).await.unwrap(), ids);
        assert_eq!(server.sql(&format!("SELECT next_val FROM {table}")), stored);
    }

    let handle = ExternalIds::open(store.table("a", "next_val").unchecked(), fixed(Plain, 1))
        .await
        .unwrap();
    let mut other = Other::connect(&server).await;
    other.run("BEGIN; UPDATE a SET next_val = 2147483640").await;
    let commit = async {
        tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
        other.run("COMMIT").await;
    };
    fails(
        tokio::join!(handle.next_ids(6), commit).0,
        Exhausted,
        &["5 values left"],
    );
    assert_eq!(handle.next_ids(5).await.unwrap()[4], 2_147_483_645);
    let trusted = Sources::connect(&format!("{}?durability=trusted", server.url())).await;
    let source = trusted.table("a", "next_val").unchecked();
    server.sql("UPDATE a SET next_val = 70");
    let trusted = ExternalIds::open(source, fixed(Plain, 1)).await.unwrap();
    trusted.next_id().await.unwrap();
    server.sql("UPDATE a SET next_val = 7");
    assert_eq!(handle.next_id().await.unwrap(), 8);
    fails(trusted.next_id().await, InDoubt, &["gone back to"]);
}

async fn mistakes_are_named_and_use_up_nothing(server: SqlServer) {
    let is_mysql = matches!(server, SqlServer::MySql(_));
    let (unsafe_table, mend, user) = if is_mysql {
        (
            "CREATE TABLE fleeting (n int) ENGINE=MyISAM",
            "ENGINE=InnoDB",
            "CREATE USER app IDENTIFIED BY 'hunter2'",
        )
    } else {
        (
            "CREATE UNLOGGED TABLE fleeting (n int)",
            "SET LOGGED",
            "CREATE USER app PASSWORD 'hunter2'",
        )
    };
    server.sql(&format!(
        "CREATE TABLE counters (entity varchar(50), n bigint); \
         INSERT INTO counters VALUES ('orders', 100), ('it''s', 5), ('null', NULL); \
         CREATE TABLE vacant (n int); CREATE TABLE orders (id int); INSERT INTO orders VALUES (101); \
         {unsafe_table}; INSERT INTO fleeting VALUES (1); {user}; GRANT SELECT ON counters TO app"
    ));
    let store = Sources::connect(&server.url()).await;
    let app = Sources::connect(&server.url().replace("admin", "app:hunter2")).await;
    let row = |store: &Sources, entity| {
        store
            .table("counters", "n")
            .row("entity", entity)
            .unchecked()
    };
    for (source, kind, words) in [
        (
            store.table("countres", "n").unchecked(),
            NotFound,
            "no table \"countres\"",
        ),
        (
            store.table("counters", "m").unchecked(),
            NotFound,
            "\"m\" of \"counters\" does not exist",
        ),
        (
            store.table("counters", "entity").unchecked(),
            Mismatch,
            "integer or decimal",
        ),
        (
            store.table("counters", "n").unchecked(),
            Refused,
            "several rows",
        ),
        (
            store
                .table("counters", "n")
                .row("entiti", "orders")
                .unchecked(),
            NotFound,
            "entiti",
        ),
        (
            store.table("vacant", "n").unchecked(),
            NotFound,
            "has no row",
        ),
        (store.table("fleeting", "n").unchecked(), Refused, mend),
        (
            store.table("counters", "n").row("entity", "orders"),
            InvalidInput,
            "`keys`",
        ),
        (
            store
                .table("counters", "n")
                .row("entity", "orders")
                .keys("orders", "id"),
            Mismatch,
            "largest key is 101",
        ),
        (row(&store, "Orders"), NotFound, "\"Orders\""),
        (row(&store, "' OR ''='"), NotFound, "has no row"),
        (row(&store, "null"), Mismatch, "no whole number"),
        (row(&app, "orders"), Refused, "SELECT and UPDATE"),
    ] {
        fails(ExternalIds::open(source, Pooled(50)).await, kind, &[words]);
    }
    if is_mysql {
        fails(
            ExternalIds::open(store.column("orders", "id"), Plain).await,
            InvalidInput,
            &["only a table"],
        );
    }
    assert_eq!(server.sql("SELECT sum(n) FROM counters"), "105");

    server.sql("GRANT UPDATE ON counters TO app");
    let ids = ExternalIds::open(row(&app, "it's"), fixed(Pooled(50), 1))
        .await
        .unwrap();
    assert_eq!(ids.next_id().await.unwrap(), 6);
    assert_eq!(server.sql("SELECT sum(n) FROM counters"), "157");
}
