//! SQL-style sequences.

mod config;
mod record;

use std::sync::Arc;

pub use self::config::SequenceConfig;
use self::record::{SequenceRecord, spec};
use crate::counter::open::{self, Blueprint, Cached, Creation, Open};
use crate::counter::{Counter, CountingRecord, RecordBlocks, Snapshot};
use crate::draw::IdRange;
use crate::generator::generator;
use crate::model::{Alteration, Definition, Kind};
use crate::refill::{Engine, Sizing};
use crate::retry::retry;
use crate::{HiSource, Result};

/// A named number generator like SQL's `SEQUENCE`: any increment, bounds, cycle, restart and alter.
///
/// Only cycle, [`restart`](Self::restart) and [`alter`](Self::alter) can make a value repeat, and
/// on a [colocated](crate::Durability::Colocated) store, a failover that loses the value's row.
/// A sequence is **not gapless**, so it is not for invoice numbers.
///
/// Callers that wait at the same time share one reservation. A draw can fail with `Exhausted`,
/// `InDoubt`, or `NotFound` if the sequence was dropped. The handle stays usable.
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

generator!(Sequence.engine);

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

    /// Draws one value. It is [`next_id`](Self::next_id), under SQL's name.
    ///
    /// # Errors
    /// As for that.
    #[inline]
    pub fn next_value(&self) -> impl Future<Output = Result<i64>> + Send {
        self.next_id()
    }

    /// Draws `count` successive values, all or nothing, with one reservation at most.
    ///
    /// # Errors
    /// As for [`next_value`](Self::next_value). A range that does not fit consumes nothing.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    pub async fn next_range(&self, count: usize) -> Result<IdRange> {
        if count == 0 {
            return Ok(IdRange::new(None, 0, 0));
        }
        let block = self.engine.take(count as u64, count as u64).await?;
        Ok(IdRange::new(Some(block.scale.series), block.from, count))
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

impl Blueprint for SequenceConfig {
    fn prepare(&self, _: &Counter, creation: Creation) -> Result<()> {
        self.check_cache()?;
        // Settings for opening alone may be partial, and invalid beside the defaults.
        if creation != Creation::Never {
            self.spec()?;
        }
        Ok(())
    }

    fn new_record(&self, counter: &Counter) -> Result<(Definition, i64)> {
        let kind = Kind::Sequence(self.spec()?);
        Ok((Definition::new(kind, counter.store_is_guarded()), 0))
    }
}

impl Open for Sequence {
    type Config = SequenceConfig;

    async fn start(
        counter: Counter,
        config: SequenceConfig,
        mut snapshot: Snapshot,
    ) -> Result<Self> {
        let stored = spec(&snapshot)?;
        config.check_against(&stored)?;
        let recreate = if config.base.create_if_missing && snapshot.seen.run.is_some() {
            Some(config.new_record(&counter)?.0)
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

impl Cached for Sequence {
    fn is_held_elsewhere(&self) -> bool {
        Arc::strong_count(&self.engine) > 1
    }

    #[inline]
    fn has_lost_its_counter(&self) -> bool {
        self.engine.source.record.counter().has_vanished()
    }
}
