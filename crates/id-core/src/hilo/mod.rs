//! Hi/lo: reserve a block of IDs in the store, then hand them out from memory.

mod config;
mod local;
mod pacing;
mod record;

use std::fmt;
use std::sync::Arc;

pub use self::config::{HiLoConfig, Recovery};
pub use self::local::LocalHiLo;
use self::record::HiLoRecord;
use crate::counter::open::{self, Creation, Open};
use crate::counter::{Counter, CountingRecord, RecordBlocks};
use crate::draw::{IdRange, check_batch_size, fast_or};
use crate::refill::Engine;
use crate::retry::retry;
use crate::{HiSource, Result, Stats};

/// Hands out positive IDs from blocks that it reserves in a store. The usual choice for keys.
///
/// No two handles on one counter return the same ID, in any process. What one handle and its
/// clones return only increases. Gaps are normal. A [colocated](crate::Durability::Colocated) store
/// promises less across a failover.
///
/// ```
/// use id_core::{HiLo, HiLoConfig, MemoryStore};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = HiLoConfig::new("orders").create_if_missing(true);
/// let orders = HiLo::open(MemoryStore::new(), config).await?;
/// assert_eq!(orders.next_id().await?, 1);
/// assert_eq!(orders.next_range(1000).await?.last(), Some(1001));
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct HiLo {
    engine: Arc<Engine<RecordBlocks<HiLoRecord>>>,
}

