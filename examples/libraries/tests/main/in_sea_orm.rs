//! Both types through SeaORM.

use id_types::{HiddenId, Id, Numbers};
use integration_tests::{MySql, Postgres};
use sea_orm::entity::prelude::*;
use sea_orm::{Database, NotSet, Set, Statement};
use serde_json::json;

use crate::{
    Customer, LARGEST_INT, ORDER_1, Order, TABLES, UNSIGNED, assert_fails, in_each_deploy,
};

macro_rules! entity_with_check {
    ($module:ident, $table:literal, $key:ident) => {
        mod $module {
            use sea_orm::entity::prelude::*;
            use sea_orm::{DbBackend, IntoActiveModel, QueryOrder, Statement};

            type Key = id_types::$key<crate::Order>;

            #[derive(
                Clone, Debug, PartialEq, DeriveEntityModel, serde::Serialize, serde::Deserialize,
            )]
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

            /// Only PostgreSQL has arrays.
            pub async fn check_arrays(database: &DatabaseConnection) -> Result<(), DbErr> {
                let ids = vec![Key::new(-1), Key::new(7)];
                let rows = ids
                    .iter()
                    .map(|&id| Model { id, parent: None }.into_active_model());
                Entity::delete_many().exec(database).await?;
                Entity::insert_many(rows).exec(database).await?;
                let any = Entity::find().filter(Column::Id.eq_any([ids[1]]));
                assert_eq!(any.one(database).await?.unwrap().id, ids[1]);

                let select = concat!(
                    "SELECT array_agg(id ORDER BY id), array_agg(id) FILTER (WHERE false) FROM ",
                    $table,
                    " WHERE id = ANY($1)"
                );
                let select = Statement::from_sql_and_values(
                    DbBackend::Postgres,
                    select,
                    [ids.clone().into()],
                );
                let row = database.query_one_raw(select).await?.unwrap();
                assert_eq!(row.try_get_many_by_index(), Ok((ids, None::<Vec<Key>>)));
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
    let database = check_backend(&server.url()).await;
    wide_plain::check_arrays(&database).await.unwrap();
    wide_hidden::check_arrays(&database).await.unwrap();
    narrow_plain::check_arrays(&database).await.unwrap();
    narrow_hidden::check_arrays(&database).await.unwrap();

    // SeaORM's own ways, which the manual names.
    let customer = HiddenId::<Customer>::new(7);
    let of_another_type = wide_hidden::Entity::find().filter(wide_hidden::Column::Id.eq(customer));
    assert_eq!(
        of_another_type
            .one(&database)
            .await
            .unwrap()
            .unwrap()
            .id
            .get(),
        7
    );
    let drawn = wide_hidden::ActiveModel {
        id: Set(8.into()),
        parent: Set(None),
    };
    assert_eq!(
        drawn.save(&database).await.unwrap_err(),
        DbErr::RecordNotUpdated
    );
}

#[test]
fn from_json_leaves_a_missing_id_unset() {
    in_each_deploy(|numbers| {
        let row = wide_hidden::ActiveModel::from_json(json!({ "parent": ORDER_1 })).unwrap();
        assert_eq!((row.id, row.parent), (NotSet, Set(Some(1.into()))));
        let row = wide_hidden::ActiveModel::from_json(json!({ "id": ORDER_1 })).unwrap();
        assert_eq!((row.id, row.parent), (Set(1.into()), NotSet));
        let row = wide_plain::ActiveModel::from_json(json!({})).unwrap();
        assert_eq!((row.id, row.parent), (NotSet, NotSet));

        // No other number gets in that way, and 0 in no other way.
        let is_read = numbers != Numbers::Refuse;
        assert_eq!(
            wide_hidden::ActiveModel::from_json(json!({ "id": 1 })).is_ok(),
            is_read
        );
        assert_eq!(
            serde_json::from_str::<HiddenId<Order>>("0").is_ok(),
            is_read
        );
    });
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
