//! How many statements a batch sends, in which order, and when.

use std::time::Duration;

use batches::{line, lines_of, new_order, order, save};
use id_sea_orm::Batch;
use integration_tests::MySql;
use sea_orm::{
    ConnectionTrait, Database, DbBackend, EntityTrait, NotSet, QueryOrder, Set, TransactionTrait,
};

use crate::support::{Outcome, Server, Shop, assert_fails, hilo};

on_each_server!(
    a_thousand_orders_take_few_statements,
    rows_that_leave_columns_out_get_defaults_and_keep_their_order,
    tables_are_written_after_their_parents,
    tables_that_refer_to_each_other_are_written_as_they_came,
    only_before_save_runs,
);

entity!(memo, "memos", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub rank_no: Option<i32>,
});
entity!(other_memo, "memos", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub rank_no: i32,
});
entity!(remark, "remarks", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub line_id: i64,
});

mod team {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "teams")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub founder_id: Option<i64>,
    }

    /// It declares both foreign keys, and `player` neither.
    #[derive(Clone, Copy, Debug, EnumIter)]
    pub enum Relation {
        Founder,
        Players,
    }

    impl RelationTrait for Relation {
        fn def(&self) -> RelationDef {
            use super::player;
            match self {
                Self::Founder => Entity::belongs_to(player::Entity)
                    .from(Column::FounderId)
                    .to(player::Column::Id)
                    .into(),
                Self::Players => RelationDef::from(
                    player::Entity::belongs_to(Entity)
                        .from(player::Column::TeamId)
                        .to(Column::Id),
                )
                .rev(),
            }
        }
    }

    impl ActiveModelBehavior for ActiveModel {}
}

entity!(player, "players", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub team_id: i64,
});

mod hooked {
    use sea_orm::Set;
    use sea_orm::entity::prelude::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "orders")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub customer: String,
    }

    #[async_trait::async_trait]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(
            mut self,
            db: &C,
            insert: bool,
        ) -> Result<Self, DbErr> {
            assert!(insert && self.id.is_not_set());
            match self.customer.as_ref().as_str() {
                "refused" => return Err(DbErr::Custom("no such customer".into())),
                "keyed" => self.id = Set(50),
                _ => {}
            }
            self.customer = Set(format!("saw {}", Entity::find().all(db).await?.len()));
            Ok(self)
        }

        async fn after_save<C: ConnectionTrait>(_: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            panic!("it ran")
        }
    }
}

async fn a_thousand_orders_take_few_statements(shop: &Shop) -> Outcome {
    save(
        Batch::begin(&shop.db)
            .await?
            .keys(order::Entity, hilo().await),
        1000,
    )
    .await?;
    // Beside the inserts, MySQL tells its limit, and counts the orders before and after.
    assert_eq!(shop.take_statements().len(), shop.pick(2, 7, 5));
    let matching = "order_lines JOIN orders ON orders.id = order_id WHERE order_lines.id BETWEEN order_id * 5 - 4 AND order_id * 5";
    assert_eq!(shop.count(matching).await, 5000);

    // A large batch writes as it goes, also within one call.
    let mut batch = Batch::begin(&shop.db).await?;
    let large = |_| line::ActiveModel {
        order_id: Set(1),
        item: Set("x".repeat(60_000)),
        id: NotSet,
    };
    let has_written = (0..200).map(large).chain(std::iter::once_with(|| {
        assert!(shop.take_inserts() >= 2);
        large(0)
    }));
    batch.extend(has_written).await?;
    drop(batch);
    assert_eq!(shop.count("order_lines").await, 5000);
    Ok(())
}

async fn rows_that_leave_columns_out_get_defaults_and_keep_their_order(shop: &Shop) -> Outcome {
    shop.run("CREATE TABLE memos (id KEY_COLUMN, rank_no int DEFAULT 7)")
        .await;
    let ranks = [NotSet, NotSet, Set(Some(1)), Set(None)];
    let mut batch = Batch::begin(&shop.db).await?;
    let row = |number: usize| memo::ActiveModel {
        id: NotSet,
        rank_no: ranks[number % 4].clone(),
    };
    batch.extend((0..400).map(row)).await?;
    batch.flush().await?;
    assert_eq!(shop.take_inserts(), shop.pick(1, 1, 300));
    batch.extend([0, 1].map(row)).await?;
    batch.flush().await?;
    // Two entities share this table.
    batch.extend([row(2)]).await?;
    batch
        .extend([other_memo::ActiveModel {
            id: NotSet,
            rank_no: Set(2),
        }])
        .await?;
    batch.extend([row(3)]).await?;
    batch.commit().await?;

    let stored = memo::Entity::find()
        .order_by_asc(memo::Column::Id)
        .all(&shop.db)
        .await?;
    let mut expected = [Some(7), Some(7), Some(1), None].repeat(100);
    expected.extend([Some(7), Some(7), Some(1), Some(2), None]);
    assert_eq!(
        Vec::from_iter(stored.iter().map(|memo| memo.rank_no)),
        expected
    );
    Ok(())
}

