//! The in-memory side of a Snowflake: issues IDs within whatever lease it has been given.
//!
//! The rest of the current tick is offered through a lock-free window, which draws may use until the
//! coarse clock moves.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use tokio::time::Instant;

use super::cursor::{Cursor, LeasedTicks, Step};
use super::timeline::{Reading, Timeline};
use crate::Layout;
use crate::clock::{Time, duration};
use crate::counter::{Counter, Snapshot};
use crate::draw::{MissedTicket, TicketRange, Window};
use crate::fork::Process;
use crate::lock::lock;
use crate::model::Run;
use crate::store::{Confirmation, Freshness, ServerRun};
use crate::{Error, ErrorKind, Result, Stats};

/// An ID's tick ended at most 10 ms ago. This keeps 1 ms of that in hand.
const MAX_AGE_US: i64 = 9_000;

/// A lease, and what is needed to renew it or hand it back.
#[derive(Clone)]
pub(super) struct HeldLease {
    pub lease: LeasedTicks,
    pub renew_at_us: i64,
    /// The slot's record, as the grant left it.
    pub record: Option<Snapshot>,
}

impl HeldLease {
    /// The run of the colocated server that granted it.
    pub fn run(&self) -> Option<ServerRun> {
        self.record.as_ref()?.seen.run
    }
}

pub(super) enum Draw {
    Ready {
        run: Run,
        renewal_due: bool,
    },
    Wait(Duration),
    /// There is none, or the run that granted it must first be confirmed.
    NoLease,
}

pub(super) struct Issuer {
    window: Window,
    pub process: Process,
    /// The clock's coarse time when the window opened.
    coarse_time: AtomicU64,
    time: Time,
    pub layout: Layout,
    pub timeout: Duration,
    lag_us: i64,
    source: TimeSource,
    /// `None` unless the counter is colocated.
    pub confirmation: Option<Confirmation>,
    state: Mutex<State>,
}

struct State {
    timeline: Timeline,
    cursor: Cursor,
    offered: Option<TicketRange>,
    held_lease: Option<HeldLease>,
    /// Whether a draw has found the confirmation aging or expired.
    wants_confirmation: bool,
    closed: bool,
    stats: Stats,
}

impl State {
    fn count_issued(&mut self, ids: u64) {
        self.cursor.used += ids;
        self.stats.issued += ids;
    }
}

/// Where a generator's "now" comes from.
pub(super) enum TimeSource {
    /// This machine's clock, with nobody to ask about a leap.
    Local,
    /// This machine's clock. The renewer asks the store before it believes a leap.
    LocalChecked,
    /// The store's clock, on a guarded counter.
    Store(Counter),
}

fn reading(time: &Time) -> Reading {
    Reading {
        wall_us: time.wall_us(),
        monotonic_us: time.monotonic_us(),
    }
}

/// The time of day, unless both of two readings are wild.
pub(super) fn local_now_us(time: &Time) -> i64 {
    time.wall_us().min(time.wall_us())
}

impl Issuer {
    pub fn new(
        layout: Layout,
        time: Time,
        timeout: Duration,
        source: TimeSource,
        confirmation: Option<Confirmation>,
    ) -> Self {
        let state = State {
            timeline: Timeline::new(reading(&time), reading(&time)),
            cursor: Cursor::default(),
            offered: None,
            held_lease: None,
            wants_confirmation: false,
            closed: false,
            stats: Stats::default(),
        };
        Self {
            window: Window::default(),
            process: Process::default(),
            coarse_time: AtomicU64::new(0),
            lag_us: (MAX_AGE_US - time.coarse_step_us()).max(0),
            time,
            layout,
            timeout,
            source,
            confirmation,
            state: Mutex::new(state),
        }
    }

    /// The lock-free draw. A miss has a ticket unless the clock has moved.
    #[inline(always)]
    pub fn first_look(&self) -> Result<i64, Option<MissedTicket>> {
        if self.time.coarse_time() != self.coarse_time.load(Acquire) || self.process.has_forked() {
            return Err(None);
        }
        self.window.first_look::<true>().map_err(Some)
    }

    pub fn look_again(&self, ticket: Option<MissedTicket>) -> Option<i64> {
        self.window.look_again(ticket?)
    }

    fn draw(&self) -> Option<i64> {
        self.first_look()
            .map_or_else(|ticket| self.look_again(ticket), Some)
    }

