//! Hi/lo: reserve a block of IDs in the store, then hand them out from memory.

mod config;
mod local;
mod pacing;
mod record;

use std::sync::Arc;

pub use self::config::{HiLoConfig, Recovery};
pub use self::local::LocalHiLo;
use self::record::HiLoRecord;
use crate::counter::open::{self, Cached, Open};
use crate::counter::{Counter, CountingRecord, RecordBlocks, Snapshot};
use crate::draw::IdRange;
use crate::generator::generator;
use crate::refill::Engine;
use crate::retry::retry;
use crate::{HiSource, Result};

/// Hands out positive IDs from blocks that it reserves in a store. The usual choice for keys.
///
/// No two handles on one counter return the same ID, in any process. What one handle and its
/// clones return only increases. Gaps are normal. A [colocated](crate::Durability::Colocated) store
/// promises less across a failover.
///
/// A draw can fail with `Exhausted`, `InDoubt`, `RateLimited`, or `NotFound` if the counter was
/// dropped. The handle stays usable.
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

generator!(HiLo.engine);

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
            return Ok(IdRange::new(None, 0, 0));
        }
        let block = self.engine.take(count as u64, count as u64).await?;
        Ok(IdRange::new(None, block.from, count))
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
}

impl Open for HiLo {
    type Config = HiLoConfig;

    async fn start(counter: Counter, config: HiLoConfig, found: Snapshot) -> Result<Self> {
        let (record, snapshot) = HiLoRecord::open(counter, &config, found).await?;
        let increment_size = record.formula(&snapshot)?.increment_size;
        let (source, opening) = RecordBlocks::open(record, snapshot)?;
        let sizing = config.refill.sizing(increment_size, opening.room.span)?;
        let engine = Engine::start(source, config.base, sizing, opening).await?;
        Ok(Self { engine })
    }
}

impl Cached for HiLo {
    fn is_held_elsewhere(&self) -> bool {
        Arc::strong_count(&self.engine) > 1
    }

    #[inline]
    fn has_lost_its_counter(&self) -> bool {
        self.engine.source.record.counter().has_vanished()
    }
}