async fn tables_are_written_after_their_parents(shop: &Shop) -> Outcome {
    shop.run("CREATE TABLE remarks (id KEY_COLUMN, line_id bigint, FOREIGN KEY (line_id) REFERENCES order_lines (id))").await;
    let batch = Batch::begin(&shop.db).await?;
    let mut batch = batch
        .keys(remark::Entity, hilo().await)
        .keys(line::Entity, hilo().await);
    // The lines come before their order, and no entity declares the remarks' foreign key.
    for id in 1..=3 {
        let lines = batch.add_all(lines_of(id)).await?;
        batch
            .extend([remark::ActiveModel {
                id: NotSet,
                line_id: Set(lines[0]),
            }])
            .await?;
        batch
            .extend([order::ActiveModel {
                id: Set(id),
                ..new_order("Acme")
            }])
            .await?;
    }
    batch.commit().await?;
    assert_eq!(shop.take_inserts(), 3);
    assert_eq!(shop.count("remarks").await, 3);
    Ok(())
}

async fn tables_that_refer_to_each_other_are_written_as_they_came(shop: &Shop) -> Outcome {
    let founder = "FOREIGN KEY (founder_id) REFERENCES players (id)";
    let players = "CREATE TABLE players (id KEY_COLUMN, team_id bigint, FOREIGN KEY (team_id) REFERENCES teams (id))";
    let added_later = format!(
        "CREATE TABLE teams (id KEY_COLUMN, founder_id bigint); {players}; ALTER TABLE teams ADD {founder}"
    );
    let at_once =
        format!("CREATE TABLE teams (id KEY_COLUMN, founder_id bigint, {founder}); {players}");
    shop.run(shop.pick(&added_later, &added_later, &at_once))
        .await;
    shop.run("INSERT INTO teams VALUES (100, NULL)").await;
    let keys = hilo().await;
    for (has_founders, inserts) in [(false, 2), (true, 7)] {
        let mut batch = Batch::begin(&shop.db)
            .await?
            .keys(team::Entity, &keys)
            .keys(player::Entity, &keys);
        let player = |team| player::ActiveModel {
            id: NotSet,
            team_id: Set(team),
        };
        let mut founder = batch.add(player(100)).await?;
        for _ in 0..3 {
            let founder_id = Set(has_founders.then_some(founder));
            let team = batch
                .add(team::ActiveModel {
                    id: NotSet,
                    founder_id,
                })
                .await?;
            founder = batch.add_all([player(team), player(team)]).await?[0];
        }
        batch.commit().await?;
        assert_eq!(shop.take_inserts(), inserts);
    }
    assert_eq!(shop.count("players").await, 14);
    Ok(())
}

async fn only_before_save_runs(shop: &Shop) -> Outcome {
    let row = |customer: &str| hooked::ActiveModel {
        id: NotSet,
        customer: Set(customer.into()),
    };
    let mut batch = Batch::begin(&shop.db)
        .await?
        .keys(hooked::Entity, hilo().await);
    assert_eq!(batch.add_all([row("Acme"), row("keyed")]).await?, [1, 50]);
    batch.flush().await?;
    batch.extend([row("Bolt")]).await?;
    batch.commit().await?;
    let stored = order::Entity::find()
        .order_by_asc(order::Column::Id)
        .all(&shop.db)
        .await?;
    let stored = Vec::from_iter(
        stored
            .iter()
            .map(|order| (order.id, order.customer.as_str())),
    );
    assert_eq!(stored, [(1, "saw 0"), (2, "saw 2"), (50, "saw 0")]);

    let mut batch = Batch::begin(&shop.db).await?;
    batch.add(row("Cog")).await?;
    assert_fails(batch.add(row("refused")).await, &["no such customer"]);
    assert_fails(batch.commit().await, &["no such customer"]);
    assert_eq!(shop.count("orders").await, 3);
    Ok(())
}

