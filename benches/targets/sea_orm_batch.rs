//! Orders with five lines each through SeaORM: a `Batch`, and what a program would do without one.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use batches::{ITEMS, line, lines_of, new_order, order, save, schema};
use id_core::{HiLo, HiSource};
use id_sea_orm::Batch;
use integration_tests::{MySql, Postgres, Proxy};
use sea_orm::{Database, DatabaseConnection, DbBackend, DbErr, EntityTrait, TransactionTrait};

use crate::harness::{Bench, current_thread, median};
use crate::report::Target::{self, AtLeast, AtMost};

const DISTANCE: Duration = Duration::from_millis(10);
const RUNS: usize = 15;

#[derive(Clone, Copy)]
enum Way<'a> {
    Add,
    AddAll,
    AddWith(&'a HiLo),
    /// The lines take their keys from a generator too.
    AddWithTwo(&'a HiLo, &'a HiLo),
    /// A batched `nextval`, and an `UNNEST` for each table, in sqlx.
    ByHand,
    Nested,
    ReadingEachKeyBack,
}

async fn write(db: &DatabaseConnection, way: Way<'_>, orders: usize) -> Result<(), DbErr> {
    match way {
        Way::Add => save(Batch::begin(db).await?, orders).await,
        Way::AddWith(hilo) => save(Batch::begin(db).await?.keys(order::Entity, hilo), orders).await,
        Way::AddWithTwo(hilo, other) => {
            let batch = Batch::begin(db).await?.keys(order::Entity, hilo);
            save(batch.keys(line::Entity, other), orders).await
        }
        Way::AddAll => {
            let mut batch = Batch::begin(db).await?;
            let keys = batch.add_all((0..orders).map(new_order)).await?;
            batch.extend(keys.into_iter().flat_map(lines_of)).await?;
            batch.commit().await
        }
        Way::ByHand => {
            by_hand(db.get_postgres_connection_pool(), orders)
                .await
                .unwrap();
            Ok(())
        }
        Way::Nested => {
            let transaction = db.begin().await?;
            for customer in 0..orders {
                let order = order::ActiveModel::builder().set_customer(customer.to_string());
                let add_line = |order: order::ActiveModelEx, item| {
                    order.add_line(line::ActiveModel::builder().set_item(item))
                };
                ITEMS
                    .into_iter()
                    .fold(order, add_line)
                    .insert(&transaction)
                    .await?;
            }
            transaction.commit().await
        }
        Way::ReadingEachKeyBack => {
            let transaction = db.begin().await?;
            for customer in 0..orders {
                let order = order::Entity::insert(new_order(customer))
                    .exec(&transaction)
                    .await?;
                let lines = line::Entity::insert_many(lines_of(order.last_insert_id));
                lines.exec_without_returning(&transaction).await?;
            }
            transaction.commit().await
        }
    }
}

async fn by_hand(pool: &sqlx::PgPool, orders: usize) -> sqlx::Result<()> {
    let mut transaction = pool.begin().await?;
    let keys: Vec<i64> = sqlx::query_scalar(
        "SELECT ARRAY(SELECT nextval('orders_id_seq') FROM generate_series(1, $1))",
    )
    .bind(orders as i64)
    .fetch_one(&mut *transaction)
    .await?;
    sqlx::query("INSERT INTO orders (id, customer) SELECT * FROM unnest($1, $2)")
        .bind(&keys)
        .bind(Vec::from_iter(
            (0..orders).map(|customer| customer.to_string()),
        ))
        .execute(&mut *transaction)
        .await?;
    sqlx::query("INSERT INTO order_lines (order_id, item) SELECT * FROM unnest($1, $2)")
        .bind(Vec::from_iter(keys.iter().flat_map(|&key| [key; 5])))
        .bind(ITEMS.repeat(orders))
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await
}

/// A server, and a program that is connected to it.
struct Shop<'a> {
    runtime: tokio::runtime::Runtime,
    store: Arc<dyn HiSource>,
    db: DatabaseConnection,
    sql: &'a dyn Fn(&str) -> String,
}

impl<'a> Shop<'a> {
    fn connect(url: String, sql: &'a dyn Fn(&str) -> String) -> Self {
        let runtime = current_thread();
        let mut options = sea_orm::ConnectOptions::new(&url);
        // So that every turn finds its statements prepared.
        options.max_connections(1);
        let db = runtime.block_on(Database::connect(options)).unwrap();
        let store = runtime.block_on(id_store_any::connect(&url)).unwrap();
        Self {
            runtime,
            store,
            db,
            sql,
        }
    }

    /// With default settings, and its counter on this server.
    fn hilo(&self, name: &str) -> HiLo {
        self.runtime
            .block_on(HiLo::create(self.store.clone(), name))
            .unwrap()
    }

