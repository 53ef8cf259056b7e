//! Drawing IDs from a counter that another application owns, while that application goes on.
//!
//! Users need only [`ExternalIds`]. The rest is for implementing [`ExternalSource`].

mod blocks;
mod config;
mod known;
mod request_size;
mod source;

use std::fmt;
use std::sync::Arc;

use self::blocks::ExternalBlocks;
pub use self::config::ExternalConfig;
pub use self::source::{CounterState, ExternalSource, Inspection, Take, Taken};
use crate::config::BaseConfig;
use crate::draw::{check_batch_size, fast_or};
use crate::refill::{Engine, Scale};
use crate::{Error, Result, Stats};

/// Hands out IDs from a table's own sequence, or from Hibernate's or EF Core's counter, beside the
/// writers that already use it.
///
/// The SQL stores make the sources: `store.column("orders", "id")`, `store.sequence(..)` and
/// `store.table(..)`. IDs are positive, are not consecutive, and are in no promised order.
///
/// **The promise is only as strong as that database and those writers.** In particular,
/// `setval(sequence, max(id))` moves the counter below the blocks that handles hold. A handle
/// stops if the counter is still below its grants at its next reservation. Until then, or if other
/// writers have passed them by then, it hands out IDs that others are given too.
///
/// If the database can fail over to a standby that lags, make the store
/// [colocated](crate::Durability::Colocated). Being guarded does nothing for these IDs.
///
/// ```
/// use id_core::{ExternalIds, ExternalSource, Scheme};
///
/// async fn insert_orders(source: impl ExternalSource + 'static) -> id_core::Result<()> {
///     let orders = ExternalIds::open(source, Scheme::Plain).await?;
///     let ids = orders.next_ids(1000).await?;
///     assert_eq!(ids.len(), 1000);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct ExternalIds {
    engine: Arc<Engine<ExternalBlocks>>,
}

impl ExternalIds {
    /// Checks that the counter can be shared under this scheme, and opens it.
    ///
    /// It takes nothing from the counter, unless the refill has
    /// [`at_least`](crate::Refill::at_least), or a sequence shows no last value while there are
    /// keys to check. It then draws one value to see where the sequence stands.
    ///
    /// # Errors
    /// `NotFound` for a missing table, column, sequence or row. `Mismatch` if the increment or the
    /// largest key contradicts the scheme. `Refused` for a missing privilege, or a counter that
    /// cycles or does not survive a crash. `InvalidInput`, or the database's error.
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
            let (blocks, opening) = ExternalBlocks::open(Box::new(source), &config).await?;
            let sizing = (config.refill).sizing(blocks.ids_per_value(), opening.room.span)?;
            let base = BaseConfig {
                timeout: config.timeout,
                time: config.time,
                ..BaseConfig::new(&name)
            };
            let engine = Engine::start(blocks, base, sizing, opening).await?;
            Ok::<_, Error>(Self { engine })
        };
        open.await.map_err(|error| error.about(&name))
    }

    /// Draws one ID. While IDs are held, this is one atomic add.
    ///
    /// # Errors
    /// `InDoubt` once the counter was seen to go back, and `Mismatch` once its increment no longer
    /// fits the scheme. After either, open it again. `Exhausted`, or the database's error, after
    /// the timeout if it is `Unavailable`.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap, and holds up no other caller.
    #[inline]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(
            &self.engine,
            |engine| engine.first_look::<true>(),
            Engine::next,
        )
    }

    /// Draws one ID if any is held, and never waits. It needs no runtime.
    ///
    /// It starts a refill in the background when one is due, unless that is for a single ID.
    #[inline]
    pub fn try_next_id(&self) -> Option<i64> {
        self.engine.try_draw::<true>()
    }

    /// Draws `count` IDs, all or nothing.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for [`next_id`](Self::next_id).
    /// `Exhausted` leaves what there is for smaller draws.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        check_batch_size(count).map_err(|error| error.about(self.name()))?;
        let blocks = self.engine.take_scattered(count as u64).await?;
        let mut ids = Vec::with_capacity(count);
        for block in blocks {
            ids.extend((block.from..block.to).map(|before| block.scale.run(before + 1).first));
        }
        Ok(ids)
    }

    /// Resolves once a draw can be served, without using up an ID. It is for a readiness check.
    ///
    /// If nothing is held, it reserves a block. With a fixed refill, it only reads the counter.
    ///
    /// # Errors
    /// The error that a draw would get.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn ready(&self) -> Result<()> {
        self.engine.ready().await
    }

    /// The source's name.
    pub fn name(&self) -> &str {
        self.engine.name()
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }
}

impl fmt::Debug for ExternalIds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ExternalIds").field(&self.name()).finish()
    }
}
