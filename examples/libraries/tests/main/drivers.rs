//! Both types through sqlx, tokio-postgres and rusqlite.

use id_types::{HiddenId, Id};
use integration_tests::{MySql, Postgres};

use crate::{LARGEST_INT, Order, TABLES, UNSIGNED, assert_fails};

/// Gives a module of tests for each type, in which it is called `Key`.
macro_rules! for_both_types {
    ($($item:item)*) => {
        mod plain {
            use super::*;
            type Key = Id<Order>;
            $($item)*
        }
        mod hidden {
            use super::*;
            type Key = HiddenId<Order>;
            $($item)*
        }
    };
}

/// Writes a row with a NULL and one without to each table, and reads them back.
macro_rules! check_sqlx {
    ($pool:expr, $query:path, $query_as:path, $values:literal) => {
        for (insert, select, largest) in [
            (
                concat!("INSERT INTO wide VALUES ", $values),
                "SELECT * FROM wide ORDER BY id",
                i64::MAX,
            ),
            (
                concat!("INSERT INTO narrow VALUES ", $values),
                "SELECT * FROM narrow ORDER BY id",
                LARGEST_INT,
            ),
        ] {
            let rows = [
                (Key::new(-1), None),
                (Key::new(largest), Some(Key::new(-1))),
            ];
            for (id, parent) in rows {
                $query(insert)
                    .bind(id)
                    .bind(parent)
                    .execute($pool)
                    .await
                    .unwrap();
            }
            let read: Vec<(Key, Option<Key>)> = $query_as(select).fetch_all($pool).await.unwrap();
            assert_eq!(read, rows);
        }
        let insert = $query(concat!("INSERT INTO narrow VALUES ", $values));
        let insert = insert.bind(Key::new((1 << 32) + 7)).bind(None::<Key>);
        assert_fails(insert.execute($pool).await, "out of range");
    };
}

macro_rules! check_sqlx_on_postgres {
    ($pool:expr, $query:path, $query_as:path) => {
        check_sqlx!($pool, $query, $query_as, "($1, $2)");
        let select = $query_as(
            "SELECT ARRAY(SELECT id FROM wide WHERE id = ANY($1)),
                    ARRAY(SELECT id FROM narrow WHERE id = ANY($1))",
        );
        let keys = [Key::new(i64::MAX), Key::new(LARGEST_INT)];
        let read: (Vec<Key>, Vec<Key>) = select.bind(keys).fetch_one($pool).await.unwrap();
        assert_eq!(read, (vec![keys[0]], vec![keys[1]]));
        let read: Result<(Key,), _> = $query_as("SELECT 1::float4").fetch_one($pool).await;
        assert_fails(read, "mismatched types");
    };
}

for_both_types! {
    #[tokio::test]
    async fn sqlx_0_9_on_postgres() {
        let server = Postgres::start("");
        server.sql(TABLES);
        let pool = sqlx::PgPool::connect(&server.url()).await.unwrap();
        check_sqlx_on_postgres!(&pool, sqlx::query, sqlx::query_as);
    }

    #[tokio::test]
    async fn sqlx_0_8_on_postgres() {
        use sqlx_core_0_8::{query::query, query_as::query_as};
        let server = Postgres::start("");
        server.sql(TABLES);
        let pool = sqlx_postgres_0_8::PgPool::connect(&server.url()).await.unwrap();
        check_sqlx_on_postgres!(&pool, query, query_as);
    }

    #[tokio::test]
    async fn sqlx_0_9_on_mysql() {
        let server = MySql::start("");
        server.sql(TABLES);
        let pool = sqlx::MySqlPool::connect(&server.url()).await.unwrap();
        check_sqlx!(&pool, sqlx::query, sqlx::query_as, "(?, ?)");

        server.sql(UNSIGNED);
        let row = sqlx::query("SELECT * FROM unsigned_keys").fetch_one(&pool).await.unwrap();
        let read = |column: &str| sqlx::Row::try_get::<Key, _>(&row, column);
        assert_eq!(read("fits").unwrap().get(), i64::MAX);
        assert_eq!(read("high").unwrap().get(), i64::from(u32::MAX));
        assert_fails(read("too_large").map_err(|error| error.to_string()), "does not fit");
    }

    #[tokio::test]
    async fn tokio_postgres() {
        let server = Postgres::start("");
        server.sql(TABLES);
        let connected = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await;
        let (client, connection) = connected.unwrap();
        tokio::spawn(connection);
        for (table, largest) in [("wide", i64::MAX), ("narrow", LARGEST_INT)] {
            let keys = [Key::new(-1), Key::new(largest)];
            let insert = format!("INSERT INTO {table} VALUES ($1, $2) RETURNING *");
            for (id, parent) in [(keys[0], None), (keys[1], Some(keys[0]))] {
                let row = client.query_one(&insert, &[&id, &parent]).await.unwrap();
                assert_eq!((row.get(0), row.get(1)), (id, parent));
            }
            let select = format!("SELECT array_agg(id ORDER BY id) FROM {table} WHERE id = ANY($1)");
            let row = client.query_one(&select, &[&keys.to_vec()]).await.unwrap();
            assert_eq!(row.get::<_, Vec<Key>>(0), keys);
        }
        let too_large = Key::new(LARGEST_INT + 1);
        let inserted = client.execute("INSERT INTO narrow VALUES ($1)", &[&too_large]).await;
        assert_fails(inserted, "doesnotfit(2147483648)");
    }

    #[test]
    fn rusqlite() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        database.execute_batch(TABLES).unwrap();
        for written in [(Key::new(-1), None), (Key::new(i64::MAX), Some(Key::new(-1)))] {
            let insert = "INSERT INTO narrow VALUES (?, ?) RETURNING *";
            let read = database.query_row(insert, written, |row| Ok((row.get(0)?, row.get(1)?)));
            assert_eq!(read, Ok(written));
        }
    }
}
