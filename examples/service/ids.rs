//! Everything about IDs.

use id_core::{ExternalIds, Keyed, Result, Scheme, Sequence, SequenceConfig, Typed};
use id_store_sqlx::SqlxStore;
use id_types::{Key, Prefix};

pub struct Order;

impl Prefix for Order {
    const PREFIX: &'static str = "ord";
}

pub struct Ids {
    /// Keys from the table's own sequence, so that plain INSERTs can go on.
    pub orders: Typed<Order, ExternalIds>,
    /// An order number for each year and tenant.
    pub numbers: Keyed<Sequence>,
    /// Keeps URLs from revealing how many orders there are.
    pub key: Key<Order>,
}

pub async fn open(pool: &sqlx::PgPool, secret: &str) -> Result<Ids> {
    let store = SqlxStore::postgres(pool).await?;
    let orders = ExternalIds::open(store.column("orders", "id"), Scheme::Plain);
    Ok(Ids {
        orders: orders.await?.typed(),
        numbers: Keyed::new(store, SequenceConfig::new("no").create_if_missing(true)),
        key: Key::new(secret.as_bytes())?,
    })
}

/// In Prometheus's text format.
pub fn metrics(ids: &Ids) -> String {
    let stats = ids.orders.stats();
    let (issued, errors, left) = (stats.issued, stats.errors, stats.headroom);
    format!("ids_issued_total {issued}\nids_errors_total {errors}\nids_left {left}\n")
}
