//! The task that asks the store. It lives only while a caller waits or a prefetch is due.

use std::sync::{Arc, MutexGuard};

use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use super::{Engine, Fetched, State, Supply, cancel_refill};
use crate::clock::SECOND_US;
use crate::counter::Snapshot;
use crate::lock::lock;
use crate::retry::{Backoff, ROUNDS, contended, runtime};
use crate::store::Revision;
use crate::{Error, ErrorKind, Result};

/// How long prefetch rests after it failed for good. Callers with nothing to draw still ask.
const PREFETCH_REST_US: i64 = SECOND_US;

pub(super) struct RunningTask {
    id: u64,
    task: Option<AbortHandle>,
}

impl RunningTask {
    pub fn abort(self) {
        if let Some(task) = self.task {
            task.abort();
        }
    }
}

/// One reservation to make.
struct Order {
    needed: u64,
    most: u64,
    /// How much of `needed` what is held covers, if the record is still as `last_grant` left it.
    tail: u64,
    last_grant: Option<(Revision, i64)>,
    /// The first `batch` of the `queued` waiters are those it is sized for.
    batch: usize,
    queued: usize,
    held: u64,
    at_us: i64,
}

impl<S: Supply> Engine<S> {
    pub(super) fn launch(self: &Arc<Self>, mut state: MutexGuard<'_, State<S::Scale>>) {
        let Ok(runtime) = runtime() else { return };
        state.progress += 1;
        let id = state.progress;
        state.refill = Some(RunningTask { id, task: None });
        // Unlocked, because a runtime that is shutting down drops the task inside `spawn`.
        drop(state);
        let engine = Arc::clone(self);
        let task = runtime
            .spawn(RefillTask { engine, id }.run())
            .abort_handle();
        if let Some(refill) = lock(&self.state).refill.as_mut().filter(|it| it.id == id) {
            refill.task = Some(task);
        }
    }
}

struct RefillTask<S: Supply> {
    engine: Arc<Engine<S>>,
    id: u64,
}

impl<S: Supply> Drop for RefillTask<S> {
    fn drop(&mut self) {
        if let Some(state) = self.state() {
            cancel_refill(state);
        }
    }
}

