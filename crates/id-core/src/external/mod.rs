//! Drawing IDs from a counter that another application owns, while that application goes on.
//!
//! Users need only [`ExternalIds`]. The rest is for implementing [`ExternalSource`].

mod blocks;
mod config;
mod key_check;
mod known;
mod mending;
mod reach;
mod request_size;

use std::sync::Arc;

use self::blocks::ExternalBlocks;
pub use self::config::ExternalConfig;
use crate::config::BaseConfig;
use crate::generator::generator;
use crate::refill::{Engine, Sizing};
use crate::retry::retry;
pub use crate::store::external_source::{CounterState, ExternalSource, Inspection, Take, Taken};
use crate::{Error, HiSource, Refill, Result, Scheme};

/// Hands out IDs from a table's own sequence, or from Hibernate's or EF Core's counter, beside the
/// writers that already use it.
///
/// IDs are positive, are not consecutive, and are in no promised order.
///
/// By default it goes on wherever the counter's other writers do: after a failover, a restore or a
/// `setval`. With [`column`](Self::column), or with `Scheme::Plain` and the default refill, the IDs of
/// a sequence expire 500 ms after they were asked for. So only those that are given in the 500 ms after
/// a `setval` can collide, and a quiet handle holds none.
///
/// On a trusted or guarded store nothing expires. There, a handle stops if it finds the counter
/// below its grants, and until then hands out IDs that others are given too.
///
/// A draw can fail with `Exhausted`, with `Mismatch` once the counter's increment no longer fits the
/// scheme, and with `InDoubt` once the handle has stopped. After the last two, open it again.
///
/// ```
/// use id_core::{ExternalIds, MemoryStore};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let orders = ExternalIds::column(MemoryStore::new(), "orders", "id").await?;
/// assert_eq!(orders.next_ids(3).await?, [1, 2, 3]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct ExternalIds {
    engine: Arc<Engine<ExternalBlocks>>,
}

generator!(ExternalIds.engine);

impl ExternalIds {
    /// Opens the sequence behind a `serial` or identity column on PostgreSQL. In a
    /// [`MemoryStore`](crate::MemoryStore), each column has one that starts at 1.
    ///
    /// On a colocated store it draws past keys that lie up to a million values ahead, and keys further
    /// off cause a warning.
    ///
    /// # Errors
    /// `InvalidInput` on any other store, and otherwise as for [`open`](Self::open).
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn column(store: impl HiSource, table: &str, column: &str) -> Result<Self> {
        Self::open(store.column_source(table, column)?, Scheme::Plain).await
    }

    /// Checks that the counter can be shared under this scheme, and opens it. The SQL stores make the
    /// sources: `store.sequence(..)`, `store.table(..)` and `store.column(..)`.
    ///
    /// Unless it draws past keys as [`column`](Self::column) does, it takes nothing from the counter.
    /// The exceptions are a refill with [`at_least`](crate::Refill::at_least), and a sequence that
    /// shows no last value while there are keys to check.
    ///
    /// # Errors
    /// `NotFound` for a missing table, column, sequence or row. `Mismatch` if the increment or the
    /// largest key contradicts the scheme, or keys run on too far to draw past. `Refused` for a
    /// missing privilege, or a counter that cycles or does not survive a crash. `InvalidInput`, or
    /// the database's error.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn open(
        source: impl ExternalSource + 'static,
        config: impl Into<ExternalConfig>,
    ) -> Result<Self> {
        let config = config.into();
        let name = source.name().to_owned();
        let open = async {
            config.check()?;
            let source: Arc<dyn ExternalSource> = Arc::new(source);
            let attempt = || ExternalBlocks::open(Arc::clone(&source), &config);
            let (blocks, opening) = retry(config.base.timeout, attempt).await?;
            let span = opening.room.span;
            let sizing =
                if config.refill == Refill::default() && blocks.is_plain_colocated_sequence() {
                    Sizing::expiring(span)
                } else {
                    config.refill.sizing(blocks.ids_per_value(), span)?
                };
            let base = BaseConfig {
                name: name.clone(),
                ..config.base
            };
            let engine = Engine::start(blocks, base, sizing, opening).await?;
            Ok::<_, Error>(Self { engine })
        };
        open.await.map_err(|error| error.about(&name))
    }
}
