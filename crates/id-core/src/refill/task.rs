//! The task that asks the source. It lives only while a caller waits, or a prefetch or a
//! confirmation is due.

use std::sync::{Arc, MutexGuard};

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::state::{Need, State, cancel_refill};
use super::{Block, BlockSource, Delivery, Demand, Engine};
use crate::clock::SECOND_US;
use crate::lock::lock;
use crate::retry::Backoff;
use crate::store::{Freshness, ServerRun};
use crate::supervisor::TaskId;
use crate::{Error, ErrorKind};

/// How long prefetch rests after a permanent error. Callers with nothing to draw still ask.
const PREFETCH_REST_US: i64 = SECOND_US;

/// One request to make, and what was known when it was planned.
struct Plan<T> {
    /// `None` only confirms the server's run.
    demand: Option<Demand<T>>,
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

    /// At cache 1 every draw spawns this, so it is kept small: what is rare is boxed.
    async fn run(self) {
        let limit = self.engine.base.timeout;
        let mut last_success = Instant::now();
        let mut is_in_time = true;
        let mut backoff = None;
        let mut max_waiters = usize::MAX;
        loop {
            let Some(ref plan) = self.plan(max_waiters, is_in_time) else {
                return;
            };
            max_waiters = usize::MAX;
            let wanted = plan.demand.map_or(0, |demand| demand.wanted);
            let span = tracing::debug_span!("refill", counter = self.engine.name(), wanted);
            let request = match &plan.demand {
                Some(demand) => self.engine.source.reserve(demand).left_future(),
                None => self.engine.source.confirm().boxed().right_future(),
            };
            let mut pauses = false;
            match timeout(limit, request).instrument(span.clone()).await {
                Ok(Ok(delivery)) => {
                    span.in_scope(|| self.deliver(plan, delivery));
                    last_success = Instant::now();
                    is_in_time = true;
                    backoff = None;
                    continue;
                }
                Ok(Err(error)) if error.is_full_pool() => self.turn_waiters_away(error),
                Ok(Err(error)) if error.is_retryable() => {
                    self.note_failure(Some(error));
                    pauses = true;
                }
                // There may still be enough for some of the waiters.
                Ok(Err(error)) if is_about_size(&error) && plan.served_waiters > 1 => {
                    max_waiters = plan.served_waiters / 2;
                }
                Ok(Err(error)) => self.fail_waiters(plan, &error),
                Err(_elapsed) => self.note_failure(None),
            }
            if pauses {
                let backoff = backoff.get_or_insert_with(|| Box::new(Backoff::new(limit)));
                backoff.pause().await;
            }
            is_in_time = last_success.elapsed() < limit;
        }
    }