    /// Takes up to `most` IDs of one tick, and at least one unless `most` is 0. A caller that has
    /// been waiting says since when.
    pub fn take(&self, most: u64, waiting_since: Option<Instant>) -> Result<Draw> {
        self.process.check()?;
        let mut state = lock(&self.state);
        // Another caller may have opened a window while this one waited for the lock.
        if let Some(first) = (most == 1).then(|| self.draw()).flatten() {
            let run = Run {
                first,
                step: 1,
                len: 1,
            };
            let renewal_due = false;
            return Ok(Draw::Ready { run, renewal_due });
        }
        if state.closed {
            let error = Error::new(ErrorKind::Closed, "it was closed");
            return Err(error.with_remedy("open it again"));
        }
        self.close_window(&mut state);
        let coarse_time = self.time.coarse_time();
        let now_us = self.now(&mut state);
        self.layout.checked_tick_at(now_us)?;
        let Some(&HeldLease {
            lease, renew_at_us, ..
        }) = state.held_lease.as_ref()
        else {
            return Ok(Draw::NoLease);
        };
        let freshness = self.freshness(&state);
        state.wants_confirmation |= freshness != Freshness::Fresh;
        let is_expired = freshness == Freshness::Expired;
        if is_expired && !waiting_since.is_some_and(|since| self.was_confirmed_after(&state, since))
        {
            return Ok(Draw::NoLease);
        }
        let rest = match state.cursor.step(&self.layout, lease, now_us, self.lag_us) {
            Step::Ready(rest) => rest,
            Step::Wait(us) => return Ok(Draw::Wait(duration(us))),
            Step::LeaseOver => return Ok(Draw::NoLease),
        };
        let len = most.min(rest.len);
        state.count_issued(len);
        if !is_expired {
            state.offered = self.window.open(Run {
                first: rest.first.wrapping_add(rest.step * len as i64),
                len: rest.len - len,
                ..rest
            });
            self.coarse_time.store(coarse_time, Release);
        }
        Ok(Draw::Ready {
            run: Run { len, ..rest },
            renewal_due: now_us >= renew_at_us
                || freshness != Freshness::Fresh
                || state.timeline.lasting_leap().is_some(),
        })
    }

    /// The confirmation, and the run that granted the lease.
    fn colocation(&self, state: &State) -> Option<(&Confirmation, ServerRun)> {
        Some((
            self.confirmation.as_ref()?,
            state.held_lease.as_ref()?.run()?,
        ))
    }

    fn freshness(&self, state: &State) -> Freshness {
        let freshness =
            |(confirmation, run): (&Confirmation, _)| confirmation.freshness(run, &self.time);
        self.colocation(state).map_or(Freshness::Fresh, freshness)
    }

    fn was_confirmed_after(&self, state: &State, instant: Instant) -> bool {
        let confirmed =
            (self.colocation(state)).and_then(|(confirmation, run)| confirmation.of(run));
        confirmed.is_some_and(|moment| moment.is_after(instant))
    }

    /// Whether the renewer should ask for the server's run. It does so only after a draw.
    pub fn take_wish_for_confirmation(&self) -> bool {
        std::mem::take(&mut lock(&self.state).wants_confirmation)
    }

    pub fn is_freshly_confirmed(&self) -> bool {
        self.freshness(&lock(&self.state)) == Freshness::Fresh
    }

    pub fn now_us(&self) -> i64 {
        self.now(&mut lock(&self.state))
    }

    fn now(&self, state: &mut State) -> i64 {
        if let TimeSource::Store(counter) = &self.source {
            return counter.store_now_us();
        }
        let reading = reading(&self.time);
        let now_us = state.timeline.now_us(reading);
        match (&self.source, state.timeline.lasting_leap()) {
            (TimeSource::Local, Some(leap)) => {
                state.timeline.believe(leap);
                leap.wall_us
            }
            _ => now_us,
        }
    }

    /// Gives `work` the timeline, with a fresh reading.
    pub fn with_timeline<T>(&self, work: impl FnOnce(&mut Timeline) -> T) -> T {
        let mut state = lock(&self.state);
        self.now(&mut state);
        work(&mut state.timeline)
    }

    fn close_window(&self, state: &mut State) {
        if let Some(offered) = state.offered.take() {
            state.count_issued(self.window.close(offered));
        }
    }

    pub fn held_lease(&self) -> Option<HeldLease> {
        lock(&self.state).held_lease.clone()
    }

    /// The lease, unless it has run out or the generator is closed.
    pub fn running_lease(&self) -> Option<LeasedTicks> {
        let mut state = lock(&self.state);
        let now = self.layout.tick_at(self.now(&mut state));
        let lease = state.held_lease.as_ref()?.lease;
        (!state.closed && now < lease.to).then_some(lease)
    }

    pub fn install(&self, held_lease: HeldLease) {
        let mut state = lock(&self.state);
        if !state.closed {
            self.close_window(&mut state);
            state.held_lease = Some(held_lease);
        }
    }

    /// Stops all draws. Returns the first tick that no ID has.
    pub fn close(&self) -> i64 {
        let mut state = lock(&self.state);
        state.closed = true;
        self.close_window(&mut state);
        state.cursor.first_unused_tick()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    pub fn count(&self, update: impl FnOnce(&mut Stats)) {
        update(&mut lock(&self.state).stats);
    }

    pub fn stats(&self) -> Stats {
        let mut state = lock(&self.state);
        let now = self.layout.tick_at(self.now(&mut state));
        let held_lease = state.held_lease.as_ref().filter(|_| !state.closed);
        Stats {
            held: held_lease.map_or(0, |held| self.layout.ids_between(now, held.lease.to)),
            headroom: self.layout.ids_between(now, i64::MAX),
            span: self.layout.ids_between(0, i64::MAX),
            issued: state.stats.issued
                + state
                    .offered
                    .as_ref()
                    .map_or(0, |tickets| self.window.drawn(tickets)),
            ..state.stats
        }
    }
}
