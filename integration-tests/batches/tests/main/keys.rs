//! Where keys come from, and that the key which `add` gave is the one that is stored.

use std::sync::Arc;

use batches::{line, lines_of, new_order, order, save};
use id_core::{IdGenerator, MemoryStore, Sequence, SequenceConfig};
use id_sea_orm::Batch;
use sea_orm::prelude::Uuid;
use sea_orm::{DbBackend, DbErr, EntityTrait, NotSet, Set};

use crate::support::{Outcome, Server, Shop, assert_fails, hilo};

on_each_server!(
    a_generator_in_any_form_works_in_a_spawned_task,
    a_key_of_any_type_that_is_set_is_kept,
    a_trigger_that_changes_a_promised_key_fails_the_batch,
    a_key_of_text_is_compared_as_its_column_does,
    a_key_that_the_server_makes_is_read_back,
);

entity!(country, "countries", {
    #[sea_orm(primary_key, auto_increment = false)]
    pub code: String,
});
entity!(reading, "readings", {
    #[sea_orm(primary_key, auto_increment = false)]
    pub sensor: Uuid,
    #[sea_orm(primary_key, auto_increment = false)]
    pub taken: DateTime,
});
entity!(ticket, "tickets", {
    #[sea_orm(primary_key)]
    pub id: i32,
});

async fn a_generator_in_any_form_works_in_a_spawned_task(shop: &Shop) -> Outcome {
    struct Order;
    let (db, plain) = (shop.db.clone(), hilo().await);
    let task = tokio::spawn(async move {
        let shared: Arc<dyn IdGenerator> = Arc::new(plain.clone());
        let boxed: Box<dyn IdGenerator> = Box::new(plain.clone());
        let typed = plain.clone().typed::<Order>();
        let mut batch = Batch::begin(&db).await?;
        let mut keys = Vec::new();
        macro_rules! add_with {
            ($($generator:expr),*) => {$(
                batch = batch.keys(order::Entity, $generator);
                keys.push(batch.add(new_order("Acme")).await?);
            )*};
        }
        add_with!(
            plain.clone(),
            &plain,
            Arc::new(plain.clone()),
            shared.clone(),
            &shared,
            &*shared,
            boxed
        );
        add_with!(typed.clone(), &typed, shared.clone().typed::<Order>());
        // Closures over references are what most often stops a future from being `Send`.
        let names = ["Bolt", "Cog"].map(String::from);
        keys.extend(
            batch
                .add_all(names.iter().map(|name| new_order(name.as_str())))
                .await?,
        );
        batch
            .extend(keys.iter().flat_map(|key| lines_of(*key)))
            .await?;
        assert_eq!(
            line::Entity::find().all(batch.flush().await?).await?.len(),
            60
        );
        batch.commit().await?;
        Ok::<_, DbErr>(keys)
    });
    assert_eq!(task.await??, Vec::from_iter(1..=12));
    assert_eq!(shop.count("orders").await, 12);

    let falling = SequenceConfig::new("falling").increment(-1);
    let falling = Sequence::create(MemoryStore::new(), falling).await?;
    save(
        Batch::begin(&shop.db).await?.keys(order::Entity, falling),
        2,
    )
    .await?;
    assert_eq!(
        shop.numbers("SELECT id FROM orders WHERE id < 0 ORDER BY id")
            .await,
        [-2, -1]
    );
    Ok(())
}

async fn a_key_of_any_type_that_is_set_is_kept(shop: &Shop) -> Outcome {
    let (uuid, moment) = shop.pick(
        ("uuid", "timestamp"),
        ("binary(16)", "datetime(6)"),
        ("blob", "text"),
    );
    shop.run(&format!(
        "CREATE TABLE countries (code char(3) PRIMARY KEY);
         CREATE TABLE readings (sensor {uuid}, taken {moment}, PRIMARY KEY (sensor, taken))"
    ))
    .await;
    let mut batch = Batch::begin(&shop.db)
        .await?
        .keys(order::Entity, hilo().await);
    let set = order::ActiveModel {
        id: Set(77),
        ..new_order("Acme")
    };
    assert_eq!(
        batch
            .add_all([new_order("Bolt"), set, new_order("Cog")])
            .await?,
        [1, 77, 2]
    );
    // The server pads the first, and keeps only the microseconds of the second.
    assert_eq!(
        batch
            .add(country::ActiveModel {
                code: Set("UK".into())
            })
            .await?,
        "UK"
    );
    let taken = "2027-03-04T05:06:07.123456789".parse()?;
    for sensor in [Uuid::nil(), Uuid::max()] {
        let row = reading::ActiveModel {
            sensor: Set(sensor),
            taken: Set(taken),
        };
        assert_eq!(batch.add(row).await?, (sensor, taken));
    }
    batch.commit().await?;
    assert_eq!(shop.take_inserts(), 3);
    assert_eq!(
        shop.numbers("SELECT id FROM orders ORDER BY id").await,
        [1, 2, 77]
    );
    assert_eq!(shop.count("countries, readings").await, 2);
    Ok(())
}

