//! The callers' side of refilling: serving them from memory, and queueing them when that fails.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::held::HeldBlocks;
use super::state::{Need, State, Waiter, cancel_refill};
use super::{Block, BlockSource, Delivery, Demand, Sizing};
use crate::config::BaseConfig;
use crate::draw::{MissedTicket, Window};
use crate::lock::lock;
use crate::retry::{retry, runtime};
use crate::supervisor::{Progress, Supervisor};
use crate::{Error, ErrorKind, Result, Stats};

/// How often a waiting caller starts a refill task. One can die with its runtime.
const MAX_TASK_STARTS: usize = 4;

type Blocks<S> = Vec<Block<<S as BlockSource>::Scale>>;

/// What a handle and its clones share.
pub(crate) struct Engine<S: BlockSource> {
    pub window: Window,
    pub source: S,
    pub(super) base: BaseConfig,
    pub(super) state: Mutex<State<S::Scale>>,
}

impl<S: BlockSource> Engine<S> {
    /// `opening` is what was learned, and perhaps reserved, when the counter was opened.
    pub async fn start(
        source: S,
        base: BaseConfig,
        sizing: Sizing,
        opening: Delivery<S::Scale>,
    ) -> Result<Arc<Self>> {
        let fills_at_open = sizing.at_least() > 0;
        let mut held = HeldBlocks::new();
        opening.blocks.into_iter().for_each(|it| held.push(it));
        let state = State {
            held,
            sizing,
            waiters: VecDeque::new(),
            supervisor: Supervisor::default(),
            runtime: runtime().ok(),
            prefetch_due: false,
            prefetch_after_us: i64::MIN,
            warned_of_end: false,
            stats: Stats {
                headroom: opening.room.left,
                span: opening.room.span,
                ..Stats::default()
            },
        };
        let engine = Arc::new(Self {
            window: Window::default(),
            source,
            base,
            state: Mutex::new(state),
        });
        if fills_at_open {
            engine.queue_for_refill(Need::Readiness).await?;
        }
        Ok(engine)
    }

    pub fn name(&self) -> &str {
        &self.base.name
    }

