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
mod source;

use std::fmt;
use std::sync::Arc;

use self::blocks::ExternalBlocks;
pub use self::config::ExternalConfig;
pub use self::source::{CounterState, ExternalSource, Inspection, Take, Taken};
use crate::config::BaseConfig;
use crate::draw::{check_batch_size, fast_or};
use crate::refill::{Engine, Scale, Sizing};
use crate::retry::retry;
use crate::{Error, Refill, Result, Stats};

/// Hands out IDs from a table's own sequence, or from Hibernate's or EF Core's counter, beside the
/// writers that already use it.
///
/// The SQL stores make the sources: `store.column("orders", "id")`, `store.sequence(..)` and
/// `store.table(..)`. IDs are positive, are not consecutive, and are in no promised order.
///
/// By default it goes on wherever the counter's other writers do: after a failover, a restore or a
/// `setval`. With `Scheme::Plain` and the default refill, the IDs of a sequence expire 500 ms after
/// they were asked for. So only those that are given in the 500 ms after a `setval` can collide, and
/// a quiet handle holds none.
///
/// On a trusted or guarded store nothing expires. There, a handle stops if it finds the counter
/// below its grants, and until then hands out IDs that others are given too.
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
    /// A column's own sequence on a colocated store is drawn past keys that lie up to a million
    /// values ahead, and keys further off cause a warning. Otherwise it takes nothing from the
    /// counter, unless the refill has [`at_least`](crate::Refill::at_least), or a sequence shows no
    /// last value while there are keys to check.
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
            let (blocks, opening) = retry(config.timeout, attempt).await?;
            let span = opening.room.span;
            let sizing =
                if config.refill == Refill::default() && blocks.is_plain_colocated_sequence() {
                    Sizing::expiring(span)
                } else {
                    config.refill.sizing(blocks.ids_per_value(), span)?
                };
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
    /// `Mismatch` once the counter's increment no longer fits the scheme, and on a trusted or guarded
    /// store, `InDoubt` once it was seen to go back. After either, open it again. `Exhausted`, or the
    /// database's error, after the timeout if it is `Unavailable`.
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
    /// It starts a refill in the background when one is due, unless the refill is fixed at a single
    /// ID. On a colocated store it gives `None` after an idle time, until the database has answered.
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
