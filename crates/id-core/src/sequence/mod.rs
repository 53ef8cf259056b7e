//! SQL-style sequences.

mod config;
mod record;

use std::fmt;
use std::sync::Arc;

pub use self::config::SequenceConfig;
use self::record::{SequenceRecord, spec};
use crate::counter::open::{self, Creation, Open, find};
use crate::counter::{Counter, CountingRecord, RecordBlocks, Snapshot};
use crate::draw::{SequenceRange, check_batch_size, fast_or};
use crate::model::{Alteration, Definition, Kind};
use crate::refill::{Engine, Sizing};
use crate::retry::retry;
use crate::{HiSource, Result, Stats};

/// A named number generator like SQL's `SEQUENCE`: any increment, bounds, cycle, restart and alter.
///
/// Only cycle, [`restart`](Self::restart) and [`alter`](Self::alter) can make a value repeat, and
/// on a [colocated](crate::Durability::Colocated) store, a failover that loses the value's row.
/// A sequence is **not gapless**, so it is not for invoice numbers.
///
/// ```
/// use id_core::{MemoryStore, Sequence, SequenceConfig};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = SequenceConfig::new("slots").min(1).max(3).cycle(true);
/// let slots = Sequence::create(MemoryStore::new(), config).await?;
/// assert_eq!(slots.next_value().await?, 1);
/// assert_eq!(Vec::from_iter(slots.next_range(4).await?), [2, 3, 1, 2]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Sequence {
    engine: Arc<Engine<RecordBlocks<SequenceRecord>>>,
}

impl Sequence {
    /// Opens a sequence. It reserves nothing until the first draw.
    ///
    /// # Errors
    /// `NotFound` without [`create_if_missing`](SequenceConfig::create_if_missing), `Mismatch`,
    /// `InvalidInput`, `InDoubt`, or the store's error.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat.
    pub async fn open(
        store: impl HiSource + 'static,
        config: impl Into<SequenceConfig>,
    ) -> Result<Self> {
        open::open(store, config.into()).await
    }

    /// Creates a sequence and opens it.
    ///
    /// # Errors
    /// `AlreadyExists`, `InvalidInput` naming the setting, or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, the sequence may have been created.
    pub async fn create(
        store: impl HiSource + 'static,
        config: impl Into<SequenceConfig>,
    ) -> Result<Self> {
        open::create(store, config.into()).await
    }

    /// Draws one value. Callers that wait at the same time share one reservation.
    ///
    /// # Errors
    /// When nothing is cached, or a colocated store cannot confirm it: `Exhausted`, `InDoubt`,
    /// `NotFound` if the sequence was dropped, or the store's error, after the timeout if it is
    /// `Unavailable`. The handle stays usable.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap, and holds up no other caller.
    #[inline]
    pub fn next_value(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(
            &self.engine,
            |engine| engine.first_look::<true>(),
            Engine::next,
        )
    }

    /// Draws one value if any is cached, and never waits. It needs no runtime.
    ///
    /// If none is cached, it has the cache filled in the background, so a later call can succeed.
    /// At cache 1 it always gives `None`, since a value that waited would be out of order. A
    /// [colocated](crate::Durability::Colocated) handle that has been idle also gives `None`, until
    /// the store has answered.
    #[inline]
    pub fn try_next_id(&self) -> Option<i64> {
        self.engine.try_draw::<true>()
    }