#[tokio::test]
async fn on_sqlite_a_batch_whose_hook_reads_waits_for_another_writer() -> Outcome {
    let shop = Shop::open(DbBackend::Sqlite).await;
    let other = Database::connect(&shop.url).await?;
    let mut first = Batch::begin(&shop.db).await?;
    first.add(new_order("Acme")).await?;
    let commit_soon = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        first.commit().await
    };
    let second = async {
        let mut batch = Batch::begin(&other).await?;
        batch
            .add(hooked::ActiveModel {
                id: NotSet,
                customer: Set("Bolt".into()),
            })
            .await?;
        batch.commit().await
    };
    tokio::try_join!(commit_soon, second)?;
    assert_eq!(shop.count("orders WHERE customer = 'saw 1'").await, 1);
    Ok(())
}

#[tokio::test]
async fn mysql_numbers_a_row_beside_one_with_a_key_even_if_zero_is_a_key() -> Outcome {
    let shop = Shop::on(Server::MySql(MySql::start(
        "--sql-mode=NO_AUTO_VALUE_ON_ZERO",
    )))
    .await;
    let mut batch = Batch::begin(&shop.db).await?;
    batch
        .extend([
            order::ActiveModel {
                id: Set(7),
                ..new_order("Acme")
            },
            new_order("Bolt"),
        ])
        .await?;
    batch.commit().await?;
    assert_eq!(
        shop.numbers("SELECT id FROM orders ORDER BY id").await,
        [7, 8]
    );
    Ok(())
}

entity!(offer, "offers", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub doubled: i32,
    pub amount: i32,
    pub filled: i32,
    pub made: Option<DateTime>,
    pub expires: Option<DateTime>,
});

#[tokio::test]
async fn mysql_gives_the_defaults_that_its_keyword_would_not() -> Outcome {
    let shop = Shop::open(DbBackend::MySql).await;
    shop.run(
        "CREATE TABLE offers (id KEY_COLUMN, amount int DEFAULT 20, doubled int DEFAULT (amount * 2), filled int NOT NULL,
             made datetime DEFAULT CURRENT_TIMESTAMP, expires datetime DEFAULT (made + INTERVAL 7 DAY));
         CREATE TRIGGER fill BEFORE INSERT ON offers FOR EACH ROW SET NEW.filled = 5",
    )
    .await;
    // The time stands still for this transaction's connection.
    let transaction = shop.db.begin().await?;
    transaction
        .execute_unprepared("SET timestamp = 1700000000")
        .await?;
    let (number, moment) = (Set(7), Set("2027-01-01T00:00:00".parse().ok()));
    let row = |mixture: u8| {
        let number = |bit: u8| {
            if mixture & bit == 0 {
                NotSet
            } else {
                number.clone()
            }
        };
        let moment = |bit: u8| {
            if mixture & bit == 0 {
                NotSet
            } else {
                moment.clone()
            }
        };
        offer::ActiveModel {
            id: NotSet,
            doubled: number(1),
            amount: number(2),
            filled: number(4),
            made: moment(8),
            expires: moment(16),
        }
    };
    // Every mixture of columns that are set and left out, beside each that differs in one column.
    for (mixture, bit) in (0..32).flat_map(|mixture| [1, 2, 4, 8, 16].map(|bit| (mixture, bit))) {
        let rows = [row(mixture), row(mixture ^ bit)];
        for row in rows.clone() {
            offer::Entity::insert(row).exec(&transaction).await?;
        }
        let mut batch = Batch::begin(&transaction).await?;
        batch.extend(rows).await?;
        batch.commit().await?;
        let stored = offer::Entity::find()
            .order_by_asc(offer::Column::Id)
            .all(&transaction)
            .await?;
        let stored = Vec::from_iter(
            stored
                .into_iter()
                .map(|offer| offer::Model { id: 0, ..offer }),
        );
        assert_eq!(
            stored[..2],
            stored[2..],
            "{mixture} beside {}",
            mixture ^ bit
        );
        offer::Entity::delete_many().exec(&transaction).await?;
    }
    transaction.commit().await?;

    // With no default that reads a column, only rows that differ in `filled` need statements of their own.
    shop.run("ALTER TABLE offers ALTER doubled SET DEFAULT 0, ALTER expires SET DEFAULT NULL")
        .await;
    shop.take_statements();
    let mut batch = Batch::begin(&shop.db).await?;
    batch.extend([0, 1, 2, 8, 16, 4, 31].map(row)).await?;
    batch.commit().await?;
    assert_eq!(
        (
            shop.take_inserts(),
            shop.count("offers WHERE filled = 5").await
        ),
        (2, 7)
    );
    Ok(())
}
