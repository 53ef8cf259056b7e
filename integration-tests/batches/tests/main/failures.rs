//! A batch that fails says where and why, and leaves nothing written.

use std::time::Duration;

use batches::{lines_of, new_order, order, save};
use id_core::{MemoryStore, Sequence, SequenceConfig};
use id_sea_orm::Batch;
use integration_tests::MySql;
use sea_orm::{ConnectionTrait, Database, DbBackend, DbErr, NotSet, Set, SqlErr, TransactionTrait};

use crate::support::{Outcome, Server, Shop, assert_fails, hilo};

on_each_server!(
    each_failure_names_its_table_and_leaves_nothing,
    a_dropped_batch_or_call_writes_nothing,
    a_batch_in_a_transaction_is_a_savepoint,
    a_transaction_that_ended_after_a_flush_is_not_committed,
);

entity!(narrow, "narrow", {
    #[sea_orm(primary_key)]
    pub id: i32,
});
entity!(wide, "narrow", {
    #[sea_orm(primary_key)]
    pub id: i64,
});
entity!(pair, "pairs", {
    #[sea_orm(primary_key, auto_increment = false)]
    pub one: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub other: i64,
});

/// Does `work` after an order was written, and gives its error.
async fn failure(
    shop: &Shop,
    work: impl AsyncFnOnce(&mut Batch<'_>) -> Result<(), DbErr>,
) -> Result<(), DbErr> {
    let last_two = SequenceConfig::new("last")
        .start(i64::from(i32::MAX))
        .max(i64::from(i32::MAX) + 1);
    let last_two = Sequence::create(MemoryStore::new(), last_two)
        .await
        .unwrap();
    let batch = Batch::begin(&shop.db).await.unwrap();
    let mut batch = batch
        .keys(narrow::Entity, &last_two)
        .keys(wide::Entity, &last_two);
    batch
        .add(order::ActiveModel {
            id: Set(1),
            ..new_order("Acme")
        })
        .await
        .unwrap();
    batch.flush().await.unwrap();
    let error = match work(&mut batch).await {
        Ok(()) => batch.flush().await.unwrap_err(),
        Err(error) => error,
    };
    let later = ["rolled back", &error.to_string()];
    assert_fails(batch.add(new_order("Bolt")).await, &later);
    assert_fails(batch.flush().await, &later);
    // SQLite's only connection is free again, though the batch is still there.
    assert_eq!(shop.count("orders").await + shop.count("narrow").await, 0);
    assert_fails(batch.commit().await, &later);
    Err(error)
}

async fn each_failure_names_its_table_and_leaves_nothing(shop: &Shop) -> Outcome {
    shop.run("CREATE TABLE narrow (id int PRIMARY KEY); CREATE TABLE pairs (one bigint, other bigint, PRIMARY KEY (one, other))").await;

    let rows = vec![narrow::ActiveModel { id: NotSet }; 2];
    let outcome = failure(shop, async |batch| batch.add_all(rows).await.map(drop)).await;
    assert_fails(outcome, &["narrow", "2147483648 does not fit", "i32"]);
    // Every integer of SQLite has 64 bits.
    if shop.backend != DbBackend::Sqlite {
        let rows = vec![wide::ActiveModel { id: NotSet }; 2];
        assert_fails(
            failure(shop, async |batch| batch.extend(rows).await).await,
            &["narrow", "ut of range"],
        );
    }

    let half = pair::ActiveModel {
        one: Set(1),
        other: NotSet,
    };
    let outcome = failure(shop, async |batch| batch.add(half).await.map(drop)).await;
    assert_fails(outcome, &["pairs", "composite key (one, other) is not set"]);

    let rows = vec![wide::ActiveModel { id: NotSet }; 3];
    let outcome = failure(shop, async |batch| batch.extend(rows).await).await;
    assert_fails(outcome, &["narrow", "its generator failed", "last"]);

    let outcome = failure(shop, async |batch| batch.extend(lines_of(404)).await).await;
    assert!(matches!(
        outcome.clone().unwrap_err().sql_err(),
        Some(SqlErr::ForeignKeyConstraintViolation(_))
    ));
    assert_fails(
        outcome,
        &[
            "cannot insert into",
            "order_lines",
            shop.pick("foreign", "foreign", "FOREIGN"),
        ],
    );

    let again = order::ActiveModel {
        id: Set(1),
        ..new_order("Bolt")
    };
    let outcome = failure(shop, async |batch| batch.add(again).await.map(drop)).await;
    assert!(matches!(
        outcome.clone().unwrap_err().sql_err(),
        Some(SqlErr::UniqueConstraintViolation(_))
    ));
    assert_fails(outcome, &["cannot insert into", "orders"]);

    // MySQL's triggers cannot skip a row.
    if shop.backend != DbBackend::MySql {
        shop.run(shop.pick(
            "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
             CREATE TRIGGER skip BEFORE INSERT ON order_lines FOR EACH ROW WHEN (NEW.item = 'rice') EXECUTE FUNCTION skip()",
            "",
            "CREATE TRIGGER skip BEFORE INSERT ON order_lines WHEN NEW.item = 'rice' BEGIN SELECT raise(IGNORE); END",
        ))
        .await;
        let words = ["order_lines", "skipped a row"];
        assert_fails(
            failure(shop, async |batch| batch.extend(lines_of(1)).await).await,
            &words,
        );
        assert_fails(
            failure(shop, async |batch| {
                batch.add_all(lines_of(1)).await.map(drop)
            })
            .await,
            &words,
        );
    }
    Ok(())
}

async fn a_dropped_batch_or_call_writes_nothing(shop: &Shop) -> Outcome {
    let flushed = async || {
        let mut batch = Batch::begin(&shop.db).await?;
        let order = batch.add(new_order("Acme")).await?;
        batch.flush().await?;
        Ok::<_, DbErr>((batch, order))
    };
    drop(flushed().await?);

    let (mut batch, order) = flushed().await?;
    drop(batch.extend(lines_of(order)));
    assert_fails(batch.commit().await, &["dropped unfinished"]);

    let (mut batch, order) = flushed().await?;
    let endless = batch.extend(std::iter::repeat(order).flat_map(lines_of));
    assert!(
        tokio::time::timeout(Duration::from_millis(300), endless)
            .await
            .is_err()
    );
    assert_fails(batch.commit().await, &["dropped unfinished"]);

    assert_eq!(
        shop.count("orders").await + shop.count("order_lines").await,
        0
    );
    save(Batch::begin(&shop.db).await?, 1).await?;
    assert_eq!(shop.count("order_lines").await, 5);
    Ok(())
}

async fn a_batch_in_a_transaction_is_a_savepoint(shop: &Shop) -> Outcome {
    let outer = shop.db.begin().await?;
    save(Batch::begin(&outer).await?, 2).await?;
    outer.rollback().await?;
    assert_eq!(shop.count("orders").await, 0);

    let mut outer = Batch::begin(&shop.db).await?;
    outer.add(new_order("Acme")).await?;
    let transaction = outer.flush().await?;
    let mut failing = Batch::begin(transaction).await?;
    failing.add(new_order("Bolt")).await?;
    failing.flush().await?;
    failing.extend(lines_of(404)).await?;
    assert_fails(failing.commit().await, &["order_lines"]);
    let mut inner = Batch::begin(transaction).await?;
    inner.flush().await?;
    save(inner, 2).await?;
    outer.commit().await?;
    assert_eq!(
        (shop.count("orders").await, shop.count("order_lines").await),
        (3, 10)
    );
    Ok(())
}

async fn a_transaction_that_ended_after_a_flush_is_not_committed(shop: &Shop) -> Outcome {
    // A deadlock on MySQL, and a full disk on SQLite, roll back the whole transaction.
    let ending = shop.pick("SELECT 1 / 0", "ROLLBACK", "ROLLBACK");
    for adds_more in [false, true] {
        let db = Database::connect(&shop.url).await?;
        let mut batch = Batch::begin(&db).await?;
        batch.add(new_order("Acme")).await?;
        let _ignored = batch.flush().await?.execute_unprepared(ending).await;
        assert_fails(
            save(batch, usize::from(adds_more)).await,
            &["transaction has ended"],
        );
        assert_eq!(shop.count("orders").await, 0);
    }
    Ok(())
}

#[tokio::test]
async fn a_lax_mysql_cannot_store_another_key() -> Outcome {
    let shop = Shop::on(Server::MySql(MySql::start("--sql-mode="))).await;
    shop.run("CREATE TABLE narrow (id int PRIMARY KEY)").await;
    // It would store the largest `int`, and number the row whose key is 0.
    let mut batch = Batch::begin(&shop.db).await?;
    batch.add(wide::ActiveModel { id: Set(1 << 40) }).await?;
    assert_fails(batch.commit().await, &["narrow", "not stored with the key"]);
    let mut batch = Batch::begin(&shop.db).await?;
    batch
        .add(order::ActiveModel {
            id: Set(0),
            ..new_order("Acme")
        })
        .await?;
    assert_fails(batch.commit().await, &["orders", "not stored with the key"]);
    Ok(())
}

#[tokio::test]
async fn mysql_gets_no_packet_above_its_limit() -> Outcome {
    let shop = Shop::on(Server::MySql(MySql::start("--max-allowed-packet=65536"))).await;
    shop.run("ALTER TABLE orders MODIFY customer longtext")
        .await;
    let mut batch = Batch::begin(&shop.db)
        .await?
        .keys(order::Entity, hilo().await);
    let sizes = [10, 60_000, 9000, 9000, 9000, 100].repeat(20);
    batch
        .add_all(sizes.iter().map(|&size| new_order("x".repeat(size))))
        .await?;
    batch.commit().await?;
    assert_eq!(shop.count("orders").await, 120);

    let mut batch = Batch::begin(&shop.db).await?;
    let outcome = batch.add(new_order("x".repeat(20_000_000))).await;
    assert_fails(outcome, &["orders", "max_allowed_packet is 65536"]);
    Ok(())
}
