//! The blocking `ExternalIds`.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use id_core::ErrorKind::{Mismatch, NotFound};
use id_core::Scheme::Plain;
use id_store_postgres::PostgresStore;
use id_sync::{ExternalConfig, ExternalIds, Result};
use integration_tests::Postgres;

use crate::support::{duplicates, fails};

fn connect(
    postgres: &Postgres,
    table: &'static str,
    config: ExternalConfig,
) -> Result<ExternalIds> {
    let url = postgres.url();
    let source = async move { Ok(PostgresStore::connect(&url).await?.column(table, "id")) };
    ExternalIds::connect(source, config)
}

#[test]
fn threads_draw_beside_plain_inserts_and_mistakes_are_named() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id serial); CREATE TABLE imported (id serial); INSERT INTO imported SELECT generate_series(1, 3000000, 1000)");
    fails(
        connect(&postgres, "missing", Plain.into()),
        NotFound,
        &["missing"],
    );
    fails(
        connect(&postgres, "imported", Plain.into()),
        Mismatch,
        &["idctl keys"],
    );
    let orders = connect(&postgres, "orders", Plain.into()).unwrap();
    orders.ready().unwrap();
    let mut ids = vec![orders.try_next_id().unwrap()];
    thread::scope(|threads| {
        let draw = || {
            [
                orders.next_ids(500).unwrap(),
                vec![orders.next_id().unwrap()],
            ]
            .concat()
        };
        let drawers = [(); 4].map(|()| threads.spawn(draw));
        postgres.sql("INSERT INTO orders SELECT FROM generate_series(1, 100)");
        ids.extend(
            drawers
                .into_iter()
                .flat_map(|drawer| drawer.join().unwrap()),
        );
    });
    assert_eq!((orders.name(), orders.stats().issued), ("orders.id", 2005));
    ids.extend(
        postgres
            .sql("SELECT id FROM orders")
            .lines()
            .map(|id| id.parse::<i64>().unwrap()),
    );
    assert_eq!((ids.len(), duplicates(&ids)), (2105, 0));
}

/// Two calls wait at once, so that one is served in parts, the last of them from what is held.
#[test]
fn next_ids_returns_inside_a_task_whatever_the_refills() {
    let postgres = Postgres::start("");
    postgres.sql("CREATE TABLE orders (id bigserial)");
    let orders = connect(&postgres, "orders", Plain.into()).unwrap();
    let (report, reports) = mpsc::channel();
    for _ in 0..4 {
        let (orders, report) = (orders.clone(), report.clone());
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .build()
                .unwrap();
            let task = runtime.spawn(async move {
                (1..300)
                    .map(|count| orders.next_ids(count * 7).unwrap().len())
                    .sum::<usize>()
            });
            report.send(runtime.block_on(task).unwrap()).unwrap();
        });
    }
    for _ in 0..4 {
        assert_eq!(reports.recv_timeout(Duration::from_secs(60)), Ok(313_950));
    }
}
