//! Both types through Diesel. `examples/apart` has SQLite.

use diesel::prelude::*;
use id_types::{HiddenId, Id};
use integration_tests::{MySql, Postgres};

use crate::{LARGEST_INT, Order, TABLES, UNSIGNED, assert_fails};

diesel::table! { wide (id) { id -> BigInt, parent -> Nullable<BigInt> } }
diesel::table! { narrow (id) { id -> Integer, parent -> Nullable<Integer> } }
diesel::table! { unsigned_keys (fits) { fits -> BigInt, high -> BigInt, too_large -> BigInt } }

macro_rules! check_table {
    ($connection:expr, $table:ident, $key:ty, $largest:expr) => {{
        #[derive(Debug, PartialEq, Identifiable, Insertable, Queryable)]
        #[diesel(table_name = $table)]
        struct Row {
            id: $key,
            parent: Option<$key>,
        }
        let first = <$key>::new(-1);
        let second = <$key>::new($largest);
        let rows = [(first, None), (second, Some(first))].map(|(id, parent)| Row { id, parent });
        let insert = diesel::insert_into($table::table).values(&rows[..]);
        insert.execute($connection).unwrap();

        let found = $table::table.find(second).first::<Row>($connection);
        assert_eq!(found.unwrap(), rows[1]);
        let any = $table::table.filter($table::id.eq_any(vec![first, second]));
        assert_eq!(
            any.order($table::id).load::<Row>($connection).unwrap(),
            rows
        );
        let children = $table::table.filter($table::parent.eq(first));
        assert_eq!(children.load::<Row>($connection).unwrap(), rows[1..]);
        diesel::delete(&rows[0]).execute($connection).unwrap();
        assert_eq!(diesel::delete($table::table).execute($connection), Ok(1));
    }};
}

macro_rules! check_backend {
    ($connection:expr) => {
        check_backend!($connection, Id<Order>);
        check_backend!($connection, HiddenId<Order>);
    };
    ($connection:expr, $key:ty) => {
        check_table!($connection, wide, $key, i64::MAX);
        check_table!($connection, narrow, $key, LARGEST_INT);
        let too_large = narrow::id.eq(<$key>::new(LARGEST_INT + 1));
        let inserted = diesel::insert_into(narrow::table)
            .values(too_large)
            .execute($connection);
        assert_fails(
            inserted.map_err(|error| error.to_string()),
            "does not fit a 32-bit column",
        );
    };
}

#[test]
fn on_postgres() {
    let server = Postgres::start("");
    server.sql(TABLES);
    let connection = &mut PgConnection::establish(&server.url()).unwrap();
    check_backend!(connection);
}

#[test]
fn on_mysql() {
    let server = MySql::start("");
    server.sql(TABLES);
    let connection = &mut MysqlConnection::establish(&server.url()).unwrap();
    check_backend!(connection);

    server.sql(UNSIGNED);
    let select = unsigned_keys::table.select((unsigned_keys::fits, unsigned_keys::high));
    let read: (Id<Order>, HiddenId<Order>) = select.first(connection).unwrap();
    assert_eq!(read, (Id::new(i64::MAX), HiddenId::new(u32::MAX.into())));
    let select = unsigned_keys::table.select(unsigned_keys::too_large);
    assert_fails(select.first::<Id<Order>>(connection), "overflow");
}
