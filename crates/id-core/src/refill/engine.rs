//! The callers' side of refilling: serving them from memory, and queueing them when that fails.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::colocation::Colocation;
use super::held::HeldBlocks;
use super::state::{Need, State, Waiter, cancel_refill};
use super::{Block, BlockSource, Delivery, Demand, Scale, Sizing};
use crate::config::BaseConfig;
use crate::draw::{MissedTicket, Window, check_batch_size, fast_or};
use crate::fork::Process;
use crate::lock::lock;
use crate::retry::{retry, runtime};
use crate::store::Freshness;
use crate::supervisor::{Progress, Supervisor};
use crate::{Error, ErrorKind, Result, Stats};

/// How often a waiting caller starts a refill task. One can die with its runtime.
const MAX_TASK_STARTS: usize = 4;

/// No clock has this coarse time.
const NO_COARSE_TIME: u64 = u64::MAX;

type Blocks<S> = Vec<Block<<S as BlockSource>::Scale>>;

/// What a handle and its clones share.
pub(crate) struct Engine<S: BlockSource> {
    pub(super) window: Window,
    pub process: Process,
    pub is_colocated: bool,
    /// The clock's coarse time when the confirmation was last seen to hold. Until the clock moves on, a
    /// colocated draw needs no other check.
    confirmed_coarse_time: AtomicU64,
    pub source: S,
    pub(super) base: BaseConfig,
    pub(super) state: Mutex<State<S::Scale>>,
}