async fn a_trigger_that_changes_a_promised_key_fails_the_batch(shop: &Shop) -> Outcome {
    // An older row has the generator's first key, so merely finding that key proves nothing.
    if shop.backend != DbBackend::Sqlite {
        shop.run("INSERT INTO orders VALUES (1, 'older')").await;
    }
    shop.run(shop.pick(
        "CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id = NEW.id + 500; RETURN NEW; END $$;
         CREATE TRIGGER shift BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION shift()",
        "CREATE TRIGGER shift BEFORE INSERT ON orders FOR EACH ROW SET NEW.id = NEW.id + 500",
        "CREATE TRIGGER shift AFTER INSERT ON orders BEGIN UPDATE orders SET id = id + 500 WHERE id = NEW.id; END",
    ))
    .await;
    let words = ["orders", "not stored with the key that `add` gave"];
    for id in [NotSet, Set(1)] {
        let mut batch = Batch::begin(&shop.db)
            .await?
            .keys(order::Entity, hilo().await);
        assert_eq!(
            batch
                .add(order::ActiveModel {
                    id,
                    ..new_order("Acme")
                })
                .await?,
            1
        );
        assert_fails(batch.commit().await, &words);
    }
    assert_eq!(shop.count("orders WHERE id > 1").await, 0);

    let saved = save(Batch::begin(&shop.db).await?, 1).await;
    if shop.backend == DbBackend::MySql {
        saved?;
        assert_eq!(shop.count("order_lines WHERE order_id = 500").await, 5);
    } else {
        assert_fails(saved, &words);
    }
    // Nobody is told these keys.
    let mut batch = Batch::begin(&shop.db).await?;
    batch
        .extend([order::ActiveModel {
            id: Set(7),
            ..new_order("Acme")
        }])
        .await?;
    batch.commit().await?;
    assert_eq!(shop.count("orders WHERE id = 507").await, 1);
    Ok(())
}

async fn a_key_that_the_server_makes_is_read_back(shop: &Shop) -> Outcome {
    // The last insert's ID is that of another column, or the number of the row.
    shop.run(shop.pick(
        "CREATE TABLE tickets (id int PRIMARY KEY, number serial);
         CREATE FUNCTION make() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.id = 42; RETURN NEW; END $$;
         CREATE TRIGGER make BEFORE INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION make()",
        "CREATE TABLE tickets (id int PRIMARY KEY DEFAULT 0, number int AUTO_INCREMENT UNIQUE);
         CREATE TRIGGER make BEFORE INSERT ON tickets FOR EACH ROW SET NEW.id = 42",
        "CREATE TABLE tickets (id int PRIMARY KEY DEFAULT 42)",
    ))
    .await;
    shop.run("CREATE TABLE countries (code varchar(3) PRIMARY KEY DEFAULT 'new')")
        .await;
    let mut batch = Batch::begin(&shop.db).await?;
    let key = batch.add(ticket::ActiveModel { id: NotSet }).await;
    if matches!(&shop.server, Server::MySql(server) if !server.is_mariadb()) {
        assert_fails(key, &["tickets", "only an AUTO_INCREMENT key"]);
        return Ok(());
    }
    assert_eq!(key?, 42);
    assert_eq!(
        batch.add(country::ActiveModel { code: NotSet }).await?,
        "new"
    );
    batch.commit().await?;
    assert_eq!(shop.count("tickets, countries WHERE id = 42").await, 1);
    Ok(())
}

entity!(word, "words", {
    #[sea_orm(primary_key, auto_increment = false)]
    pub page: i32,
    #[sea_orm(primary_key, auto_increment = false)]
    pub word: String,
});

async fn a_key_of_text_is_compared_as_its_column_does(shop: &Shop) -> Outcome {
    let charset = shop.pick("", "CHARACTER SET latin1", "");
    shop.run(&format!(
        "CREATE TABLE countries (code char(3) {charset} PRIMARY KEY); INSERT INTO countries VALUES ('old');
         CREATE TABLE words (page int, word varchar(9) {charset}, PRIMARY KEY (page, word))"
    ))
    .await;
    let country = |code: &str| country::ActiveModel {
        code: Set(code.into()),
    };
    let word = |page| word::ActiveModel {
        page: Set(page),
        word: Set("été".into()),
    };
    let mut batch = Batch::begin(&shop.db).await?;
    batch.add_all(["UK ", "É"].map(country)).await?;
    batch.add_all((0..3000).map(word)).await?;
    batch.commit().await?;
    assert_eq!(shop.count("words").await, 3000);

    if shop.backend == DbBackend::Postgres {
        shop.run(
            "CREATE FUNCTION rename() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.code = 'new'; RETURN NEW; END $$;
             CREATE TRIGGER rename BEFORE INSERT ON countries FOR EACH ROW EXECUTE FUNCTION rename()",
        )
        .await;
        let mut batch = Batch::begin(&shop.db).await?;
        batch.add(country("old")).await?;
        assert_fails(
            batch.commit().await,
            &["countries", "not stored with the key"],
        );
    }
    Ok(())
}