    fn time(&self, way: Way<'_>, orders: usize) -> f64 {
        (self.sql)(match self.db.get_database_backend() {
            DbBackend::Postgres => "TRUNCATE orders, order_lines",
            _ => "SET foreign_key_checks = 0; TRUNCATE order_lines; TRUNCATE orders",
        });
        // The pool checks a connection that comes back, which would delay the next turn.
        self.runtime
            .block_on(async { tokio::time::sleep(3 * DISTANCE).await });
        let began = Instant::now();
        self.runtime.block_on(write(&self.db, way, orders)).unwrap();
        let ns = began.elapsed().as_nanos() as f64;
        assert_eq!(
            (self.sql)("SELECT count(*) FROM order_lines"),
            (5 * orders).to_string()
        );
        ns
    }

    /// The medians. The ways take turns, so that a disk's changing mood hits all.
    fn race<const N: usize>(&self, ways: [Way<'_>; N], orders: usize, runs: usize) -> [f64; N] {
        let runs = Vec::from_iter((0..runs).map(|_| ways.map(|way| self.time(way, orders))));
        std::array::from_fn(|index| median(runs.iter().map(|run| run[index]).collect()))
    }
}

/// Saves a million orders in one batch, and prints this process's peak memory in KiB.
pub fn stream(url: &str) {
    current_thread().block_on(async {
        let db = Database::connect(url).await.unwrap();
        save(Batch::begin(&db).await.unwrap(), 1_000_000)
            .await
            .unwrap();
    });
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    print!("{}", peak.unwrap().trim_end_matches("kB").trim());
}

pub fn run(bench: &mut Bench) {
    on_postgres(bench);
    let server = MySql::start("");
    server.sql(&schema(DbBackend::MySql));
    let (proxy, sql) = (Proxy::start(server.port(), DISTANCE), |text: &str| {
        server.sql(text)
    });
    let shop = Shop::connect(
        format!("mysql://admin@127.0.0.1:{}/shop", proxy.port()),
        &sql,
    );
    let read_back = shop.time(Way::ReadingEachKeyBack, 1000);
    let [hilo] = shop.race([Way::AddWith(&shop.hilo("orders"))], 1000, RUNS);
    let work = "SeaORM, 1,000 orders into a MariaDB 10 ms away, `add` with a HiLo";
    bench.report.gain(
        work,
        (hilo, read_back),
        "reading each key back",
        AtLeast(100.0),
    );
}

fn on_postgres(bench: &mut Bench) {
    let (server, report) = (Postgres::start(""), &mut bench.report);
    server.sql(&schema(DbBackend::Postgres));
    let (proxy, sql) = (Proxy::start(server.port(), DISTANCE), |text: &str| {
        server.sql(text)
    });
    let shop = Shop::connect(
        format!("postgres://admin@127.0.0.1:{}/postgres", proxy.port()),
        &sql,
    );

    shop.time(Way::Add, 1);
    let burnt = sql("SELECT last_value - 1 FROM orders_id_seq");
    report.row(
        "SeaORM, a batch of one order",
        "",
        burnt.parse().unwrap(),
        " keys burnt",
        AtMost(0.0),
    );

    let [hilo, for_orders, for_lines] = ["one", "orders", "lines"].map(|name| shop.hilo(name));
    let ways = [
        Way::Add,
        Way::AddWith(&hilo),
        Way::AddAll,
        Way::ByHand,
        Way::AddWithTwo(&for_orders, &for_lines),
    ];
    let [add, with_hilo, add_all, by_hand, with_two] = shop.race(ways, 1000, RUNS);
    let first_use = shop.time(Way::AddWith(&shop.hilo("new")), 1000);
    let nested = 20.0 * shop.time(Way::Nested, 50);
    let work = |way| format!("SeaORM, 1,000 orders into a PostgreSQL 10 ms away, {way}");
    report.gain(
        &work("`add`"),
        (add, nested),
        "the nested insert",
        AtLeast(500.0),
    );
    for (way, ours, target) in [
        ("`add_all`", add_all, AtMost(1.1)),
        ("`add` with a HiLo", with_hilo, AtMost(1.1)),
        ("`add` with a HiLo for each table", with_two, Target::None),
        (
            "`add` with a HiLo that has just been opened",
            first_use,
            Target::None,
        ),
    ] {
        report.cost(
            &work(way),
            (ours, by_hand),
            "`nextval` and `UNNEST` by hand",
            target,
        );
    }

    let [add, by_hand] =
        Shop::connect(server.url(), &sql).race([Way::Add, Way::ByHand], 100_000, 5);
    let work = "SeaORM, 100,000 orders into PostgreSQL on loopback, `add`";
    report.cost(
        work,
        (add, by_hand),
        "`nextval` and `UNNEST` by hand",
        AtMost(1.25),
    );

    let mut child = Command::new(std::env::current_exe().unwrap());
    let peak = child
        .args(["--stream", &server.url()])
        .output()
        .unwrap()
        .stdout;
    let peak = String::from_utf8(peak).unwrap().parse::<f64>().unwrap() / 1024.0;
    report.row(
        "SeaORM, 1,000,000 orders in one batch",
        "",
        peak,
        " MiB at the peak",
        AtMost(100.0),
    );
}
