//! Keys from a PostgreSQL column's own sequence.

use batches::{new_order, save};
use id_sea_orm::Batch;
use integration_tests::warnings;
use sea_orm::{ConnectionTrait, Database, DbBackend, DbErr, NotSet, Set};

use crate::support::{Outcome, Shop, assert_fails, hilo};

entity!(thing, "things", {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub number: i64,
});

fn new_thing() -> thing::ActiveModel {
    thing::ActiveModel {
        id: NotSet,
        number: NotSet,
    }
}

async fn add_things(shop: &Shop, count: usize) -> Result<Vec<i64>, DbErr> {
    let (mut batch, mut keys) = (Batch::begin(&shop.db).await?, Vec::new());
    for _ in 0..count {
        keys.push(batch.add(new_thing()).await?);
    }
    batch.commit().await?;
    Ok(keys)
}

#[tokio::test]
async fn small_batches_burn_few_keys_and_large_ones_make_few_trips() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    let drawn = async || {
        let last = shop.numbers("SELECT last_value FROM orders_id_seq").await[0];
        shop.run("TRUNCATE orders, order_lines RESTART IDENTITY")
            .await;
        shop.take_statements();
        last
    };
    for (orders, requests, keys) in [(1, 1, 1), (2, 2, 2), (5, 4, 8), (1000, 11, 1024)] {
        save(Batch::begin(&shop.db).await?, orders).await?;
        assert_eq!(shop.take_statements().len(), requests + 2);
        assert_eq!(drawn().await, keys);
    }
    let mut batch = Batch::begin(&shop.db).await?;
    assert_eq!(
        batch.add_all((0..1000).map(new_order)).await?,
        Vec::from_iter(1..=1000)
    );
    batch.add(new_order("Acme")).await?;
    batch.commit().await?;
    assert_eq!(shop.take_statements().len(), 3);
    assert_eq!(drawn().await, 1001);
    Ok(())
}

#[tokio::test]
async fn every_kind_of_column_gives_the_keys_of_its_default() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    let identity = "bigint GENERATED ALWAYS AS IDENTITY";
    for (column, keys, inserts) in [
        ("serial", [1, 2, 3], 1),
        (identity, [1, 2, 3], 1),
        (&format!("{identity} (INCREMENT -5)"), [-1, -6, -11], 1),
        // No spare key is asked for past its end.
        (&format!("{identity} (MAXVALUE 3)"), [1, 2, 3], 1),
        (r#"bigint DEFAULT nextval('"It''s"')"#, [10, 11, 12], 1),
        (r#"bigint DEFAULT nextval('"It''s"') * 2"#, [20, 22, 24], 3),
        // The sequence that it owns is no longer its default.
        (
            r#"bigserial); ALTER TABLE things ALTER id SET DEFAULT (nextval('"It''s"')"#,
            [10, 11, 12],
            1,
        ),
    ] {
        shop.run(&format!(
            r#"CREATE SEQUENCE "It's" START 10; CREATE TABLE things (id {column})"#
        ))
        .await;
        assert_eq!(add_things(&shop, 3).await?, keys, "{column}");
        assert_eq!(shop.take_inserts(), inserts, "{column}");
        assert_eq!(shop.numbers("SELECT id::bigint FROM things").await, keys);
        shop.run(r#"DROP TABLE things; DROP SEQUENCE "It's""#).await;
    }
    Ok(())
}

#[tokio::test]
async fn only_drawn_keys_override_an_identity() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    shop.run("CREATE TABLE things (id bigint GENERATED ALWAYS AS IDENTITY, number bigint GENERATED ALWAYS AS IDENTITY)").await;
    let keys = hilo().await;
    let save_beside_a_new_one = async |row| {
        let mut batch = Batch::begin(&shop.db).await?.keys(thing::Entity, &keys);
        batch.extend([new_thing(), row]).await?;
        batch.commit().await
    };
    assert_fails(
        save_beside_a_new_one(thing::ActiveModel {
            id: Set(9),
            number: NotSet,
        })
        .await,
        &["things", "\"id\""],
    );
    let numbered = thing::ActiveModel {
        id: NotSet,
        number: Set(9),
    };
    assert_fails(
        save_beside_a_new_one(numbered).await,
        &["things", "\"number\" is GENERATED ALWAYS"],
    );
    save_beside_a_new_one(new_thing()).await?;
    assert_eq!(shop.numbers("SELECT id FROM things").await, [4, 5]);
    Ok(())
}

#[tokio::test]
async fn a_missing_privilege_is_logged_once_with_a_grant_that_works() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    shop.run(r#"CREATE ROLE "Till 1" LOGIN PASSWORD 'till'; GRANT INSERT, SELECT ON orders, order_lines TO "Till 1""#).await;
    let db = Database::connect(shop.url.replace("admin", "Till%201:till")).await?;
    let statements_for_three_orders = async || {
        let before = shop.count("orders").await;
        save(Batch::begin(&db).await.unwrap(), 3).await.unwrap();
        shop.numbers(&format!(
            "SELECT count(DISTINCT cmin::text) FROM orders WHERE id > {before}"
        ))
        .await[0]
    };
    let log = warnings(async {
        assert_eq!(
            [
                statements_for_three_orders().await,
                statements_for_three_orders().await
            ],
            [3, 3]
        );
    })
    .await;

    let grants = Vec::from_iter(log.lines().filter_map(|line| line.split_once("run: ")));
    assert_eq!(grants.len(), 1, "{log}");
    shop.run(grants[0].1).await;
    assert_eq!(statements_for_three_orders().await, 1);
    Ok(())
}

#[tokio::test]
async fn a_lock_on_the_table_waits_for_keys_that_are_drawn_and_not_yet_written() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    let lock = "DO $$ BEGIN LOCK TABLE orders IN EXCLUSIVE MODE NOWAIT; END $$";
    let mut options = sea_orm::ConnectOptions::new(&shop.url);
    options.max_connections(1);
    let db = Database::connect(options).await?;
    // The later rounds reuse the prepared statement, and at last its plan.
    for _ in 0..8 {
        let mut batch = Batch::begin(&db).await?;
        batch.add(new_order("Acme")).await?;
        assert_fails(
            shop.db.execute_unprepared(lock).await,
            &["could not obtain lock"],
        );
        batch.commit().await?;
        shop.run(lock).await;
    }
    Ok(())
}

#[tokio::test]
async fn partitions_views_and_rules_take_a_batch() -> Outcome {
    let shop = Shop::open(DbBackend::Postgres).await;
    for definition in [
        "CREATE TABLE things (id bigserial) PARTITION BY RANGE (id); CREATE TABLE stored PARTITION OF things DEFAULT",
        "CREATE TABLE stored (id bigserial); CREATE VIEW things AS SELECT * FROM stored",
        "CREATE TABLE things (id bigserial); CREATE TABLE stored (id bigint); \
         CREATE RULE copy AS ON INSERT TO things DO ALSO INSERT INTO stored VALUES (NEW.id)",
    ] {
        shop.run(definition).await;
        assert_eq!(add_things(&shop, 3).await?, [1, 2, 3]);
        assert_eq!(shop.numbers("SELECT id FROM stored").await, [1, 2, 3]);
        shop.run("DROP TABLE stored CASCADE; DROP TABLE IF EXISTS things")
            .await;
    }
    let mut batch = Batch::begin(&shop.db).await?;
    assert_fails(
        batch.add(new_thing()).await,
        &["cannot insert into \"things\"", "does not exist"],
    );
    Ok(())
}