impl HiLo {
    /// Opens a counter. It reserves nothing until the first draw, unless the refill has
    /// [`at_least`](crate::Refill::at_least).
    ///
    /// # Errors
    /// `NotFound` without [`create_if_missing`](HiLoConfig::create_if_missing), `Mismatch`,
    /// `InvalidInput`, `InDoubt`, or the store's error.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn open(
        store: impl HiSource + 'static,
        config: impl Into<HiLoConfig>,
    ) -> Result<Self> {
        open::open(store, config.into()).await
    }

    /// Creates a counter and opens it.
    ///
    /// # Errors
    /// `AlreadyExists`, `InvalidInput`, or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, the counter may have been created.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// use id_core::{ErrorKind, HiLo};
    /// HiLo::create(store.clone(), "orders").await?;
    /// assert_eq!(HiLo::create(store, "orders").await.unwrap_err().kind(), ErrorKind::AlreadyExists);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn create(
        store: impl HiSource + 'static,
        config: impl Into<HiLoConfig>,
    ) -> Result<Self> {
        open::create(store, config.into()).await
    }

    /// Draws one ID. While IDs are held, this is one atomic add.
    ///
    /// # Errors
    /// When nothing is held, or a colocated store cannot confirm it: `Exhausted`, `InDoubt`,
    /// `NotFound` if the counter was dropped, `RateLimited`, or the store's error, after the timeout
    /// if it is `Unavailable`. The handle stays usable.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap, and holds up no other caller.
    #[inline]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(
            &self.engine,
            |engine| engine.first_look::<false>(),
            Engine::next,
        )
    }

    /// Draws one ID if any is held, and never waits. It needs no runtime.
    ///
    /// It starts a refill in the background when one is due, so a later call can succeed. With
    /// `Refill::fixed(1)` at increment size 1 it starts none, and always gives `None`. A
    /// [colocated](crate::Durability::Colocated) handle that has been idle also gives `None`, until
    /// the store has answered.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let orders = id_core::HiLo::create(store.clone(), "orders").await?;
    /// orders.ready().await?;
    /// assert_eq!(orders.try_next_id(), Some(1));
    /// # Ok(())
    /// # }
    /// ```
    #[inline]
    pub fn try_next_id(&self) -> Option<i64> {
        self.engine.try_draw::<false>()
    }

    /// Draws `count` consecutive IDs, all or nothing, at a cost that does not depend on `count`.
    ///
    /// A remainder of the held block that the range does not fit in may be skipped.
    ///
    /// # Errors
    /// As for [`next_id`](Self::next_id). `Exhausted` and `RateLimited` come at once, and leave
    /// what there is for smaller draws.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let orders = id_core::HiLo::create(store.clone(), "orders").await?;
    /// let ids = orders.next_range(1_000_000).await?;
    /// assert_eq!((ids.first(), ids.last()), (Some(1), Some(1_000_000)));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn next_range(&self, count: usize) -> Result<IdRange> {
        if count == 0 {
            return Ok(IdRange::default());
        }
        let block = self.engine.take(count as u64, count as u64).await?;
        Ok(IdRange::new(block.from, count))
    }

    /// Draws `count` IDs into a `Vec`, as [`next_range`](Self::next_range) does.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for `next_range`.
    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        check_batch_size(count).map_err(|error| error.about(self.name()))?;
        Ok(self.next_range(count).await?.iter().collect())
    }

    /// Resolves once a draw can be served, without using up an ID. It is for a readiness check.
    ///
    /// If nothing is held, it reserves a block. With a fixed refill, it only asks
    /// the store whether it could.
    ///
    /// # Errors
    /// The error that a draw would get.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn ready(&self) -> Result<()> {
        self.engine.ready().await
    }

    /// A view for one thread or task that draws without an atomic.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let orders = id_core::HiLo::create(store.clone(), "orders").await?;
    /// let mut local = orders.local();
    /// assert_eq!([local.next_id().await?, local.next_id().await?], [1, 2]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn local(&self) -> LocalHiLo {
        LocalHiLo::new(Arc::clone(&self.engine))
    }

    /// Makes every later ID of this handle, and every later block of any, higher than `id`.
    ///
    /// It only ever raises, so it is safe at every start-up. Other handles and locals first use up
    /// what they hold. It never ends a doubt.
    ///
    /// # Errors
    /// `InvalidInput` if `id` is above the max or a paced counter's ceiling, `InDoubt`, `NotFound`,
    /// or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails, it may have taken effect in the store alone. Call it again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let orders = id_core::HiLo::create(store.clone(), "orders").await?;
    /// orders.advance_past(500).await?;
    /// orders.advance_past(7).await?;
    /// assert_eq!(orders.next_id().await?, 501);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn advance_past(&self, id: i64) -> Result<()> {
        let record = &self.engine.source.record;
        let advanced = retry(record.counter().timeout(), || record.advance_past(id)).await;
        advanced.map_err(|error| error.about(self.name()))?;
        self.engine.discard_stale();
        Ok(())
    }

    /// The counter's name.
    pub fn name(&self) -> &str {
        self.engine.name()
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// Whether another clone, a local view or a refill task uses this handle's blocks.
    pub(crate) fn has_clones(&self) -> bool {
        Arc::strong_count(&self.engine) > 1
    }

    /// Whether the last look for the record ended in `NotFound`.
    pub(crate) fn has_vanished(&self) -> bool {
        self.engine.source.record.counter().has_vanished()
    }
}

impl Open for HiLo {
    type Config = HiLoConfig;

    async fn start(counter: Counter, config: HiLoConfig, creation: Creation) -> Result<Self> {
        config.refill.check()?;
        let formula = config.formula(false);
        formula.check()?;
        // So that a refill which cannot work creates no counter.
        config.refill.sizing(formula.increment_size, 0)?;
        let (record, snapshot) = HiLoRecord::open(counter, &config, creation).await?;
        let increment_size = record.formula(&snapshot)?.increment_size;
        let (source, opening) = RecordBlocks::open(record, snapshot)?;
        let sizing = config.refill.sizing(increment_size, opening.room.span)?;
        let engine = Engine::start(source, config.base, sizing, opening).await?;
        Ok(Self { engine })
    }
}

impl fmt::Debug for HiLo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HiLo").field(&self.name()).finish()
    }
}
