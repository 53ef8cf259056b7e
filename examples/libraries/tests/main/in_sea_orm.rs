//! Both types through SeaORM.

use id_types::{HiddenId, Id};
use integration_tests::{MySql, Postgres};
use sea_orm::{ConnectionTrait, Database, DatabaseConnection, Statement};

use crate::{LARGEST_INT, Order, TABLES, UNSIGNED, assert_fails};

macro_rules! entity_with_check {
    ($module:ident, $table:literal, $key:ident) => {
        mod $module {
            use sea_orm::entity::prelude::*;
            use sea_orm::{IntoActiveModel, QueryOrder};

            type Key = id_types::$key<crate::Order>;

            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model {
                #[sea_orm(primary_key, auto_increment = false)]
                pub id: Key,
                pub parent: Option<Key>,
            }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}

            pub async fn check(database: &DatabaseConnection, largest: i64) -> Result<(), DbErr> {
                let first = Key::new(-1);
                let second = Key::new(largest);
                let rows = [(first, None), (second, Some(first))];
                let rows = rows.map(|(id, parent)| Model { id, parent });
                Entity::delete_many().exec(database).await?;
                for row in &rows {
                    assert_eq!(
                        &row.clone().into_active_model().insert(database).await?,
                        row
                    );
                }
                let found = Entity::find_by_id(second).one(database).await?;
                assert_eq!(found.as_ref(), rows.last());
                let any = Entity::find().filter(Column::Id.is_in([first, second]));
                assert_eq!(any.order_by_asc(Column::Id).all(database).await?, rows);
                Ok(())
            }
        }
    };
}
entity_with_check!(wide_plain, "wide", Id);
entity_with_check!(wide_hidden, "wide", HiddenId);
entity_with_check!(narrow_plain, "narrow", Id);
entity_with_check!(narrow_hidden, "narrow", HiddenId);

async fn check_backend(url: &str) -> DatabaseConnection {
    let database = Database::connect(url).await.unwrap();
    wide_plain::check(&database, i64::MAX).await.unwrap();
    wide_hidden::check(&database, i64::MAX).await.unwrap();
    narrow_plain::check(&database, LARGEST_INT).await.unwrap();
    narrow_hidden::check(&database, LARGEST_INT).await.unwrap();
    let too_large = narrow_hidden::check(&database, LARGEST_INT + 1).await;
    assert_fails(too_large, "out of range");
    database
}

#[tokio::test]
async fn on_postgres() {
    let server = Postgres::start("");
    server.sql(TABLES);
    check_backend(&server.url()).await;
}

#[tokio::test]
async fn on_mysql() {
    let server = MySql::start("");
    server.sql(TABLES);
    let database = check_backend(&server.url()).await;

    server.sql(UNSIGNED);
    let select = "SELECT *, 'a' AS text FROM unsigned_keys";
    let select = Statement::from_string(database.get_database_backend(), select);
    let row = database.query_one_raw(select).await.unwrap().unwrap();
    assert_eq!(row.try_get("", "fits"), Ok(Id::<Order>::new(i64::MAX)));
    let read = |column| row.try_get::<HiddenId<Order>>("", column);
    assert_eq!(read("high").unwrap().get(), i64::from(u32::MAX));
    assert_fails(read("too_large"), "tryintoerr");
    assert_fails(read("text"), "mismatched types");
}
