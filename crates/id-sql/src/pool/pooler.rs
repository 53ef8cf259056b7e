//! Getting a server connection from a pooler, when callers hold all of them and wait for us.
//!
//! Nothing shows a pooler until a request goes unanswered. The next connection then sends only
//! `BEGIN`, which a server answers at once and a full pooler does not.
//!
//! 1. That `BEGIN` keeps its place in the pooler's queue, whoever gives up meanwhile.
//! 2. Once it has waited a third of the timeout, callers are turned away, so that the queue moves.
//!    For one timeout more they are turned away at once. Otherwise the callers of several stores
//!    would take turns to fill the pool, each for long enough that the others' IDs expire.
//! 3. The server connection that it gets is a *seat*. For a while, all the store's work goes through
//!    one, and a seat is kept a little past each transaction.
//! 4. Only one store keeps its seat until its next renewal, or several could take the whole pool. An
//!    advisory lock says which.

use std::sync::Arc;
use std::time::Duration;

use id_core::Error;
use id_core::internal::lock;
use tokio::time::{Instant, sleep, timeout};

use super::{Opening, Pool, State, spawn, task_ended};
use crate::fault::Fault;
use crate::session::{Seat, Session};

/// A `BEGIN` that takes this much longer than a login has been in a queue.
const NOTICEABLE_WAIT: Duration = Duration::from_millis(100);
/// How long the store uses seats after that.
const CROWDED_FOR: Duration = Duration::from_secs(600);
/// The least that a caller waits before it is turned away.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// Longer than a busy handle goes between requests. It is well short of a confirmation, so that the
/// callers whom the seat has kept out still find their IDs good.
const FIRST_SEAT_KEPT: Duration = Duration::from_millis(300);
/// Long enough for a request that follows from the last.
const FURTHER_SEAT_KEPT: Duration = Duration::from_millis(20);
/// After this many timeouts, a pooler that is silent may be dead.
const TIMEOUTS_IN_QUEUE: u32 = 4;

pub(super) const OWN_POOL: &str = "behind a pooler such as PgBouncer, give the store a pool of its \
     own, since callers that wait for an ID inside their transactions can hold every server \
     connection";

#[derive(Default)]
pub(super) struct Pooler {
    /// Whether a request has gone unanswered, and no `BEGIN` has shown why.
    pub is_suspected: bool,
    crowded_until: Option<Instant>,
    /// When the `BEGIN` was sent that is waiting now.
    pub queued_since: Option<Instant>,
    /// When a `BEGIN` was last seen to have waited a third of the timeout.
    jammed_at: Option<Instant>,
    seat_uses: u64,
}

impl Pooler {
    pub fn is_crowded(&self) -> bool {
        self.crowded_until
            .is_some_and(|until| Instant::now() < until)
    }

    pub fn calls_for_a_seat(&self) -> bool {
        self.is_suspected || self.is_crowded()
    }

    fn turns_callers_away(&mut self, timeout: Duration) -> bool {
        let Some(waited) = self.queued_since.map(|since| since.elapsed()) else {
            return false;
        };
        if waited > timeout / 3 {
            self.jammed_at = Some(Instant::now());
        }
        waited > SHORTEST_WAIT && self.jammed_at.is_some_and(|at| at.elapsed() < timeout)
    }
}

impl Pool {
    /// Leaves a seated connection among the idle ones. The task outlives this call.
    pub(super) async fn get_seat(
        self: &Arc<Self>,
        opening: Opening,
        keep_seat: Vec<String>,
    ) -> Result<Opening, Fault> {
        let pool = Arc::clone(self);
        let task = async move {
            let session = pool.queue_for_seat(keep_seat).await?;
            let seat = session.seat;
            lock(&pool.state).idle.push(session);
            pool.leave_seat_later(seat);
            Ok(opening)
        };
        tokio::spawn(task).await.map_err(|_| task_ended())?
    }

    async fn queue_for_seat(&self, keep_seat: Vec<String>) -> Result<Session, Fault> {
        let began = Instant::now();
        let idle = lock(&self.state).take_idle();
        let is_new = idle.is_none();
        let mut session = match idle {
            Some(session) => session,
            None => {
                let connect = self.driver.connect_without_statements();
                self.within(1, self.log_in(connect)).await?
            }
        };
        let (login, sent) = (began.elapsed(), Instant::now());
        lock(&self.state).pooler.queued_since = Some(sent);
        // Only a login has shown that the pooler is alive.
        let timeouts = if is_new { TIMEOUTS_IN_QUEUE } else { 1 };
        let seated = self.within(timeouts, session.take_seat(keep_seat)).await;
        lock(&self.state).pooler.queued_since = None;
        match seated {
            Err(fault) if fault.error.is_retryable() => return Err(fault),
            // A role that may not take the lock does without a seat.
            Err(_) => {}
            Ok(()) if is_new && sent.elapsed() > login + NOTICEABLE_WAIT => {
                lock(&self.state).pooler.crowded_until = Some(Instant::now() + CROWDED_FOR);
            }
            Ok(()) => {}
        }
        lock(&self.state).pooler.is_suspected = false;
        if is_new && let Err(fault) = self.within(1, self.sql.prepare(&mut session)).await {
            // It may be a standby, which only an ordinary login passes over.
            lock(&self.state).pooler.crowded_until = None;
            return Err(fault);
        }
        Ok(session)
    }

    async fn within<T>(
        &self,
        timeouts: u32,
        step: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let result = timeout(timeouts * self.timeout, step).await;
        result.unwrap_or_else(|_| Err(self.timed_out().into()))
    }

    /// Resolves once callers are to be turned away.
    pub(super) async fn until_full(&self) -> Error {
        loop {
            sleep(SHORTEST_WAIT).await;
            if lock(&self.state).pooler.turns_callers_away(self.timeout) {
                return Error::full_pool("it has no server connection to spare")
                    .with_remedy(OWN_POOL);
            }
        }
    }

    /// Gives the idle seat back to the pooler, unless it is used again first.
    pub(super) fn leave_seat_later(self: &Arc<Self>, seat: Option<Seat>) {
        let kept = match seat {
            Some(Seat::First) => FIRST_SEAT_KEPT,
            Some(Seat::Further) => FURTHER_SEAT_KEPT,
            None => return,
        };
        let uses = {
            let pooler = &mut lock(&self.state).pooler;
            pooler.seat_uses += 1;
            pooler.seat_uses
        };
        let pool = Arc::clone(self);
        spawn(async move {
            sleep(kept).await;
            let is_unused = |state: &State| state.pooler.seat_uses == uses;
            if !is_unused(&lock(&pool.state)) {
                return;
            }
            let _opening = pool.opening.lock().await;
            let seated = {
                let state = &mut *lock(&pool.state);
                let place = state.idle.iter().position(|idle| idle.seat.is_some());
                place
                    .filter(|_| is_unused(state))
                    .map(|place| state.idle.remove(place))
            };
            if let Some(mut session) = seated
                && pool.within(1, session.leave_seat()).await.is_ok()
            {
                lock(&pool.state).idle.push(session);
            }
        });
    }
}
