//! The refill engine under `HiLo` and `Sequence`: the side that callers see.
//!
//! A draw tries the lock-free `window`, then the `held_blocks` under a lock, and then queues for the one
//! `refill`: the task that asks the store.

mod held;
mod sizing;
mod task;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use self::held::HeldBlocks;
pub(crate) use self::held::{Block, Identity, Scale};
pub use self::sizing::Refill;
pub(crate) use self::sizing::Sizing;
use self::task::RunningTask;
use crate::counter::{Counter, Snapshot};
use crate::draw::Window;
use crate::lock::lock;
use crate::model::Room;
use crate::retry::{runtime, timed_out};
use crate::store::Revision;
use crate::{Error, ErrorKind, Result, Stats};

/// How often a waiting caller starts a new refill after one died, as it does with its runtime.
const RELAUNCHES: usize = 4;

/// Where an engine's blocks come from.
pub(crate) trait Supply: Send + Sync + Sized + 'static {
    type Scale: Scale + Send;

    fn counter(&self) -> &Counter;

    /// Reads the record, and gets it into a state that can grant.
    fn load(&self) -> impl Future<Output = Result<Snapshot>> + Send;

    /// Reserves about `most` values; fewer than `least` would be of no use. `None` if the record is
    /// no longer as `snapshot` has it.
    fn reserve(
        &self,
        snapshot: &Snapshot,
        least: u64,
        most: u64,
    ) -> impl Future<Output = Result<Option<Fetched<Self>>>> + Send;

    /// Why callers are waiting, if the store is not to blame.
    fn cause_of_delay(&self) -> Option<Error> {
        None
    }

    /// What may still be handed out of a block, after a change made through this handle.
    fn still_valid(&self, block: Block<Self::Scale>) -> Option<Block<Self::Scale>>;
}

pub(crate) struct Fetched<S: Supply> {
    pub block: Block<S::Scale>,
    /// The store's mark, and the room, after the grant.
    pub mark: i64,
    pub room: Room,
}

pub(crate) struct Engine<S: Supply> {
    pub window: Window,
    pub supply: S,
    state: Mutex<State<S::Scale>>,
}

struct State<T> {
    held_blocks: HeldBlocks<T>,
    sizing: Sizing,
    /// The record as of the last grant, so that a refill takes one round trip.
    snapshot: Option<Snapshot>,
    /// Where the last grant left the record.
    last_grant: Option<(Revision, i64)>,
    waiters: VecDeque<Waiter<T>>,
    refill: Option<RunningTask>,
    /// Counts launches and finished attempts: signs of life.
    progress: u64,
    /// The store's error, while refills fail.
    last_error: Option<Error>,
    /// Whether what is held has run low since the last answer. A refill about to end then goes on.
    prefetch_due: bool,
    /// After a failure, prefetch rests until then.
    prefetch_after_us: i64,
    warned_of_end: bool,
    stats: Stats,
}

struct Waiter<T> {
    count: u64,
    reply: oneshot::Sender<Result<Block<T>>>,
}

impl<S: Supply> Engine<S> {
    pub fn new(supply: S, snapshot: Snapshot, sizing: Sizing, room: Room) -> Arc<Self> {
        let state = State {
            held_blocks: HeldBlocks::new(),
            sizing,
            snapshot: Some(snapshot),
            last_grant: None,
            waiters: VecDeque::new(),
            refill: None,
            progress: 0,
            last_error: None,
            prefetch_due: false,
            prefetch_after_us: i64::MIN,
            warned_of_end: false,
            stats: Stats {
                headroom: room.left,
                ..Stats::default()
            },
        };
        Arc::new(Self {
            window: Window::default(),
            supply,
            state: Mutex::new(state),
        })
    }

    pub fn name(&self) -> &str {
        self.supply.counter().name()
    }

    fn timeout(&self) -> Duration {
        self.supply.counter().timeout()
    }