    /// Plans the next request, or ends the task if none is needed.
    ///
    /// A prefetch is given up once it has failed for a whole timeout, unless a handle that still
    /// exists is to keep more in hand than it has.
    fn plan(&self, max_waiters: usize, is_in_time: bool) -> Option<Plan<S::Scale>> {
        let engine = &self.engine;
        let mut state = self.state()?;
        state.catch_up(&engine.window, &engine.base.time);
        state.waiters.retain(|waiter| !waiter.reply.is_closed());
        let queued_waiters = state.waiters.len();
        let must_go_on =
            || state.is_below_at_least(&engine.window) && Arc::strong_count(engine) > 1;
        let prefetches = state.prefetch_due && (is_in_time || must_go_on());
        let only_confirms = if queued_waiters > 0 {
            state.is_worth_confirming()
                && state.holds_enough_for_waiters(&engine.window, max_waiters)
        } else if prefetches {
            false
        } else if state.is_confirmation_due() && is_in_time {
            true
        } else {
            state.supervisor.end();
            return None;
        };
        let held = state.held.count(&engine.window);
        let mut needed = 0_u64;
        let mut unclaimed = held;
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
            demand: (!only_confirms).then(|| Demand {
                needed,
                wanted: state.sizing.wanted(needed, unclaimed, at_us),
                last_held: state.held.last(&engine.window),
            }),
            served_waiters: max_waiters.min(queued_waiters),
            queued_waiters,
            held,
            at_us,
        })
    }

    fn deliver(&self, plan: &Plan<S::Scale>, delivery: Delivery<S::Scale>) {
        let Delivery { blocks, room, run } = delivery;
        let engine = &self.engine;
        let counter = self.engine.name();
        let reserved: u64 = blocks.iter().map(Block::len).sum();
        tracing::debug!(counter, reserved, "refilled");
        let Some(mut state) = self.state() else {
            return;
        };
        state.supervisor.attempt_ended();
        state.warned_of_refusal = false;
        state.stats.headroom = room.left;
        state.stats.span = room.span;
        if plan.demand.is_some() {
            state.stats.refills += 1;
            state.sizing.refilled(reserved, plan.held, plan.at_us);
        }
        // Before the new blocks are added, since a late one still serves those who asked for it.
        state.catch_up(&engine.window, &engine.base.time);
        let new_run = run.filter(|&run| self.note_run(&mut state, run, reserved));
        let valid = blocks
            .into_iter()
            .filter_map(|block| engine.source.still_valid(block));
        valid.for_each(|block| state.held.push(block));
        // A waiter that has gone still takes its share. Passing it to a later caller would break
        // the order between processes that a refill of one promises.
        let mut served = Vec::new();
        let may_serve = self.waiters_that_may_be_served(&mut state, plan);
        for place in 0..state.waiters.len() {
            let Some(waiter) = state.waiters.pop_front() else {
                break;
            };
            if place >= may_serve {
                state.waiters.push_back(waiter);
                continue;
            }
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
        if let Some((run, confirmation)) = new_run.zip(engine.source.confirmation()) {
            confirmation.announce(run, counter);
        }
        if room.is_low() && !warned {
            tracing::warn!(counter, left = room.left, "the counter is nearing its end");
        }
        for (reply, blocks) in served {
            let _ = reply.send(Ok(blocks));
        }
    }

    /// Notes the run that a reply named. If it is another, discards what is held and returns true.
    fn note_run(&self, state: &mut State<S::Scale>, run: ServerRun, reserved: u64) -> bool {
        let colocation = state.colocation.as_mut();
        let is_new = colocation.is_some_and(|colocation| colocation.note_delivery(run, reserved));
        if is_new {
            state.held.truncate(&self.engine.window, 0);
            state.stats.recoveries += 1;
        }
        is_new
    }

    /// A reply that took too long serves only the callers who were waiting before it was asked for.
    fn waiters_that_may_be_served(
        &self,
        state: &mut State<S::Scale>,
        plan: &Plan<S::Scale>,
    ) -> usize {
        if state.freshness(&self.engine.base.time) != Freshness::Expired {
            return usize::MAX;
        }
        if let Some(colocation) = &mut state.colocation {
            colocation.last_late_reply = Some(Instant::now());
        }
        // While the store is this slow, spare values would expire on their way.
        if let Some(demand) = state.sizing.recent_demand() {
            demand.forget();
        }
        plan.queued_waiters
    }

    /// Fails every waiter, since the request may be waiting for the connections that they hold. The
    /// task goes on, so that a block is there when they come back.
    fn turn_waiters_away(&self, error: Error) {
        self.note_failure(Some(error.clone()));
        let Some(mut state) = self.state() else {
            return;
        };
        state.sizing.pool_was_full();
        let (window, time) = (&self.engine.window, &self.engine.base.time);
        state.catch_up(window, time);
        let holds_values = state.held.count(window) > 0;
        state.prefetch_due =
            state.sizing.may_hold_values() && (!holds_values || state.is_low(window, time));
        let is_due = holds_values && state.is_worth_confirming();
        state.set_confirmation_due(is_due);
        for waiter in state.waiters.drain(..) {
            let _ = waiter.reply.send(Err(error.clone()));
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
        let engine = &self.engine;
        let counter = self.engine.name();
        tracing::debug!(counter, %error, "a refill was refused");
        // The source may have learned that what is held is no longer safe.
        engine.discard_stale();
        let Some(mut state) = self.state() else {
            return;
        };
        state.supervisor.attempt_ended();
        state.stats.failures += 1;
        state.prefetch_due = false;
        if plan.demand.is_none() {
            state.set_confirmation_due(false);
        }
        // No caller hears of it while IDs are held, and by then it is too late to act calmly.
        let warns = plan.queued_waiters == 0 && !is_about_size(error) && !state.warned_of_refusal;
        state.warned_of_refusal |= warns;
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
        drop(state);
        if warns {
            tracing::warn!(counter, %error, "a refill was refused, so draws will fail once no ID is held");
        }
    }
}

fn is_about_size(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Exhausted | ErrorKind::RateLimited)
}
