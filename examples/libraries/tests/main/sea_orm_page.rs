//! The code of `docs/sea-orm.md`.

use crate::{SECRET, assert_seeded, shop};

#[rustfmt::skip]
mod page {
    id_types::entity!(pub Order, "ord");
    id_types::entity!(pub Line, "lin");

    pub mod order {
        use id_types::HiddenId;
        use sea_orm::entity::prelude::*;

        #[sea_orm::model]
        #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
        #[sea_orm(table_name = "orders")]
        pub struct Model {
            #[sea_orm(primary_key)]
            pub id: HiddenId<super::Order>,
            pub customer: String,
            #[sea_orm(has_many)]
            pub lines: HasMany<super::line::Entity>,
        }
        impl ActiveModelBehavior for ActiveModel {}
    }

    pub mod line {
        use id_types::HiddenId;
        use sea_orm::entity::prelude::*;

        #[sea_orm::model]
        #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
        #[sea_orm(table_name = "lines")]
        pub struct Model {
            #[sea_orm(primary_key)]
            pub id: HiddenId<super::Line>,
            pub order_id: HiddenId<super::Order>,
            pub item: String,
            #[sea_orm(belongs_to, from = "order_id", to = "id")]
            pub order: HasOne<super::order::Entity>,
        }
        impl ActiveModelBehavior for ActiveModel {}
    }

    use id_core::{ExternalIds, Scheme, Typed};
    use sea_orm::{DatabaseConnection, EntityTrait, Set, TransactionTrait};

    pub async fn open(db: &DatabaseConnection) -> id_core::Result<Typed<Order, ExternalIds>> {
        let store = id_store_sqlx::SqlxStore::postgres(db.get_postgres_connection_pool()).await?;
        Ok(ExternalIds::open(store.column("orders", "id"), Scheme::Plain).await?.typed())
    }

    pub async fn seed(db: &DatabaseConnection, order_ids: &Typed<Order, ExternalIds>) -> anyhow::Result<()> {
        let transaction = db.begin().await?; // before the draw
        let ids = order_ids.next_ids(1000).await?;
        let orders = ids.iter().map(|&id| order::ActiveModel { id: Set(id.into()), customer: Set("Acme".into()) });
        let lines = ids.iter().flat_map(|&id| {
            let line = |item: &str| line::ActiveModel { order_id: Set(id.into()), item: Set(item.into()), ..Default::default() };
            ["tea", "milk", "rice", "salt", "oil"].map(line)
        });
        order::Entity::insert_many(orders).exec_without_returning(&transaction).await?;
        line::Entity::insert_many(lines).exec_without_returning(&transaction).await?;
        Ok(transaction.commit().await?)
    }
}

#[tokio::test]
async fn it_seeds_and_follows_the_foreign_key() -> anyhow::Result<()> {
    use page::{line, order};
    use sea_orm::{EntityLoaderTrait, EntityTrait, ModelTrait};

    let server = shop();
    let db = sea_orm::Database::connect(server.url()).await?;
    page::seed(&db, &page::open(&db).await?).await?;
    assert_seeded(&server);

    id_types::Secret::new(SECRET)?.install()?;
    let id: id_types::HiddenId<page::Order> = "ord_ecj6thj3tt3ea".parse()?;
    let order = order::Entity::find_by_id(id).one(&db).await?.unwrap();
    let lines = order.find_related(line::Entity).all(&db).await?;
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line.order_id)),
        [id; 5]
    );
    let loader = order::Entity::load().filter_by_id(id).with(line::Entity);
    assert_eq!(loader.one(&db).await?.unwrap().lines.len(), 5);
    Ok(())
}