impl<S: BlockSource> Engine<S> {
    /// `opening` is what was learned, and perhaps reserved, when the counter was opened.
    pub async fn start(
        source: S,
        base: BaseConfig,
        mut sizing: Sizing,
        opening: Delivery<S::Scale>,
    ) -> Result<Arc<Self>> {
        let fills_at_open = sizing.at_least() > 0;
        let window = Window::default();
        let mut held = HeldBlocks::new();
        for block in opening.blocks {
            held.push(block);
        }
        let colocation = (opening.run.zip(source.confirmation())).map(|(run, confirmation)| {
            let blocks_expire = sizing.recent_demand().is_some();
            let mut colocation = Colocation::new(confirmation.clone(), run, blocks_expire);
            colocation.note_delivery(run, held.count(&window));
            colocation
        });
        let state = State {
            held,
            sizing,
            waiters: VecDeque::with_capacity(1),
            supervisor: Supervisor::default(),
            runtime: runtime().ok(),
            prefetch_due: false,
            prefetch_after_us: i64::MIN,
            warned_of_end: false,
            warned_of_refusal: false,
            colocation: colocation.map(Box::new),
            stats: Stats {
                headroom: opening.room.left,
                span: opening.room.span,
                ..Stats::default()
            },
        };
        let engine = Arc::new(Self {
            window,
            process: Process::default(),
            is_colocated: opening.run.is_some(),
            confirmed_coarse_time: AtomicU64::new(NO_COARSE_TIME),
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

    #[inline(always)]
    pub fn next_id(self: &Arc<Self>) -> impl Future<Output = Result<i64>> + Send + Unpin {
        fast_or(self, |engine| engine.first_look(), Self::next)
    }

    pub async fn next_ids(self: &Arc<Self>, count: usize) -> Result<Vec<i64>> {
        check_batch_size(count).map_err(|error| error.about(self.name()))?;
        let values = |block: Block<S::Scale>| {
            (block.from..block.to).map(move |before| block.scale.run(before + 1).first)
        };
        if count == 0 {
            return Ok(Vec::new());
        }
        if !S::IS_SCATTERED {
            return Ok(values(self.take(count as u64, count as u64).await?).collect());
        }
        let blocks = self.take_scattered(count as u64).await?;
        let mut ids = Vec::with_capacity(count);
        for block in blocks {
            ids.extend(values(block));
        }
        Ok(ids)
    }

    /// The lock-free draw.
    #[inline(always)]
    pub fn first_look(&self) -> Result<i64, MissedTicket> {
        if self.process.has_forked() {
            return Err(MissedTicket::NONE);
        }
        if self.is_colocated
            && self.base.time.coarse_time() != self.confirmed_coarse_time.load(Acquire)
        {
            return Err(MissedTicket::NONE);
        }
        if S::Scale::IS_STEPPED {
            self.window.first_look::<true>()
        } else {
            self.window.first_look::<false>()
        }
    }

    /// One value, if that takes no waiting.
    #[inline(always)]
    pub fn try_next_id(self: &Arc<Self>) -> Option<i64> {
        let drawn = self.first_look();
        drawn.map_or_else(|ticket| self.try_next(ticket), Some)
    }

    /// One value, when the window had none. Boxed, to keep the caller's future and code small.
    #[cold]
    #[inline(never)]
    pub fn next(self: &Arc<Self>, ticket: MissedTicket) -> BoxFuture<'_, Result<i64>> {
        Box::pin(async move {
            if let Some(value) = self.window.look_again(ticket) {
                return Ok(value);
            }
            match self
                .serve_held(1, |state| state.take_one(&self.window))
                .await?
            {
                Some(value) => Ok(value),
                None => Ok(self.wait_for(Need::Consecutive(1)).await?[0].first()),
            }
        })
    }

    /// As [`next`](Self::next), for a caller that may not wait.
    #[cold]
    #[inline(never)]
    fn try_next(self: &Arc<Self>, ticket: MissedTicket) -> Option<i64> {
        let from_held = || self.try_serve(|state| state.take_one(&self.window));
        self.window.look_again(ticket).or_else(from_held)
    }

    /// `least` to `most` consecutive positions, where `0 < least <= most`.
    pub async fn take(self: &Arc<Self>, least: u64, most: u64) -> Result<Block<S::Scale>> {
        let held = self.serve_held(least, |state| state.held.take(&self.window, least, most));
        match held.await? {
            Some(block) => Ok(block),
            None => Ok(self.wait_for(Need::Consecutive(least)).await?[0]),
        }
    }

    /// 1 to `most` consecutive positions, for a caller that may not wait.
    pub fn try_take(self: &Arc<Self>, most: u64) -> Option<Block<S::Scale>> {
        self.try_serve(|state| state.held.take(&self.window, 1, most))
    }

    /// Exactly `count` positions, in any number of blocks.
    async fn take_scattered(self: &Arc<Self>, count: u64) -> Result<Blocks<S>> {
        // Only this first step may yield. A blocking caller inside a task is not woken from a yield.
        let held = self.serve_held(count, |state| {
            state.serve_whole(&self.window, Need::Scattered(count))
        });
        let mut taken = held.await?.unwrap_or_default();
        let mut missing = count - taken.iter().map(Block::len).sum::<u64>();
        while missing > 0 {
            let blocks = self.wait_for(Need::Scattered(missing)).await?;
            missing -= blocks.iter().map(Block::len).sum::<u64>();
            taken.extend(blocks);
        }
        Ok(taken)
    }

    /// Resolves once a draw can be served, now and for a while, and takes nothing.
    pub async fn ready(self: &Arc<Self>) -> Result<()> {
        self.check_process()?;
        let queues = {
            let mut state = lock(&self.state);
            let freshness = self.review(&mut state);
            let holds_values = state.held.count(&self.window) > 0;
            if holds_values && freshness == Freshness::Fresh {
                return Ok(());
            }
            holds_values || state.sizing.fills_to_get_ready()
        };
        let ready = if queues {
            self.queue_for_refill(Need::Readiness).await.map(drop)
        } else {
            let nothing = Demand::NOTHING;
            let ask = || self.source.reserve(&nothing);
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
        let mut state = lock(&self.state);
        state.catch_up(&self.window, &self.base.time);
        Stats {
            held: state.held.count(&self.window),
            issued: state.held.issued(&self.window),
            recoveries: state.stats.recoveries + self.source.recoveries(),
            ..state.stats
        }
    }

    /// Drops what has expired, and says whether the rest may go to a caller who has only just asked.
    /// If it may, so may the window.
    pub(super) fn review(&self, state: &mut State<S::Scale>) -> Freshness {
        if !self.is_colocated {
            return Freshness::Fresh;
        }
        let time = &self.base.time;
        // The coarse time first, so that it is no later than the moment which is judged.
        let coarse_time = time.coarse_time();
        state.catch_up(&self.window, time);
        let freshness = state.freshness(time);
        let is_expired = freshness == Freshness::Expired;
        (self.confirmed_coarse_time).store(
            if is_expired {
                NO_COARSE_TIME
            } else {
                coarse_time
            },
            Release,
        );
        freshness
    }

    fn check_process(&self) -> Result<()> {
        (self.process.check()).map_err(|error| error.about(self.name()))
    }

    /// Serves a caller of `count` values from memory, and has the task look ahead if that is due.
    async fn serve_held<T>(
        self: &Arc<Self>,
        count: u64,
        take: impl FnOnce(&mut State<S::Scale>) -> Option<T>,
    ) -> Result<Option<T>> {
        self.check_process()?;
        let (taken, refilling) = {
            let mut state = lock(&self.state);
            let freshness = self.review(&mut state);
            state.note_call(count);
            // A blocking caller has just missed with `try_serve`, and is not to be counted twice.
            state.set_missed(false);
            if freshness == Freshness::Expired {
                return Ok(None);
            }
            let Some(taken) = take(&mut state) else {
                return Ok(None);
            };
            let is_low = state.is_low(&self.window, &self.base.time);
            let is_due = self.note_what_is_due(&mut state, is_low, freshness);
            let refilling = is_due || state.supervisor.is_running();
            if is_due {
                self.start_refill(state, runtime().ok());
            }
            (taken, refilling)
        };
        if refilling {
            // A loop of draws that are always ready would starve the refill task on this thread.
            tokio::task::yield_now().await;
        }
        Ok(Some(taken))
    }

    /// As [`serve_held`](Self::serve_held), and also starts the task if it can serve nothing.
    fn try_serve<T>(
        self: &Arc<Self>,
        take: impl FnOnce(&mut State<S::Scale>) -> Option<T>,
    ) -> Option<T> {
        if self.process.has_forked() {
            return None;
        }
        let mut state = lock(&self.state);
        let freshness = self.review(&mut state);
        state.note_call(1);
        let taken = match freshness {
            Freshness::Fresh | Freshness::Aging => take(&mut state),
            Freshness::Expired => None,
        };
        let is_low = if taken.is_none() && state.held.count(&self.window) == 0 {
            state.set_missed(true);
            state.sizing.may_hold_values()
        } else {
            // So that this draw counts as demand, since the next cannot wait.
            state.catch_up(&self.window, &self.base.time);
            state.is_low(&self.window, &self.base.time)
        };
        if self.note_what_is_due(&mut state, is_low, freshness) {
            // This caller may have no runtime, or may be blocking the one that it has.
            let last_runtime = state.runtime.clone();
            self.start_refill(state, last_runtime);
            // If that runtime is gone, the task has ended at once, with its work undone.
            let state = lock(&self.state);
            if state.prefetch_due || state.is_confirmation_due() {
                self.start_refill(state, runtime().ok());
            }
        }
        taken
    }

    /// Returns whether the task has a prefetch or a confirmation to make.
    fn note_what_is_due(
        &self,
        state: &mut State<S::Scale>,
        is_low: bool,
        freshness: Freshness,
    ) -> bool {
        let needs_confirming = freshness != Freshness::Fresh
            && state.is_worth_confirming()
            && state.held.count(&self.window) > 0;
        if !(is_low || needs_confirming) || self.base.time.monotonic_us() < state.prefetch_after_us
        {
            return false;
        }
        state.prefetch_due |= is_low;
        state.set_confirmation_due(needs_confirming);
        true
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
        let serve = |state: &mut State<S::Scale>| match self.review(state) {
            Freshness::Fresh | Freshness::Aging => state.serve_whole(&self.window, need),
            Freshness::Expired => None,
        };
        self.queue_unless(need, serve).await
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
        let began = Instant::now();
        // Taken only once, because a task that took over since has not had the whole timeout.
        let mut progress_at_first = None;
        let mut tasks_started = 0;
        while tasks_started < MAX_TASK_STARTS {
            let (reply, mut served) = oneshot::channel();
            let progress = {
                let mut state = lock(&self.state);
                if let Some(blocks) = serve(&mut state) {
                    return Ok(blocks);
                }
                state.waiters.push_back(Waiter { need, reply });
                let progress = *progress_at_first.get_or_insert(state.supervisor.progress());
                // Another caller's task may end with its runtime any number of times.
                if !state.supervisor.is_running() {
                    tasks_started += 1;
                }
                self.start_refill(state, Some(runtime.clone()));
                progress
            };
            let mut reply = timeout_at(began + self.base.timeout, &mut served).await;
            if reply.is_err()
                && let Some(passed_over) = self.late_reply_since(began)
            {
                reply = timeout_at(passed_over + self.base.timeout, &mut served).await;
            }
            // So that `give_up` sees that this caller has left.
            drop(served);
            match reply {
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

    /// When a slow colocated store last answered a request that was of no use to a caller who began
    /// at `began`. That caller gets a whole timeout for the request after it.
    fn late_reply_since(&self, began: Instant) -> Option<Instant> {
        let state = lock(&self.state);
        let late_reply = state.colocation.as_ref()?.last_late_reply?;
        (began..began + self.base.timeout)
            .contains(&late_reply)
            .then_some(late_reply)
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