    /// One value, when the window had none. Boxed, to keep the caller's future and code small.
    #[cold]
    #[inline(never)]
    pub fn next(self: &Arc<Self>, ticket: MissedTicket) -> BoxFuture<'_, Result<i64>> {
        Box::pin(async move {
            if let Some(value) = self.window.look_again(ticket) {
                return Ok(value);
            }
            match self.serve_held(|state| state.take_one(&self.window)).await {
                Some(value) => Ok(value),
                None => Ok(self.wait_for(Need::Consecutive(1)).await?[0].first()),
            }
        })
    }

    /// As [`next`](Self::next), for a caller that may not wait.
    #[cold]
    #[inline(never)]
    pub fn try_next(self: &Arc<Self>, ticket: MissedTicket) -> Option<i64> {
        let from_held = || self.try_serve(|state| state.take_one(&self.window));
        self.window.look_again(ticket).or_else(from_held)
    }

    /// `least` to `most` consecutive positions, where `0 < least <= most`.
    pub async fn take(self: &Arc<Self>, least: u64, most: u64) -> Result<Block<S::Scale>> {
        let held = self.serve_held(|state| state.held.take(&self.window, least, most));
        match held.await {
            Some(block) => Ok(block),
            None => Ok(self.wait_for(Need::Consecutive(least)).await?[0]),
        }
    }

    /// 1 to `most` consecutive positions, for a caller that may not wait.
    pub fn try_take(self: &Arc<Self>, most: u64) -> Option<Block<S::Scale>> {
        self.try_serve(|state| state.held.take(&self.window, 1, most))
    }

    /// Exactly `count` positions, in any number of blocks.
    pub async fn take_scattered(self: &Arc<Self>, count: u64) -> Result<Blocks<S>> {
        let (mut taken, mut missing) = (Vec::new(), count);
        while missing > 0 {
            let need = Need::Scattered(missing);
            let held = self.serve_held(|state| state.serve_whole(&self.window, need));
            let blocks = match held.await {
                Some(blocks) => blocks,
                None => self.wait_for(need).await?,
            };
            missing -= blocks.iter().map(Block::len).sum::<u64>();
            taken.extend(blocks);
        }
        Ok(taken)
    }

    /// Resolves once a draw can be served, and takes nothing.
    pub async fn ready(self: &Arc<Self>) -> Result<()> {
        let fills = {
            let state = lock(&self.state);
            if state.held.count(&self.window) > 0 {
                return Ok(());
            }
            state.sizing.fills_to_get_ready()
        };
        let ready = if fills {
            self.queue(Need::Readiness).await.map(drop)
        } else {
            let ask = || self.source.reserve(Demand::NOTHING);
            retry(self.base.timeout, ask).await.map(drop)
        };
        ready.map_err(|error| error.about(self.name()))
    }

    /// Drops whatever is held and that the source no longer vouches for.
    pub fn discard_stale(&self) {
        let still_valid = |block| self.source.still_valid(block);
        (lock(&self.state).held).discard_stale(&self.window, still_valid);
    }

    /// What is left of the first block that is held.
    pub fn first_held(&self) -> Option<Block<S::Scale>> {
        lock(&self.state).held.first(&self.window)
    }

    pub fn stats(&self) -> Stats {
        let state = lock(&self.state);
        Stats {
            held: state.held.count(&self.window),
            issued: state.held.issued(&self.window),
            recoveries: self.source.recoveries(),
            ..state.stats
        }
    }

    /// Serves a caller from memory, and starts a prefetch if little is left.
    async fn serve_held<T>(
        self: &Arc<Self>,
        take: impl FnOnce(&mut State<S::Scale>) -> Option<T>,
    ) -> Option<T> {
        let (taken, refilling) = {
            let mut state = lock(&self.state);
            let taken = take(&mut state)?;
            let prefetch = state.is_low(&self.window) && self.may_prefetch(&state);
            let refilling = prefetch || state.supervisor.is_running();
            if prefetch {
                state.prefetch_due = true;
                self.start_refill(state, runtime().ok());
            }
            (taken, refilling)
        };
        if refilling {
            // A loop of draws that are always ready would starve the refill task on this thread.
            tokio::task::yield_now().await;
        }
        Some(taken)
    }

    /// As [`serve_held`](Self::serve_held), and also starts a refill if nothing is held.
    fn try_serve<T>(
        self: &Arc<Self>,
        take: impl FnOnce(&mut State<S::Scale>) -> Option<T>,
    ) -> Option<T> {
        let mut state = lock(&self.state);
        let taken = take(&mut state);
        let is_due = match taken {
            Some(_) => state.is_low(&self.window),
            None => state.sizing.may_hold_values(),
        };
        if is_due && self.may_prefetch(&state) {
            state.prefetch_due = true;
            // This caller may have no runtime, or may be blocking the one that it has.
            let last_runtime = state.runtime.clone();
            self.start_refill(state, last_runtime);
            // If that runtime is gone, the task has ended at once, with its work undone.
            let state = lock(&self.state);
            if state.prefetch_due {
                self.start_refill(state, runtime().ok());
            }
        }
        taken
    }

    fn may_prefetch(&self, state: &State<S::Scale>) -> bool {
        self.base.time.monotonic_us() >= state.prefetch_after_us
    }

    /// Queues a draw, and counts it in the stats.
    async fn wait_for(self: &Arc<Self>, need: Need) -> Result<Blocks<S>> {
        let began = Instant::now();
        lock(&self.state).stats.waits += 1;
        let result = self.queue(need).await;
        let stats = &mut lock(&self.state).stats;
        stats.waited += began.elapsed();
        if result.is_err() {
            stats.errors += 1;
        }
        result.map_err(|error| error.about(self.name()))
    }

    async fn queue(self: &Arc<Self>, need: Need) -> Result<Blocks<S>> {
        self.queue_unless(need, |state| state.serve_whole(&self.window, need))
            .await
    }

    /// Waits for a refill, even if enough is held.
    async fn queue_for_refill(self: &Arc<Self>, need: Need) -> Result<Blocks<S>> {
        self.queue_unless(need, |_| None).await
    }

    /// `serve` runs under the same lock as the queueing, so that no refill can come in between.
    async fn queue_unless(
        self: &Arc<Self>,
        need: Need,
        serve: impl Fn(&mut State<S::Scale>) -> Option<Blocks<S>>,
    ) -> Result<Blocks<S>> {
        let runtime = runtime()?;
        let deadline = Instant::now() + self.base.timeout;
        // Taken only once, because a task that took over since has not had the whole timeout.
        let mut progress_at_first = None;
        for _ in 0..MAX_TASK_STARTS {
            let (reply, served) = oneshot::channel();
            let progress = {
                let mut state = lock(&self.state);
                if let Some(blocks) = serve(&mut state) {
                    return Ok(blocks);
                }
                state.waiters.push_back(Waiter { need, reply });
                let progress = *progress_at_first.get_or_insert(state.supervisor.progress());
                self.start_refill(state, Some(runtime.clone()));
                progress
            };
            // A statement of its own, so that the receiver is gone before `give_up` looks.
            let served = timeout_at(deadline, served).await;
            match served {
                Ok(Ok(result)) => return result,
                Ok(Err(_task_ended)) => {}
                Err(_elapsed) => return Err(self.give_up(lock(&self.state), progress)),
            }
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "the refill task keeps ending early: its runtime is shutting down, or the store panics",
        ))
    }

    /// The error for a caller whose time is up. Also stops a refill task that nobody waits for, or
    /// that has shown no life since `progress`, so that the next caller does not queue behind it.
    fn give_up(&self, mut state: MutexGuard<'_, State<S::Scale>>, progress: Progress) -> Error {
        let supervisor = &state.supervisor;
        let error = supervisor.error_after(self.base.timeout);
        let is_stuck = supervisor.progress() == progress;
        if is_stuck || state.waiters.iter().all(|waiter| waiter.reply.is_closed()) {
            // An attempt that is cut off here would otherwise never be counted.
            if supervisor.is_running() && supervisor.last_error().is_none() {
                state.stats.failures += 1;
            }
            cancel_refill(state);
        }
        self.source.cause_of_delay().unwrap_or(error)
    }
}
