//! The application has taken every connection that there is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use id_core::ErrorKind::Unavailable;
use id_core::{Sequence, SequenceConfig};
use integration_tests::{PgBouncer, SQLX, wait_until};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::callers::{Callers, Keys, Outcome};
use super::{column, hilo, shop};
use crate::support::{connect, fails, postgres_client};

const CALLERS: usize = 10;
const LENGTH: Duration = Duration::from_secs(20);
/// Enough that the pool limits the rate, and the machine's load does not.
const WORK_MS: u64 = 10;

/// Ten callers draw inside their transactions, from a pool of five that their stores share. The
/// control has a pool of its own, and runs at the same time.
async fn keeps_a_quarter_of_nextvals_pace(
    processes: usize,
    table: &'static str,
    open: impl AsyncFn(&str) -> Keys,
) {
    let postgres = shop();
    let bouncer = PgBouncer::in_front_of(postgres.port(), "default_pool_size = 5");
    let mut keys = Vec::new();
    for driver in ["", SQLX].into_iter().cycle().take(processes) {
        keys.push(open(&format!("{driver}{}", bouncer.url())).await);
    }
    let (mut ours, mut control) = (Callers::default(), Callers::default());
    // All begin before any draws, which is the worst start.
    let closed = Arc::clone(&ours.gate).write_owned().await;
    for caller in 0..CALLERS {
        ours.add(
            &bouncer.url(),
            table,
            keys[caller * processes / CALLERS].clone(),
            WORK_MS,
        );
        control.add(&bouncer.second_pool_url(), "orders", Keys::Nextval, WORK_MS);
    }
    let blocker = block_the_pool(&bouncer).await;
    drop(closed);
    sleep(Duration::from_millis(500)).await;
    drop(blocker);
    let began = Instant::now();
    sleep(LENGTH).await;

    let (rows, with_nextval) = (ours.rows(), control.rows());
    let attempts = ours.attempts.lock().unwrap();
    let failures = Vec::from_iter(
        attempts
            .iter()
            .filter(|it| !matches!(it.outcome, Outcome::Inserted(_))),
    );
    let last = failures
        .last()
        .map(|it| it.asked_at.saturating_duration_since(began));
    println!(
        "{rows} rows against {with_nextval}; {} failed, the last at {last:?}",
        failures.len()
    );
    assert!(4 * rows >= with_nextval);
    for failure in failures {
        let names_cause = matches!(&failure.outcome, Outcome::Failed(error) if error.contains("a pool of its own"));
        assert!(names_cause, "{failure:?}");
    }
    drop(attempts);
    drop((ours, control));
    let open_transactions = "SELECT count(*) FROM pg_stat_activity WHERE state LIKE 'idle in%'";
    block_in_place(|| {
        wait_until("the stores let go", || {
            postgres.sql(open_transactions) == "0"
        })
    });
}

async fn block_the_pool(bouncer: &PgBouncer) -> Vec<tokio_postgres::Client> {
    let mut clients = Vec::new();
    for _ in 0..5 {
        clients.push(postgres_client(&bouncer.url()).await.unwrap());
        clients
            .last()
            .unwrap()
            .batch_execute("BEGIN")
            .await
            .unwrap();
    }
    clients
}

async fn column_keys(url: &str) -> Keys {
    Keys::of(column(url).await.unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_pool_only_slows_a_column() {
    keeps_a_quarter_of_nextvals_pace(1, "orders", column_keys).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_pool_only_slows_a_column_in_five_processes() {
    keeps_a_quarter_of_nextvals_pace(5, "orders", column_keys).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_pool_only_slows_a_hilo_in_five_processes() {
    keeps_a_quarter_of_nextvals_pace(5, "blocks", async |url| Keys::of(hilo(url).await)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_pool_only_slows_a_sequence_that_asks_for_each_value() {
    let open = async |url: &str| {
        let config = SequenceConfig::new("numbers").create_if_missing(true);
        Keys::of(Sequence::open(connect(url).await, config).await.unwrap())
    };
    keeps_a_quarter_of_nextvals_pace(1, "blocks", open).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_pool_is_found_behind_a_standby_that_the_url_lists_first_and_costs_no_value() {
    let postgres = shop();
    let standby = postgres.standby();
    let bouncer = PgBouncer::in_front_of(postgres.port(), "default_pool_size = 5");
    let hosts = format!("@127.0.0.1:{},", standby.port());
    let store = connect(&bouncer.url().replace('@', &hosts)).await;
    let config = SequenceConfig::new("numbers").cache(100);
    let numbers = Sequence::create(store, config).await.unwrap();
    assert_eq!(numbers.next_value().await.unwrap(), 1);
    sleep(Duration::from_millis(500)).await;
    let callers = block_the_pool(&bouncer).await;
    fails(
        numbers.next_value().await,
        Unavailable,
        &["no server connection to spare"],
    );
    drop(callers);
    sleep(Duration::from_millis(500)).await;
    assert_eq!(numbers.next_value().await.unwrap(), 2);
    assert_eq!(numbers.stats().held, 98);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connection_limit_that_the_applications_pool_has_taken_is_named() {
    let mut postgres = shop();
    postgres.sql(
        "CREATE USER app PASSWORD 'x' CONNECTION LIMIT 5; GRANT ALL ON SCHEMA public TO app; \
         GRANT ALL ON blocks TO app",
    );
    let url = postgres.url().replace("admin", "app:x");
    let blocks = hilo(&url).await;
    blocks.next_id().await.unwrap();
    postgres.restart();
    let mut pool = Vec::new();
    for _ in 0..5 {
        pool.push(postgres_client(&url).await.unwrap());
    }
    let words = [
        "too many connections",
        "CONNECTION LIMIT",
        "the application's pools",
    ];
    fails(blocks.next_ids(1000).await, Unavailable, &words);
    pool.pop();
    let id = blocks.next_id().await.unwrap();
    pool[0]
        .batch_execute(&format!("INSERT INTO blocks VALUES ({id})"))
        .await
        .unwrap();
}
