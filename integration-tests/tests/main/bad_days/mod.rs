//! Days on which `nextval` gives no duplicate and does not stop. Nor may we, with no setting.
//!
//! Failovers are in `failover/`, and `fork` has a program of its own.

mod callers;
mod connections;
mod keys_ahead;
mod restores;
mod set_backs;

use id_core::{ExternalIds, HiLo, HiLoConfig, Result, Scheme};
use integration_tests::{Postgres, Sources};

use crate::support::connect;

const TABLES: &str = "CREATE TABLE orders (id bigserial PRIMARY KEY); \
                      CREATE TABLE blocks (id bigint PRIMARY KEY)";

fn shop() -> Postgres {
    let postgres = Postgres::start("");
    postgres.sql(TABLES);
    postgres
}

/// The keys of `orders`, through a store of their own, as another process has them.
async fn column(url: &str) -> Result<ExternalIds> {
    let source = Sources::connect(url).await.column("orders", "id");
    ExternalIds::open(source, Scheme::Plain).await
}

/// The keys of `blocks`, likewise.
async fn hilo(url: &str) -> HiLo {
    let config = HiLoConfig::new("blocks").create_if_missing(true);
    HiLo::open(connect(url).await, config).await.unwrap()
}

/// Inserts rows with these keys. It panics if one is taken.
fn insert(postgres: &Postgres, ids: &[i64]) {
    postgres.sql(&format!("INSERT INTO orders SELECT unnest(ARRAY{ids:?})"));
}
