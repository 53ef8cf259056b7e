//! The code of `docs/sea-orm.md`.

use crate::{SECRET, assert_seeded, shop};

#[rustfmt::skip]
mod page {
    use id_sea_orm::Batch;
    use sea_orm::{DatabaseConnection, DbErr, NotSet, Set};

    pub async fn save(db: &DatabaseConnection, carts: Vec<(String, Vec<String>)>) -> Result<(), DbErr> {
        let mut batch = Batch::begin(db).await?;
        for (customer, items) in carts {
            let order = batch.add(order::ActiveModel { id: NotSet, customer: Set(customer) }).await?; // its key
            let line = |item| line::ActiveModel { id: NotSet, order_id: Set(order), item: Set(item) };
            batch.extend(items.into_iter().map(line)).await?;
        }
        batch.commit().await
    }

    use id_core::{HiLo, HiLoConfig};

    pub async fn open(url: &str) -> id_core::Result<HiLo> {
        let store = id_store_any::connect(url).await?;
        HiLo::open(store, HiLoConfig::new("orders").create_if_missing(true)).await // once; clone it
    }

    pub async fn begin<'a>(db: &'a DatabaseConnection, order_ids: &'a HiLo) -> Result<Batch<'a>, DbErr> {
        Ok(Batch::begin(db).await?.keys(order::Entity, order_ids))
    }

    use id_types::HiddenId;
    use sea_orm::{ActiveModelTrait, TransactionTrait};

    pub async fn insert_one(db: &DatabaseConnection, order_ids: &HiLo) -> anyhow::Result<order::Model> {
        let transaction = db.begin().await?;
        let id = order_ids.next_id().await?;
        let order = order::ActiveModel { id: Set(HiddenId::new(id)), customer: Set("Acme".into()) };
        let order = order.insert(&transaction).await?;
        transaction.commit().await?;
        Ok(order)
    }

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
}

#[tokio::test]
async fn it_seeds_and_follows_the_foreign_key() -> anyhow::Result<()> {
    use page::{line, order};
    use sea_orm::{EntityLoaderTrait, EntityTrait, ModelTrait};

    let server = shop();
    let db = sea_orm::Database::connect(server.url()).await?;
    let cart = ("Acme".into(), vec!["tea".into(); 5]);
    page::save(&db, vec![cart; 1000]).await?;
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

#[tokio::test]
async fn a_batch_and_a_single_insert_share_a_generator() -> anyhow::Result<()> {
    let server = shop();
    let db = sea_orm::Database::connect(server.url()).await?;
    let order_ids = page::open(&server.url()).await?;
    let mut batch = page::begin(&db, &order_ids).await?;
    let customer = sea_orm::Set("Bolt".into());
    batch
        .add(page::order::ActiveModel {
            customer,
            ..Default::default()
        })
        .await?;
    batch.commit().await?;
    page::insert_one(&db, &order_ids).await?;
    assert_eq!(server.sql("SELECT * FROM orders"), "1|Bolt\n2|Acme");
    Ok(())
}
