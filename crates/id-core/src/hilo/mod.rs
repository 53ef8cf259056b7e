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
use crate::counter::Counter;
use crate::counter::open::Creation;
use crate::draw::{IdRange, fast_or};
use crate::refill::{Engine, Supply};
use crate::retry::retry;
use crate::{HiSource, Result, Stats};

/// Hands out positive IDs from blocks that it reserves in a store. The usual choice for keys.
///
/// No two handles on one counter return the same ID, in any process. What one handle and its
/// clones return only increases. Gaps are normal.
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
    engine: Arc<Engine<HiLoRecord>>,
}

impl HiLo {
    /// Opens a counter. It reserves nothing until the first draw.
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
        let config = config.into();
        let creation = Creation::if_missing(config.base.create_if_missing);
        Self::start(Counter::new(store, &config.base)?, config, creation).await
    }

    /// Creates a counter and opens it.
    ///
    /// # Errors
    /// `AlreadyExists`, `InvalidInput`, or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, the counter may have been created.
    pub async fn create(
        store: impl HiSource + 'static,
        config: impl Into<HiLoConfig>,
    ) -> Result<Self> {
        let config = config.into();
        Self::start(Counter::new(store, &config.base)?, config, Creation::Always).await
    }

    async fn start(counter: Counter, config: HiLoConfig, creation: Creation) -> Result<Self> {
        let start = async {
            config.refill.check()?;
            config.formula(false).check()?;
            let (supply, snapshot) = HiLoRecord::open(counter, &config, creation).await?;
            let formula = supply.formula(&snapshot)?;
            let room = formula.room(snapshot.mark);
            let sizing = config.refill.sizing(formula.increment_size, room.span);
            let engine = Engine::new(supply, snapshot, sizing, room);
            Ok::<_, crate::Error>(Self { engine })
        };
        start.await.map_err(|error| error.about(&config.base.name))
    }

    /// Draws one ID. While IDs are held, this is one atomic add.
    ///
    /// # Errors
    /// Only when nothing is held: `Exhausted`, `InDoubt`, `NotFound` if the counter was dropped,
    /// `RateLimited`, or the store's error, after the timeout if it is `Unavailable`. The handle
    /// stays usable.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap, and holds up no other caller.
    #[inline]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(self, Self::__draw, |it| it.engine.next())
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
    pub async fn next_range(&self, count: usize) -> Result<IdRange> {
        if count == 0 {
            return Ok(IdRange::default());
        }
        let block = self.engine.take(count as u64, count as u64).await?;
        Ok(IdRange::new(block.from, count))
    }

    /// A view for one thread or task that draws without an atomic.
    pub fn local(&self) -> LocalHiLo {
        LocalHiLo::new(self.clone())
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
    pub async fn advance_past(&self, id: i64) -> Result<()> {
        let supply = &self.engine.supply;
        let advanced = retry(supply.counter().timeout(), || supply.advance_past(id)).await;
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

    /// The fast path of `next_id`, for id-sync. Not part of the stable API.
    #[doc(hidden)]
    #[inline]
    pub fn __draw(&self) -> Option<i64> {
        self.engine.window.draw::<false>()
    }
}

impl fmt::Debug for HiLo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HiLo").field(&self.name()).finish()
    }
}
