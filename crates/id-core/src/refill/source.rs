//! What the refill engine asks for, and what it gets.

use super::{Block, Scale};
use crate::model::Room;
use crate::store::{Confirmation, ServerRun};
use crate::{Error, Result};

/// Where an engine's blocks come from.
pub(crate) trait BlockSource: Send + Sync + 'static {
    type Scale: Scale + Send + Sync;

    /// Whether others draw between our values, so that a batch may have to come from several blocks.
    const IS_SCATTERED: bool = false;

    /// Makes one attempt to reserve values. The engine asks again if it gets too few.
    ///
    /// If the counter has fewer left than are needed, this fails with `Exhausted` and takes none.
    fn reserve(
        &self,
        demand: &Demand<Self::Scale>,
    ) -> impl Future<Output = Result<Delivery<Self::Scale>>> + Send;

    /// Asks a colocated store for its server's run. It reserves nothing, and succeeds even if the
    /// counter is exhausted.
    fn confirm(&self) -> impl Future<Output = Result<Delivery<Self::Scale>>> + Send;

    /// Where the source notes the run of each reply, if it is colocated.
    fn confirmation(&self) -> Option<&Confirmation>;

    /// What may still be handed out of a block that was reserved earlier.
    fn still_valid(&self, block: Block<Self::Scale>) -> Option<Block<Self::Scale>>;

    /// Why callers are waiting, if the store is not to blame.
    fn cause_of_delay(&self) -> Option<Error> {
        None
    }

    /// See [`Stats::recoveries`](crate::Stats::recoveries).
    fn recoveries(&self) -> u64 {
        0
    }
}

/// How many values to reserve.
#[derive(Clone, Copy)]
pub(crate) struct Demand<T> {
    /// Callers are waiting for this many. It is 0 for a prefetch.
    pub needed: u64,
    /// About this many would be best. It is never below `needed`.
    pub wanted: u64,
    /// What is left of the last block held. If the new block continues it, it counts as part of
    /// `needed`.
    pub last_held: Option<Block<T>>,
}

impl<T> Demand<T> {
    /// Reserves nothing, but fails as a real reservation would.
    pub const NOTHING: Self = Self {
        needed: 0,
        wanted: 0,
        last_held: None,
    };
}

/// What a source has reserved. Blocks may be missing or empty.
pub(crate) struct Delivery<T> {
    pub blocks: Vec<Block<T>>,
    /// What the counter has left afterwards.
    pub room: Room,
    /// The run of the server that answered, if the handle is colocated.
    pub run: Option<ServerRun>,
}
