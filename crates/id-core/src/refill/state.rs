//! What callers and the refill task share, under the engine's lock.

use std::collections::VecDeque;
use std::sync::MutexGuard;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::colocation::Colocation;
use super::held::HeldBlocks;
use super::{Block, Scale, Sizing};
use crate::clock::Time;
use crate::draw::Window;
use crate::store::Freshness;
use crate::supervisor::Supervisor;
use crate::{Result, Stats};

pub(super) struct State<T> {
    pub held: HeldBlocks<T>,
    pub sizing: Sizing,
    pub waiters: VecDeque<Waiter<T>>,
    pub supervisor: Supervisor,
    /// Where the last refill task ran. A caller that may not wait has the next one run there too.
    pub runtime: Option<Handle>,
    /// Whether too little is held. A refill task that is about to end then goes on.
    pub prefetch_due: bool,
    /// After a permanent error, no prefetch starts before this monotonic time.
    pub prefetch_after_us: i64,
    pub warned_of_end: bool,
    /// Whether a permanent error was logged, and nothing has succeeded since.
    pub warned_of_refusal: bool,
    /// Boxed, so that a handle on any other store does not pay for it.
    pub colocation: Option<Box<Colocation>>,
    pub stats: Stats,
}

pub(super) struct Waiter<T> {
    pub need: Need,
    pub reply: oneshot::Sender<Result<Vec<Block<T>>>>,
}

/// What a caller is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// One block of exactly this many values.
    Consecutive(u64),
    /// This many values, from any blocks. After a refill the caller takes what there is, so that
    /// smaller draws cannot keep it waiting for ever.
    Scattered(u64),
    /// That a value is held. The caller takes none.
    Readiness,
}

impl Need {
    pub fn count(self) -> u64 {
        match self {
            Self::Consecutive(count) | Self::Scattered(count) => count,
            Self::Readiness => 0,
        }
    }
}

impl<T: Scale> State<T> {
    /// Drops the values that have expired, and brings the recent demand up to date.
    pub fn catch_up(&mut self, window: &Window, time: &Time) {
        if let (Some(colocation), Some(demand)) =
            (&mut self.colocation, self.sizing.recent_demand())
        {
            self.held.keep_last(window, colocation.unexpired(time));
            let were_waiting = self.waiters.iter().any(|waiter| !waiter.reply.is_closed());
            demand.advance(time.monotonic_us(), were_waiting, self.held.issued(window));
        }
    }

    pub fn freshness(&self, time: &Time) -> Freshness {
        (self.colocation.as_ref()).map_or(Freshness::Fresh, |colocation| colocation.freshness(time))
    }

    pub fn note_call(&mut self, count: u64) {
        if let Some(demand) = self.sizing.recent_demand() {
            demand.note_call(count);
        }
    }

    pub fn set_missed(&mut self, has_miss: bool) {
        if let Some(demand) = self.sizing.recent_demand() {
            demand.set_missed(has_miss);
        }
    }

    /// Takes one value, and offers those after it through the window. The window ends where a
    /// prefetch is due, so that a draw comes back here to start it.
    pub fn take_one(&mut self, window: &Window) -> Option<i64> {
        let low_water = self.sizing.low_water();
        self.held.next(window, |held| match low_water {
            None => held,
            Some(low) if held > low => held - low,
            // A prefetch is due already: come back often, to give its task a turn.
            Some(_) => held.div_ceil(16),
        })
    }

    /// Takes what a caller needs, if it is held.
    pub fn serve(&mut self, window: &Window, need: Need) -> Option<Vec<Block<T>>> {
        match need {
            Need::Consecutive(count) => Some(vec![self.held.take(window, count, count)?]),
            _ if self.held.count(window) == 0 => None,
            Need::Scattered(count) => Some(self.held.take_scattered(window, count)),
            Need::Readiness => Some(Vec::new()),
        }
    }

    /// As [`serve`](Self::serve), but never gives only a part.
    pub fn serve_whole(&mut self, window: &Window, need: Need) -> Option<Vec<Block<T>>> {
        let enough = self.held.count(window) >= need.count();
        enough.then(|| self.serve(window, need))?
    }

    /// Whether the first `count` waiters lack only a confirmation, and no values.
    pub fn holds_enough_for_waiters(&mut self, window: &Window, count: usize) -> bool {
        let needs = || self.waiters.iter().take(count).map(|waiter| waiter.need);
        let needed = needs().fold(0_u64, |sum, need| sum.saturating_add(need.count().max(1)));
        if needs().any(|need| matches!(need, Need::Consecutive(2..))) {
            let first = self.held.first(window);
            first.is_some_and(|block| block.len() >= needed)
        } else {
            self.held.count(window) >= needed
        }
    }

    pub fn set_confirmation_due(&mut self, is_due: bool) {
        if let Some(colocation) = &mut self.colocation {
            colocation.is_due = is_due;
        }
    }

    pub fn is_confirmation_due(&self) -> bool {
        (self.colocation.as_ref()).is_some_and(|colocation| colocation.is_due)
    }

    pub fn is_worth_confirming(&self) -> bool {
        (self.colocation.as_ref()).is_some_and(|colocation| colocation.is_worth_confirming())
    }

    /// Whether a prefetch is due.
    pub fn is_low(&self, window: &Window, time: &Time) -> bool {
        let is_ending = || (self.colocation.as_ref()).is_some_and(|it| it.is_ending(time));
        let low_water = self.sizing.low_water();
        low_water.is_some_and(|low| self.held.count(window) <= low || is_ending())
    }

    /// Whether less is held than [`at_least`](crate::Refill::at_least) asks for, and more fits.
    pub fn is_below_at_least(&self, window: &Window) -> bool {
        let held = self.held.count(window);
        held < self.sizing.at_least() && Some(held) <= self.sizing.low_water()
    }
}

/// Stops the refill task. Its waiters wake up, and queue again for a new one.
pub(super) fn cancel_refill<T>(mut state: MutexGuard<'_, State<T>>) {
    let task = state.supervisor.end();
    let waiters = std::mem::take(&mut state.waiters);
    drop(state);
    drop(waiters);
    if let Some(task) = task {
        task.abort();
    }
}