    /// One value, when the window had none. Boxed, to keep the caller's future and code small.
    #[cold]
    #[inline(never)]
    pub fn next(self: &Arc<Self>) -> BoxFuture<'_, Result<i64>> {
        Box::pin(async move {
            let held = self.serve_held(|state| {
                let low_water = state.sizing.low_water();
                state
                    .held_blocks
                    .next(&self.window, |held| match low_water {
                        None => held,
                        Some(low) if held > low => held - low,
                        // A prefetch is due: come back often, to give it a turn.
                        Some(_) => held.div_ceil(16),
                    })
            });
            match held.await {
                Some(value) => Ok(value),
                None => Ok(self.wait_for(1).await?.first()),
            }
        })
    }

    /// `least` to `most` consecutive positions, where `0 < least <= most`.
    pub async fn take(self: &Arc<Self>, least: u64, most: u64) -> Result<Block<S::Scale>> {
        let held = self.serve_held(|state| state.held_blocks.take(&self.window, least, most));
        match held.await {
            Some(block) => Ok(block),
            None => self.wait_for(least).await,
        }
    }

    /// Applies the supply's `still_valid` to everything held.
    pub fn discard_stale(&self) {
        let still_valid = |block| self.supply.still_valid(block);
        lock(&self.state)
            .held_blocks
            .discard_stale(&self.window, still_valid);
    }

    /// What is left of the first block that is held.
    pub fn first_held(&self) -> Option<Block<S::Scale>> {
        lock(&self.state).held_blocks.first(&self.window)
    }

    pub fn stats(&self) -> Stats {
        let state = lock(&self.state);
        Stats {
            held: state.held_blocks.held(&self.window),
            ..state.stats
        }
    }

    /// Serves a caller from memory, and starts a prefetch if what is held is low.
    async fn serve_held<T>(
        self: &Arc<Self>,
        take: impl FnOnce(&mut State<S::Scale>) -> Option<T>,
    ) -> Option<T> {
        let (taken, refilling) = {
            let mut state = lock(&self.state);
            let taken = take(&mut state)?;
            let held = state.held_blocks.held(&self.window);
            let low = state.sizing.low_water().is_some_and(|low| held <= low);
            let prefetch = low && self.now_us() >= state.prefetch_after_us;
            let refilling = prefetch || state.refill.is_some();
            state.prefetch_due |= prefetch;
            if prefetch && state.refill.is_none() {
                self.launch(state);
            }
            (taken, refilling)
        };
        if refilling {
            // A loop of draws that are always ready would starve the refill on this thread.
            tokio::task::yield_now().await;
        }
        Some(taken)
    }

    async fn wait_for(self: &Arc<Self>, count: u64) -> Result<Block<S::Scale>> {
        let result = self.queue(count).await;
        result.map_err(|error| error.about(self.name()))
    }

    async fn queue(self: &Arc<Self>, count: u64) -> Result<Block<S::Scale>> {
        runtime()?;
        let deadline = Instant::now() + self.timeout();
        // From the first round alone: a refill that took over since has not had its time.
        let mut progress_at_first = None;
        for _ in 0..RELAUNCHES {
            let (reply, served) = oneshot::channel();
            let progress = {
                let mut state = lock(&self.state);
                if let Some(block) = state.held_blocks.take(&self.window, count, count) {
                    return Ok(block);
                }
                state.stats.waits += u64::from(progress_at_first.is_none());
                state.waiters.push_back(Waiter { count, reply });
                let progress = *progress_at_first.get_or_insert(state.progress);
                if state.refill.is_none() {
                    self.launch(state);
                }
                progress
            };
            // A statement of its own, so that the receiver is gone before `give_up` looks.
            let served = timeout_at(deadline, served).await;
            match served {
                Ok(Ok(result)) => return result,
                Ok(Err(_flight_died)) => {}
                Err(_elapsed) => return Err(self.give_up(progress)),
            }
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "the refill task keeps ending early: its runtime is shutting down, or the store panics",
        ))
    }

    /// Ends a refill that nobody waits for, or that has shown no life since `progress`, so that the
    /// next caller does not queue behind a request that will never be answered.
    fn give_up(&self, progress: u64) -> Error {
        let mut state = lock(&self.state);
        let error = state.last_error.clone();
        if state.progress == progress || state.waiters.iter().all(|it| it.reply.is_closed()) {
            state.stats.failures += u64::from(error.is_none() && state.refill.is_some());
            cancel_refill(state);
        }
        let cause = self.supply.cause_of_delay().or(error);
        cause.unwrap_or_else(|| timed_out(self.timeout()))
    }

    fn now_us(&self) -> i64 {
        self.supply.counter().time().monotonic_us()
    }
}

/// Stops the refill. Its waiters wake, and queue again for a new one.
fn cancel_refill<T>(mut state: MutexGuard<'_, State<T>>) {
    let refill = state.refill.take();
    let waiters = std::mem::take(&mut state.waiters);
    state.progress += 1;
    drop(state);
    drop(waiters);
    if let Some(refill) = refill {
        refill.abort();
    }
}