    /// Draws `count` successive values, all or nothing, with one reservation at most.
    ///
    /// # Errors
    /// As for [`next_value`](Self::next_value). A range that does not fit consumes nothing.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    pub async fn next_range(&self, count: usize) -> Result<SequenceRange> {
        if count == 0 {
            return Ok(SequenceRange::new(None, 0, 0));
        }
        let block = self.engine.take(count as u64, count as u64).await?;
        Ok(SequenceRange::new(
            Some(block.scale.series),
            block.from,
            count,
        ))
    }

    /// Draws `count` values into a `Vec`, as [`next_range`](Self::next_range) does.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for `next_range`.
    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        check_batch_size(count).map_err(|error| error.about(self.name()))?;
        Ok(self.next_range(count).await?.iter().collect())
    }

    /// Resolves once a draw can be served, without using up a value. It is for a readiness check.
    ///
    /// If nothing is held, it reserves a block. At cache 1, it only asks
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

    /// Makes the start the next value. Otherwise as [`restart_with`](Self::restart_with).
    ///
    /// # Errors
    /// `InDoubt`, `NotFound`, or the store's error.
    pub async fn restart(&self) -> Result<()> {
        self.changed(self.engine.source.record.restart(None).await)
    }

    /// Makes `value` the next value, so **values can repeat**. The start stays as it is.
    ///
    /// This handle drops its cache at once. Other handles use up theirs first.
    ///
    /// # Errors
    /// `InvalidInput` if `value` is out of bounds, `InDoubt`, `NotFound`, or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, it may have taken effect in the store.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let tickets = id_core::Sequence::create(store, "tickets").await?;
    /// tickets.restart_with(100).await?;
    /// assert_eq!(tickets.next_value().await?, 100);
    /// tickets.restart().await?;
    /// assert_eq!(tickets.next_value().await?, 1);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn restart_with(&self, value: i64) -> Result<()> {
        self.changed(self.engine.source.record.restart(Some(value)).await)
    }

    /// Changes the increment, bounds, cycle, type or start, going on from the last value reserved.
    /// Turning the direction round **makes values repeat**.
    ///
    /// If anything changes, this handle drops its cache at once. Other handles use up theirs first.
    ///
    /// # Errors
    /// `InvalidInput` naming the setting, also if the start or the last value reserved would be out
    /// of bounds; the sequence is then as it was. `InDoubt`, `NotFound`, or the store's error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails, or the process dies, the increment, bounds and cycle change
    /// together or not at all. A new type or start may still be missing, so call it again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let tickets = id_core::Sequence::create(store, "tickets").await?;
    /// assert_eq!(tickets.next_value().await?, 1);
    /// tickets.alter(id_core::Alteration::new().increment(10)).await?;
    /// assert_eq!(tickets.next_value().await?, 11);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn alter(&self, alteration: Alteration) -> Result<()> {
        let record = &self.engine.source.record;
        self.changed(retry(record.counter().timeout(), || record.alter(alteration)).await)
    }

    /// Skips every value up to and including `value`, in the sequence's direction. A cycling
    /// sequence skips within its current lap.
    ///
    /// It never goes back, and never ends a doubt. Other handles first use up their caches.
    ///
    /// # Errors
    /// `InvalidInput` if `value` is beyond the far bound, `InDoubt`, `NotFound`, or the store's
    /// error.
    ///
    /// # Cancel safety
    /// If it is dropped or fails, it may have taken effect in the store alone. Call it again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let tickets = id_core::Sequence::create(store, "tickets").await?;
    /// tickets.advance_past(41).await?;
    /// assert_eq!(tickets.next_value().await?, 42);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn advance_past(&self, value: i64) -> Result<()> {
        let record = &self.engine.source.record;
        let advance = || record.advance_past(value, self.engine.first_held());
        self.changed(retry(record.counter().timeout(), advance).await)
    }

    fn changed(&self, result: Result<()>) -> Result<()> {
        self.engine.discard_stale();
        result.map_err(|error| error.about(self.name()))
    }

    /// The sequence's name.
    pub fn name(&self) -> &str {
        self.engine.name()
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// Whether another clone or a refill task uses this handle's blocks.
    pub(crate) fn has_clones(&self) -> bool {
        Arc::strong_count(&self.engine) > 1
    }

    /// Whether the last look for the record ended in `NotFound`.
    pub(crate) fn has_vanished(&self) -> bool {
        self.engine.source.record.counter().has_vanished()
    }
}

/// As [`Sequence::alter`], with no handle.
pub(crate) async fn alter_sequence(
    counter: &Counter,
    snapshot: &Snapshot,
    alteration: Alteration,
) -> Result<()> {
    let record = SequenceRecord::new(counter.clone(), snapshot, None);
    retry(counter.timeout(), || record.alter(alteration)).await
}

impl Open for Sequence {
    type Config = SequenceConfig;

    async fn start(counter: Counter, config: SequenceConfig, creation: Creation) -> Result<Self> {
        config.check_cache()?;
        // Settings for opening alone may be partial, and invalid beside the defaults.
        if creation != Creation::Never {
            config.spec()?;
        }
        let guarded = counter.store_is_guarded();
        let blueprint = || Ok((Definition::new(Kind::Sequence(config.spec()?), guarded), 0));
        let mut snapshot = find(&counter, creation, blueprint).await?;
        let stored = spec(&snapshot)?;
        config.check_against(&stored)?;
        let recreate = if config.base.create_if_missing && snapshot.seen.run.is_some() {
            Some(blueprint()?.0)
        } else {
            None
        };
        let record = SequenceRecord::new(counter, &snapshot, recreate);
        if !snapshot.is_settled() || stored.pending.is_some() {
            snapshot = retry(config.base.timeout, || record.load()).await?;
        }
        config.warn_if_start_is_ignored(&spec(&snapshot)?, snapshot.mark);
        let (source, opening) = RecordBlocks::open(record, snapshot)?;
        let sizing = Sizing::Cache(config.cache);
        let engine = Engine::start(source, config.base, sizing, opening).await?;
        Ok(Self { engine })
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sequence").field(&self.name()).finish()
    }
}
