//! The task that asks the source. It lives only while a caller waits or a prefetch is due.

use std::sync::{Arc, MutexGuard};

use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::state::{Need, State, cancel_refill};
use super::{Block, BlockSource, Delivery, Demand, Engine};
use crate::clock::SECOND_US;
use crate::lock::lock;
use crate::retry::Backoff;
use crate::supervisor::TaskId;
use crate::{Error, ErrorKind};

/// How long prefetch rests after a permanent error. Callers with nothing to draw still ask.
const PREFETCH_REST_US: i64 = SECOND_US;

/// One reservation to make, and what was known when it was planned.
struct Plan<T> {
    demand: Demand<T>,
    /// It is sized for the first `served_waiters` of the `queued_waiters`.
    served_waiters: usize,
    queued_waiters: usize,
    held: u64,
    at_us: i64,
}

impl<S: BlockSource> Engine<S> {
    /// Starts the refill task, unless it is running or there is no runtime.
    pub(super) fn start_refill(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State<S::Scale>>,
        runtime: Option<Handle>,
    ) {
        let Some(runtime) = runtime.filter(|_| !state.supervisor.is_running()) else {
            return;
        };
        let id = state.supervisor.begin();
        state.runtime = Some(runtime.clone());
        // Unlocked, because a runtime that is shutting down drops the task inside `spawn`.
        drop(state);
        let engine = Arc::clone(self);
        let task = runtime.spawn(RefillTask { engine, id }.run());
        lock(&self.state).supervisor.attach(id, task.abort_handle());
    }
}

struct RefillTask<S: BlockSource> {
    engine: Arc<Engine<S>>,
    id: TaskId,
}

impl<S: BlockSource> Drop for RefillTask<S> {
    fn drop(&mut self) {
        if let Some(state) = self.state() {
            cancel_refill(state);
        }
    }
}

