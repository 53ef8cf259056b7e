//! Both types on SQLite, through Diesel and the oldest rusqlite.

use diesel::prelude::*;
use id_types::{HiddenId, Id};

id_types::entity!(Order, "ord");

// `diesel print-schema` calls an `INTEGER PRIMARY KEY` an `Integer`, though it has 64 bits.
diesel::table! { orders { id -> Integer, parent -> Nullable<BigInt> } }

const TABLE: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY, parent BIGINT)";

macro_rules! tests {
    ($module:ident, $key:ty) => {
        mod $module {
            use super::*;

            #[derive(Debug, PartialEq, Insertable, Queryable)]
            #[diesel(table_name = orders)]
            struct Row {
                id: $key,
                parent: Option<$key>,
            }

            #[test]
            fn diesel() -> anyhow::Result<()> {
                let connection = &mut SqliteConnection::establish(":memory:")?;
                diesel::sql_query(TABLE).execute(connection)?;
                let [first, second, large] = [-1, 2, i64::MAX].map(<$key>::new);
                let rows = [(first, None), (second, Some(large))];
                let rows = rows.map(|(id, parent)| Row { id, parent });
                let insert = diesel::insert_into(orders::table);
                insert.values(&rows[..]).execute(connection)?;
                assert_eq!(
                    orders::table.find(second).first::<Row>(connection)?,
                    rows[1]
                );
                let any = orders::table.filter(orders::id.eq_any([first, second]));
                assert_eq!(any.order(orders::id).load::<Row>(connection)?, rows);

                let refused = insert.values(orders::id.eq(large)).execute(connection);
                assert!(refused.unwrap_err().to_string().contains("does not fit"));
                diesel::sql_query("UPDATE orders SET id = parent WHERE id = 2")
                    .execute(connection)?;
                let largest = orders::table.select(orders::id).order(orders::id.desc());
                assert_eq!(largest.first::<$key>(connection)?, large);
                Ok(())
            }

            #[test]
            fn rusqlite() -> anyhow::Result<()> {
                let database = rusqlite::Connection::open_in_memory()?;
                database.execute_batch(TABLE)?;
                let written = (<$key>::new(i64::MAX), None::<$key>);
                let insert = "INSERT INTO orders VALUES (?, ?) RETURNING *";
                let read =
                    database.query_row(insert, written, |row| Ok((row.get(0)?, row.get(1)?)));
                assert_eq!(read?, written);
                Ok(())
            }
        }
    };
}
tests!(plain, Id<Order>);
tests!(hidden, HiddenId<Order>);
