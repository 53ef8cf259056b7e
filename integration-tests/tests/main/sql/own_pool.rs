//! The sqlx store beside the application whose pool it reads.

use futures_util::future::join_all;
use id_core::ErrorKind::{InvalidInput, Refused, Unavailable};
use id_core::{Durability, HiLo, HiSource, Sequence};
use id_store_sqlx::SqlxStore;
use integration_tests::{MySql, Port, Postgres, SQLX};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::postgres::PgPoolOptions;
use sqlx::{MySqlPool, PgPool};

use crate::support::{SECRET, connect, draw, duplicates, fails, orders};

/// The same test for both kinds of pool. `$rotate` changes the password and cuts the connections.
macro_rules! beside_the_application {
    ($pool:expr, $open:path, $rotate:expr) => {
        let pool = $pool;
        let mut transaction = pool.begin().await.unwrap();
        sqlx::raw_sql("INSERT INTO orders VALUES (1)")
            .execute(&mut *transaction)
            .await
            .unwrap();
        let hilo = HiLo::open($open(&pool).await.unwrap(), orders(3))
            .await
            .unwrap();
        assert_eq!(
            draw(9, async || hilo.next_id().await).await,
            Vec::from_iter(1..=9)
        );
        transaction.rollback().await.unwrap();
        assert_eq!(draw(3, async || hilo.next_id().await).await, [10, 11, 12]);

        $rotate;
        let error = fails(hilo.next_id().await, Refused, &["127.0.0.1", "password"]);
        assert!(!format!("{error:?}").contains(SECRET));
        pool.set_connect_options((*pool.connect_options()).clone().password("new"));
        assert_eq!(hilo.next_id().await.unwrap(), 13);
    };
}

#[tokio::test]
async fn postgres_with_an_emptied_pool_a_rollback_and_a_new_password() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE USER app SUPERUSER PASSWORD 'hunter2'; CREATE TABLE orders (id bigint)");
    let url = postgres.url().replace("admin", "app:hunter2");
    beside_the_application!(
        PgPoolOptions::new()
            .max_connections(1)
            .connect(&url)
            .await
            .unwrap(),
        SqlxStore::postgres,
        postgres.sql(
            "ALTER USER app PASSWORD 'new'; COMMIT; \
             SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'; \
             SELECT pg_sleep(0.2)"
        )
    );
}

#[tokio::test]
async fn mysql_with_an_emptied_pool_a_rollback_and_a_new_password() {
    let mut mysql = MySql::start("");
    mysql.sql("CREATE USER app IDENTIFIED BY 'hunter2'; GRANT ALL ON shop.* TO app; CREATE TABLE orders (id bigint)");
    let url = mysql.url().replace("admin", "app:hunter2");
    beside_the_application!(
        MySqlPoolOptions::new()
            .max_connections(1)
            .connect(&url)
            .await
            .unwrap(),
        SqlxStore::mysql,
        (
            mysql.sql("ALTER USER app IDENTIFIED BY 'new'"),
            mysql.restart()
        )
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn both_postgres_drivers_share_one_table() {
    let postgres = Postgres::start("");
    for durability in ["trusted", "guarded"] {
        let url = format!(
            "{}?durability={durability}&table={durability}",
            postgres.url()
        );
        let stores = [connect(&url).await, connect(&format!("{SQLX}{url}")).await];
        Sequence::create(stores[1].clone(), "numbers")
            .await
            .unwrap();
        let client = async |index: usize| {
            let store = &stores[index % 2];
            let hilo = HiLo::open(store.clone(), orders(1)).await.unwrap();
            let sequence = Sequence::open(store.clone(), "numbers").await.unwrap();
            let ids = draw(100, async || hilo.next_id().await).await;
            (ids, draw(100, async || sequence.next_value().await).await)
        };
        let (ids, values): (Vec<_>, Vec<_>) =
            join_all((0..4).map(client)).await.into_iter().unzip();
        let mut values = values.concat();
        values.sort_unstable();
        assert_eq!(
            (duplicates(&ids.concat()), values),
            (0, Vec::from_iter(1..=400))
        );
    }
}

#[tokio::test]
async fn errors_name_the_host_and_the_cause() {
    let (postgres, closed) = (Postgres::start(""), Port::reserve());
    let standby = postgres.standby();
    postgres.sql("CREATE USER app PASSWORD 'hunter2'");
    for (login, port, kind, cause) in [
        ("app:hunter2", closed.get(), Unavailable, "refused"),
        ("app:hunter2x", postgres.port(), Refused, "password"),
        (
            "app:hunter2",
            postgres.port(),
            Refused,
            "CREATE on the schema",
        ),
        ("admin", standby.port(), Unavailable, "read-only"),
    ] {
        let pool =
            PgPool::connect_lazy(&format!("postgres://{login}@127.0.0.1:{port}/postgres")).unwrap();
        let open = async { HiLo::open(SqlxStore::postgres(&pool).await?, orders(1)).await };
        let error = fails(open.await, kind, &[&format!("127.0.0.1:{port}"), cause]);
        assert!(!format!("{error:?}").contains(SECRET));
    }
}

#[tokio::test]
async fn the_builder_picks_the_table_and_refuses_what_cannot_work() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE SCHEMA \"My \"\"Ids\"\"\"");
    let pool = PgPool::connect_lazy(&postgres.url()).unwrap();
    let builder = SqlxStore::builder().schema("My \"Ids\"").table("Counters");
    let store = builder
        .durability(Durability::Guarded)
        .postgres(&pool)
        .await
        .unwrap();
    assert_eq!(store.durability(), Durability::Guarded);
    Sequence::create(store, "a").await.unwrap();
    assert_eq!(
        postgres.sql("SELECT name FROM \"My \"\"Ids\"\"\".\"Counters\""),
        "a"
    );
    fails(
        SqlxStore::builder().table("").postgres(&pool).await,
        InvalidInput,
        &["table"],
    );

    let closed = Port::reserve();
    let pool = MySqlPool::connect_lazy(&format!("mysql://127.0.0.1:{closed}/shop")).unwrap();
    let guarded = SqlxStore::builder().durability(Durability::Guarded);
    fails(
        guarded.mysql(&pool).await,
        Refused,
        &["guarded", "lost a commit"],
    );
}