impl<S: BlockSource> RefillTask<S> {
    /// The engine's state, unless this task has ended or been replaced.
    fn state(&self) -> Option<MutexGuard<'_, State<S::Scale>>> {
        let state = lock(&self.engine.state);
        state.supervisor.is_current(self.id).then_some(state)
    }

    async fn run(self) {
        let (counter, limit) = (self.engine.name(), self.engine.base.timeout);
        let (mut last_success, mut backoff) = (Instant::now(), Backoff::new(limit));
        let mut max_waiters = usize::MAX;
        while let Some(plan) = self.plan(max_waiters, last_success.elapsed() < limit) {
            max_waiters = usize::MAX;
            let span = tracing::debug_span!("refill", counter, wanted = plan.demand.wanted);
            let reserve = self.engine.source.reserve(plan.demand);
            match timeout(limit, reserve).instrument(span.clone()).await {
                Ok(Ok(delivery)) => {
                    span.in_scope(|| self.deliver(&plan, delivery));
                    (last_success, backoff) = (Instant::now(), Backoff::new(limit));
                }
                Ok(Err(error)) if error.is_retryable() => {
                    self.note_failure(Some(error));
                    backoff.pause().await;
                }
                // There may still be enough for some of the waiters.
                Ok(Err(error)) if is_about_size(&error) && plan.served_waiters > 1 => {
                    max_waiters = plan.served_waiters / 2;
                }
                Ok(Err(error)) => self.fail_waiters(&plan, &error),
                Err(_elapsed) => self.note_failure(None),
            }
        }
    }

    /// Sizes the next reservation, or ends the task if none is needed.
    ///
    /// A prefetch is given up once it has failed for a whole timeout, unless a handle that still
    /// exists is to keep more in hand than it has.
    fn plan(&self, max_waiters: usize, is_in_time: bool) -> Option<Plan<S::Scale>> {
        let engine = &self.engine;
        let mut state = self.state()?;
        state.waiters.retain(|waiter| !waiter.reply.is_closed());
        let queued_waiters = state.waiters.len();
        let must_go_on =
            || state.is_below_at_least(&engine.window) && Arc::strong_count(engine) > 1;
        if queued_waiters == 0 && !(state.prefetch_due && (is_in_time || must_go_on())) {
            state.supervisor.end();
            return None;
        }
        let held = state.held.count(&engine.window);
        let (mut needed, mut unclaimed) = (0_u64, held);
        for waiter in state.waiters.iter().take(max_waiters) {
            let covered = match waiter.need {
                Need::Scattered(count) => count.min(unclaimed),
                Need::Consecutive(_) | Need::Readiness => 0,
            };
            unclaimed -= covered;
            needed = needed.saturating_add(waiter.need.count() - covered);
        }
        let at_us = engine.base.time.monotonic_us();
        Some(Plan {
            demand: Demand {
                needed,
                wanted: state.sizing.wanted(needed, unclaimed, at_us),
                last_held: state.held.last(&engine.window),
            },
            served_waiters: max_waiters.min(queued_waiters),
            queued_waiters,
            held,
            at_us,
        })
    }

    fn deliver(&self, plan: &Plan<S::Scale>, delivery: Delivery<S::Scale>) {
        let Delivery { blocks, room } = delivery;
        let (engine, counter) = (&self.engine, self.engine.name());
        let reserved: u64 = blocks.iter().map(Block::len).sum();
        tracing::debug!(counter, reserved, "refilled");
        let Some(mut state) = self.state() else {
            return;
        };
        state.supervisor.attempt_ended();
        state.stats.refills += 1;
        (state.stats.headroom, state.stats.span) = (room.left, room.span);
        state.sizing.refilled(reserved, plan.held, plan.at_us);
        let valid = blocks
            .into_iter()
            .filter_map(|it| engine.source.still_valid(it));
        valid.for_each(|block| state.held.push(block));
        // A waiter that has gone still takes its share. Passing it to a later caller would break
        // the order between processes that a refill of one promises.
        let mut served = Vec::new();
        for waiter in std::mem::take(&mut state.waiters) {
            match state.serve(&engine.window, waiter.need) {
                Some(blocks) if waiter.reply.is_closed() => state.held.count_as_gap(&blocks),
                Some(blocks) => served.push((waiter.reply, blocks)),
                None => state.waiters.push_back(waiter),
            }
        }
        // A range is rounded up to whole hi values, which can leave too much. This also ends the open
        // window, which may reach past the point where the next prefetch is due.
        let at_most = state.sizing.at_most();
        state.held.truncate(&engine.window, at_most);
        state.prefetch_due = room.left > 0 && state.is_below_at_least(&engine.window);
        let warned = std::mem::replace(&mut state.warned_of_end, room.is_low());
        drop(state);
        if room.is_low() && !warned {
            tracing::warn!(counter, left = room.left, "the counter is nearing its end");
        }
        for (reply, blocks) in served {
            let _ = reply.send(Ok(blocks));
        }
    }

    /// Notes an attempt that will be repeated. `None` is one that timed out.
    fn note_failure(&self, error: Option<Error>) {
        let Some(mut state) = self.state() else {
            return;
        };
        state.stats.failures += 1;
        let failure = state.supervisor.attempt_failed(error);
        drop(state);
        failure.log(self.engine.name(), "a refill failed or timed out");
    }

    /// Passes a permanent error to the waiters that the failed attempt was made for. Waiters that
    /// came later get an attempt of their own, and so do those that want fewer values than the
    /// first, if the error is that it wanted too many.
    fn fail_waiters(&self, plan: &Plan<S::Scale>, error: &Error) {
        let (engine, counter) = (&self.engine, self.engine.name());
        tracing::debug!(counter, %error, "a refill was refused");
        // The source may have learned that what is held is no longer safe.
        engine.discard_stale();
        let Some(mut state) = self.state() else {
            return;
        };
        state.supervisor.attempt_ended();
        state.stats.failures += 1;
        state.prefetch_due = false;
        state.prefetch_after_us = engine.base.time.monotonic_us() + PREFETCH_REST_US;
        let first = state.waiters.front().filter(|_| is_about_size(error));
        let too_many = first.map_or(0, |waiter| waiter.need.count());
        for (place, waiter) in std::mem::take(&mut state.waiters).into_iter().enumerate() {
            if place < plan.queued_waiters && waiter.need.count() >= too_many {
                let _ = waiter.reply.send(Err(error.clone()));
            } else {
                state.waiters.push_back(waiter);
            }
        }
    }
}

fn is_about_size(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Exhausted | ErrorKind::RateLimited)
}
