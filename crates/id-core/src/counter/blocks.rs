//! Reserving blocks from a record: the cached record, and the loop that reads it again when stale.

use std::sync::{Arc, Mutex};

use super::recovery::HighWater;
use super::{Counter, Snapshot};
use crate::lock::lock;
use crate::model::Room;
use crate::refill::{Block, BlockSource, Delivery, Demand, Scale};
use crate::retry::{ROUNDS, contended};
use crate::store::{Confirmation, ServerRun};
use crate::{Error, ErrorKind, Result};

/// A kind of record whose mark counts the values that were reserved: a HiLo or a Sequence.
pub(crate) trait CountingRecord: Send + Sync + Sized + 'static {
    type Scale: Scale + Send + Sync;

    fn counter(&self) -> &Counter;

    fn high_water(&self) -> &HighWater;

    /// What the record has left.
    fn room(&self, snapshot: &Snapshot) -> Result<Room>;

    /// Reads the record, and gets it into a state that can grant.
    fn load(&self) -> impl Future<Output = Result<Snapshot>> + Send;

    /// Reserves about `most` values, and no fewer than `least`. Both may be 0. Returns `None` if
    /// the record is no longer as `snapshot` has it.
    fn reserve(
        &self,
        snapshot: &Snapshot,
        least: u64,
        most: u64,
    ) -> impl Future<Output = Result<Option<Reservation<Self::Scale>>>> + Send;

    /// Whether nothing has been reserved since `block`, so that the next block would continue it.
    fn ends_at(&self, snapshot: &Snapshot, block: &Block<Self::Scale>) -> bool;

    /// See [`BlockSource::still_valid`].
    fn still_valid(&self, block: Block<Self::Scale>) -> Option<Block<Self::Scale>>;

    /// See [`BlockSource::cause_of_delay`].
    fn cause_of_delay(&self) -> Option<Error> {
        None
    }
}

pub(crate) struct Reservation<T> {
    pub block: Block<T>,
    /// The store's mark, and the room, after the grant.
    pub mark: i64,
    pub room: Room,
    pub run: Option<ServerRun>,
}

/// A record as a source of blocks.
pub(crate) struct RecordBlocks<R> {
    pub record: R,
    /// The record as it was last seen, so that a refill takes one round trip. It outlasts an attempt
    /// that gets no answer: an overloaded store would otherwise spend its time on readings.
    cached: Mutex<Option<Arc<Snapshot>>>,
}

impl<R: CountingRecord> RecordBlocks<R> {
    /// The source, and what the engine starts from.
    pub fn open(record: R, snapshot: Snapshot) -> Result<(Self, Delivery<R::Scale>)> {
        let cached = Mutex::default();
        let source = Self { record, cached };
        let opening = source.deliver_nothing(snapshot)?;
        Ok((source, opening))
    }

    async fn read_again(&self) -> Result<Arc<Snapshot>> {
        lock(&self.cached).take();
        let snapshot = Arc::new(self.record.load().await?);
        *lock(&self.cached) = Some(Arc::clone(&snapshot));
        Ok(snapshot)
    }

    fn deliver_nothing(&self, snapshot: Snapshot) -> Result<Delivery<R::Scale>> {
        let room = self.record.room(&snapshot)?;
        Ok(self.deliver(Vec::new(), room, Arc::new(snapshot)))
    }

    fn deliver(
        &self,
        blocks: Vec<Block<R::Scale>>,
        room: Room,
        snapshot: Arc<Snapshot>,
    ) -> Delivery<R::Scale> {
        let run = self.record.high_water().run_of(&snapshot.seen);
        *lock(&self.cached) = Some(snapshot);
        Delivery { blocks, room, run }
    }
}

impl<R: CountingRecord> BlockSource for RecordBlocks<R> {
    type Scale = R::Scale;

    async fn reserve(&self, demand: &Demand<R::Scale>) -> Result<Delivery<R::Scale>> {
        let record = &self.record;
        let mut cached = lock(&self.cached).clone();
        for _ in 0..ROUNDS {
            let was_cached = cached.is_some();
            let mut snapshot = match cached.take() {
                Some(snapshot) => snapshot,
                // Boxed, because reading again is rare and its future is large.
                None => Box::pin(self.read_again()).await?,
            };
            // Only a fresh read shows that nobody else has reserved since.
            let is_continued = |block: &_| !was_cached && record.ends_at(&snapshot, block);
            let in_hand = demand
                .last_held
                .filter(is_continued)
                .map_or(0, |block| block.len());
            let least = demand.needed.saturating_sub(in_hand).max(1);
            let reserve = record.reserve(&snapshot, least.min(demand.wanted), demand.wanted);
            match reserve.await {
                Ok(Some(reservation)) => {
                    let Reservation {
                        block,
                        mark,
                        room,
                        run,
                    } = reservation;
                    // With the cache's reference gone, the snapshot changes in place.
                    lock(&self.cached).take();
                    let updated = Arc::make_mut(&mut snapshot);
                    (updated.mark, updated.seen.run) = (mark, run);
                    return Ok(self.deliver(vec![block], room, snapshot));
                }
                Ok(None) => {}
                // Someone may have restarted or altered the counter since it was cached.
                Err(error) if was_cached && has_too_few(&error) => {}
                Err(error) => {
                    lock(&self.cached).take_if(|_| !error.is_retryable());
                    return Err(error);
                }
            }
        }
        Err(contended())
    }

    async fn confirm(&self) -> Result<Delivery<R::Scale>> {
        self.deliver_nothing(self.record.load().await?)
    }

    fn confirmation(&self) -> Option<&Confirmation> {
        self.record.counter().confirmation()
    }

    fn still_valid(&self, block: Block<R::Scale>) -> Option<Block<R::Scale>> {
        self.record.still_valid(block)
    }

    fn cause_of_delay(&self) -> Option<Error> {
        self.record.cause_of_delay()
    }

    fn recoveries(&self) -> u64 {
        self.record.counter().recoveries()
    }
}

fn has_too_few(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Exhausted | ErrorKind::RateLimited)
}