impl<S: Supply> RefillTask<S> {
    /// The engine's state, unless this refill has ended or been replaced.
    fn state(&self) -> Option<MutexGuard<'_, State<S::Scale>>> {
        let state = lock(&self.engine.state);
        (state.refill.as_ref()?.id == self.id).then_some(state)
    }

    async fn run(self) {
        let patience = self.engine.timeout();
        let (mut began, mut backoff) = (Instant::now(), Backoff::new(patience));
        let mut batch = usize::MAX;
        while let Some(order) = self.plan(batch, began.elapsed() < patience) {
            batch = usize::MAX;
            match timeout(patience, self.fetch(&order)).await {
                Ok(Ok((snapshot, fetched))) => {
                    self.deliver(&order, snapshot, fetched);
                    (began, backoff) = (Instant::now(), Backoff::new(patience));
                }
                Ok(Err(error)) if error.is_retryable() => {
                    self.note_failure(Some(error));
                    backoff.pause().await;
                }
                // Some of the waiters may still fit.
                Ok(Err(error)) if is_about_size(&error) && order.batch > 1 => {
                    batch = order.batch / 2;
                }
                Ok(Err(error)) => self.refuse(&order, &error),
                Err(_elapsed) => self.note_failure(None),
            }
        }
    }

    /// Sizes the next reservation, or ends the refill if none is needed.
    fn plan(&self, batch: usize, may_prefetch: bool) -> Option<Order> {
        let engine = &self.engine;
        let mut state = self.state()?;
        state.waiters.retain(|waiter| !waiter.reply.is_closed());
        let queued = state.waiters.len();
        if queued == 0 && !(may_prefetch && state.prefetch_due) {
            state.refill = None;
            return None;
        }
        let counts = state.waiters.iter().take(batch).map(|waiter| waiter.count);
        let needed = counts.fold(0, u64::saturating_add);
        let (held, at_us) = (state.held_blocks.held(&engine.window), engine.now_us());
        Some(Order {
            needed,
            most: state.sizing.order(needed, held, at_us),
            tail: state.held_blocks.tail(&engine.window),
            last_grant: state.last_grant,
            batch: batch.min(queued),
            queued,
            held,
            at_us,
        })
    }

    async fn fetch(&self, order: &Order) -> Result<(Snapshot, Fetched<S>)> {
        let supply = &self.engine.supply;
        let mut cached = self.state().and_then(|mut state| state.snapshot.take());
        for _ in 0..ROUNDS {
            let was_cached = cached.is_some();
            let snapshot = match cached.take() {
                Some(snapshot) => snapshot,
                None => supply.load().await?,
            };
            // Only a fresh read shows that the new block will adjoin what is held.
            let adjoins =
                !was_cached && order.last_grant == Some((snapshot.revision, snapshot.mark));
            let least = order
                .needed
                .saturating_sub(if adjoins { order.tail } else { 0 });
            match supply.reserve(&snapshot, least.max(1), order.most).await {
                Ok(Some(fetched)) => return Ok((snapshot, fetched)),
                Ok(None) => {}
                // Someone may have restarted or altered the counter since.
                Err(error) if was_cached && is_about_size(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Err(contended())
    }

    fn deliver(&self, order: &Order, snapshot: Snapshot, fetched: Fetched<S>) {
        let Fetched { block, mark, room } = fetched;
        let (engine, counter) = (&self.engine, self.engine.name());
        tracing::debug!(counter, reserved = block.len(), "refilled");
        let Some(mut guard) = self.state() else {
            return;
        };
        let state = &mut *guard;
        state.progress += 1;
        state.last_error = None;
        state.prefetch_due = false;
        state.last_grant = Some((snapshot.revision, mark));
        state.snapshot = Some(Snapshot { mark, ..snapshot });
        state.stats.refills += 1;
        state.stats.headroom = room.left;
        state.sizing.refilled(block.len(), order.held, order.at_us);
        if let Some(block) = engine.supply.still_valid(block) {
            state.held_blocks.push(block);
        }
        // A waiter that has gone still takes its share. Passing it to a later caller would break
        // the order between processes that a refill of one promises.
        let mut served = Vec::new();
        for waiter in std::mem::take(&mut state.waiters) {
            match state
                .held_blocks
                .take(&engine.window, waiter.count, waiter.count)
            {
                Some(block) => served.push((waiter.reply, block)),
                None => state.waiters.push_back(waiter),
            }
        }
        let warned = std::mem::replace(&mut state.warned_of_end, room.is_low());
        drop(guard);
        if room.is_low() && !warned {
            tracing::warn!(counter, left = room.left, "the counter is nearing its end");
        }
        for (reply, block) in served {
            let _ = reply.send(Ok(block));
        }
    }

    /// Notes an attempt that will be repeated. `None` is one that timed out.
    fn note_failure(&self, error: Option<Error>) {
        let Some(mut state) = self.state() else {
            return;
        };
        state.progress += 1;
        state.stats.failures += 1;
        let first = state.last_error.is_none();
        state.last_error = error.clone().or(state.last_error.take());
        drop(state);
        let (counter, error) = (self.engine.name(), error.map(tracing::field::display));
        if first {
            tracing::warn!(counter, error, "a refill failed or timed out; retrying");
        } else {
            tracing::debug!(counter, error, "a refill failed again");
        }
    }

    /// Gives a permanent error to the waiters it is true of. Later ones get an attempt of their own.
    fn refuse(&self, order: &Order, error: &Error) {
        let (engine, counter) = (&self.engine, self.engine.name());
        tracing::debug!(counter, %error, "a refill was refused");
        let Some(mut state) = self.state() else {
            return;
        };
        state.progress += 1;
        state.stats.failures += 1;
        state.last_error = None;
        state.prefetch_due = false;
        state.prefetch_after_us = engine.now_us() + PREFETCH_REST_US;
        let too_many = state.waiters.front().filter(|_| is_about_size(error));
        let too_many = too_many.map_or(0, |waiter| waiter.count);
        for (place, waiter) in std::mem::take(&mut state.waiters).into_iter().enumerate() {
            if place < order.queued && waiter.count >= too_many {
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
