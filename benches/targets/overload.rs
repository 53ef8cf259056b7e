//! Sequences at cache 1 with too many callers, and beside locked rows, against their own best rate.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use id_core::{HiSource, Sequence, SequenceConfig};
use integration_tests::{MySql, Postgres, Proxy, SqlServer, connect_any};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::harness::{Bench, median, multi_thread, postgres_client};
use crate::report::Target::AtLeast;

const ROUND_TRIP: Duration = Duration::from_millis(200);
const TIMEOUT_MS: usize = 1000;
/// A generator's default timeout. Callers begin to leave only after it.
const PATIENCE: Duration = Duration::from_secs(5);
const BATCH: usize = 512;
const BUSY_ROWS: usize = 1000;

pub fn run(bench: &mut Bench) {
    let postgres = SqlServer::TokioPostgres(Postgres::start(""));
    let mariadb = SqlServer::MySql(MySql::start(""));
    for (name, server, round_trips) in [("PostgreSQL", postgres, 1), ("MariaDB", mariadb, 2)] {
        let mut row = |work: String, (rate, best): (f64, f64), baseline: &str, least: f64| {
            let measured = format!("{rate:.0} : {best:.0} values a second");
            (bench.report).row(&work, &measured, rate / best, baseline, AtLeast(least));
        };
        row(
            format!("Sequences on {name} 200 ms away, with 8 times the callers that fit"),
            multi_thread(2).block_on(overloaded(&server, round_trips)),
            "× the best rate",
            0.8,
        );
        row(
            format!("800 Sequences on {name}, beside 200 whose rows are locked"),
            multi_thread(2).block_on(beside_locked_rows(&server)),
            "× their rate beside a transaction that locks other rows",
            0.6,
        );
    }
}

/// The rate with too many callers, and with just enough to fill every batch.
async fn overloaded(server: &SqlServer, round_trips: usize) -> (f64, f64) {
    let proxy = Proxy::start(server.port(), Duration::ZERO);
    let direct = format!(":{}/", server.port());
    let url = server
        .url()
        .replace(&direct, &format!(":{}/", proxy.port()));
    let url = format!("{url}?table=overloaded&timeout_ms={TIMEOUT_MS}");
    let fit = BATCH * TIMEOUT_MS / (round_trips * ROUND_TRIP.as_millis() as usize);
    let sequences = open(connect_any(&url).await.unwrap(), "no", 8 * fit).await;
    proxy.set_delay(ROUND_TRIP);
    let best = rate(&sequences[..2 * BATCH], ROUND_TRIP * 5, PATIENCE).await;
    (rate(&sequences, PATIENCE, 2 * PATIENCE).await, best)
}

/// The rate of four fifths of the busy Sequences while the other rows are locked, and while as many
/// are locked that nobody wants. Any open transaction slows PostgreSQL's updates, whoever sends
/// them, because it keeps their old row versions.
async fn beside_locked_rows(server: &SqlServer) -> (f64, f64) {
    let store = connect_any(&server.url()).await.unwrap();
    let free = open(Arc::clone(&store), "free", BUSY_ROWS * 4 / 5).await;
    open(Arc::clone(&store), "unwanted", BUSY_ROWS / 5).await;
    let locked = open(store, "locked", BUSY_ROWS / 5).await;
    let second = Duration::from_secs(1);
    let mut rates = Vec::new();
    let mut best_rates = Vec::new();
    for _ in 0..3 {
        let transaction = lock_rows(server, "unwanted").await;
        best_rates.push(rate(&free, second / 2, 4 * second).await);
        drop(transaction);
        // The old row versions go meanwhile.
        rate(&free, second / 2, second / 2).await;
        let transaction = lock_rows(server, "locked").await;
        let callers = start_callers(&locked, &Arc::default());
        rates.push(rate(&free, second / 2, 4 * second).await);
        drop((callers, transaction));
        rate(&free, second / 2, second / 2).await;
    }
    (median(rates), median(best_rates))
}

/// A connection whose open transaction holds the locks.
async fn lock_rows(server: &SqlServer, prefix: &str) -> Box<dyn Send> {
    let update = |key| format!("UPDATE id_records SET mark = mark WHERE name = '{prefix}/{key}';");
    let updates = String::from_iter((0..BUSY_ROWS / 5).map(update));
    let statements = format!("BEGIN; {updates}");
    if matches!(server, SqlServer::MySql(_)) {
        let mut connection = MySqlConnection::connect(&server.url()).await.unwrap();
        let statements = sqlx::raw_sql(AssertSqlSafe(statements));
        statements.execute(&mut connection).await.unwrap();
        Box::new(connection)
    } else {
        let client = postgres_client(&server.url()).await;
        client.batch_execute(&statements).await.unwrap();
        Box::new(client)
    }
}

async fn open(store: Arc<dyn HiSource>, prefix: &str, count: usize) -> Vec<Sequence> {
    let open = |key| {
        let config = SequenceConfig::new(format!("{prefix}/{key}")).create_if_missing(true);
        Sequence::open(Arc::clone(&store), config)
    };
    let opened = stream::iter(0..count).map(open).buffered(BATCH);
    opened.map(Result::unwrap).collect().await
}

/// One caller for each Sequence, until they are dropped.
fn start_callers(sequences: &[Sequence], values: &Arc<AtomicU64>) -> JoinSet<()> {
    let keep_drawing = |sequence: Sequence| {
        let values = Arc::clone(values);
        async move {
            loop {
                if sequence.next_value().await.is_ok() {
                    values.fetch_add(1, Relaxed);
                }
            }
        }
    };
    sequences.iter().cloned().map(keep_drawing).collect()
}

/// Values a second.
async fn rate(sequences: &[Sequence], warm_up: Duration, duration: Duration) -> f64 {
    let values = Arc::default();
    let _callers = start_callers(sequences, &values);
    sleep(warm_up).await;
    values.store(0, Relaxed);
    let began = Instant::now();
    sleep(duration).await;
    values.load(Relaxed) as f64 / began.elapsed().as_secs_f64()
}
