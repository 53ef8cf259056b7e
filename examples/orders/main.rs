//! Writes 1,000 orders and their 5,000 lines in one transaction, with keys drawn beforehand.
//!
//! The rows go to `orders.db`. The keys come from `$ID_STORE`, or else from `ids.db`. Redis and
//! PostgreSQL each need their feature:
//!
//! ```sh
//! ID_STORE=postgres://app@localhost/shop cargo run --release -p orders --features postgres
//! ```

use std::time::Instant;

use anyhow::{Result, ensure};
use id_core::{HiLo, HiLoConfig};
use rusqlite::{Connection, TransactionBehavior};

const ORDERS: usize = 1000;
const LINES_PER_ORDER: usize = 5;

const SCHEMA: &str = "
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS lines (
        id       INTEGER PRIMARY KEY,
        order_id INTEGER NOT NULL REFERENCES orders,
        quantity INTEGER NOT NULL
    );";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let url = std::env::var("ID_STORE").unwrap_or("sqlite:ids.db?mode=rwc".into());
    let store = id_store_any::connect(&url).await?;
    let mut database = Connection::open("orders.db")?;
    database.execute_batch(SCHEMA)?;

    let open = async |table: &str| -> Result<HiLo> {
        let hilo = HiLo::open(
            store.clone(),
            HiLoConfig::new(table).create_if_missing(true),
        )
        .await?;
        // The table may have rows whose keys came from elsewhere.
        let largest = format!("SELECT coalesce(max(id), 0) FROM {table}");
        hilo.advance_past(database.query_row(&largest, [], |row| row.get(0))?)
            .await?;
        Ok(hilo)
    };
    let orders = open("orders").await?;
    let lines = open("lines").await?;

    let began = Instant::now();
    let order_ids = orders.next_range(ORDERS).await?;
    let mut line_ids = lines
        .next_range(ORDERS * LINES_PER_ORDER)
        .await?
        .into_iter();
    let reservations = orders.stats().refills + lines.stats().refills;

    // No key has to be read back, so a line can name its order before either is written.
    let batch = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for order_id in order_ids {
        batch
            .prepare_cached("INSERT INTO orders VALUES (?1, ?2)")?
            .execute((order_id, format!("customer {}", order_id % 97)))?;
        for (quantity, line_id) in (1..).zip(line_ids.by_ref().take(LINES_PER_ORDER)) {
            batch
                .prepare_cached("INSERT INTO lines VALUES (?1, ?2, ?3)")?
                .execute((line_id, order_id, quantity))?;
        }
    }
    batch.commit()?;

    let (found_orders, found_lines, all_orders): (u32, u32, u32) = database.query_row(
        "SELECT count(DISTINCT orders.id), count(*), (SELECT count(*) FROM orders)
         FROM orders JOIN lines ON lines.order_id = orders.id WHERE orders.id BETWEEN ?1 AND ?2",
        (order_ids.first(), order_ids.last()),
        |row| row.try_into(),
    )?;
    ensure!(
        found_lines as usize == ORDERS * LINES_PER_ORDER,
        "lines are missing"
    );
    println!(
        "wrote and read back {found_orders} orders and {found_lines} lines \
         with {reservations} reservations in {} ms; orders.db now has {all_orders} orders",
        began.elapsed().as_millis()
    );
    Ok(())
}
