//! No duplicate rows when the counters and the rows go back together. No I/O.
//!
//! **On a colocated store, an ID goes to a caller only if the run of the server that granted it was
//! confirmed after the caller asked, or at most 500 ms before.** A reply from a writable server
//! confirms its run, as of the moment when the request was sent.
//!
//! *A row that is kept has a grant that is kept.* The grant was committed before its ID was drawn,
//! and so before the row. A failover keeps a prefix of the commits, so the new primary's counter is
//! past every ID in its rows, and can go on from where it stands.
//!
//! *A grant that was lost reaches no row on the new primary.* A caller draws after its transaction
//! has begun, and uses the ID only in that one. The old primary was still writable at most 500 ms
//! before the draw, and the new one begins its first transaction at least 500 ms after that. So the
//! caller's transaction is on the old primary, where its row is lost with the grant.
//!
//! *The 500 ms hold in a frozen process.* No timer fires there, so the draw itself reads the clock. A
//! monotonic clock misses a suspend and the wall clock can be set back, so both must agree.
//!
//! *Another run starts afresh.* The handle discards all that it holds, and jumps if the counter has
//! gone back (`counter/recovery/jump.rs`). Within one run no rows go back, so a counter that does
//! is in doubt, as on any store.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::ServerRun;
use crate::clock::{Time, duration, micros};
use crate::lock::lock;

/// How long a confirmation lasts, less the longest step of the coarse clock that draws read.
const LASTS_US: i64 = 500_000 - 10_000;
/// From this age on, a draw has the run confirmed again in the background.
const RENEW_AFTER_US: i64 = 250_000;
/// If the clocks differ by more, one was stepped or has missed a suspend.
const CLOCKS_AGREE_WITHIN_US: u64 = 100_000;

/// A reading of a handle's two clocks, and of the one that stores go by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    wall_us: i64,
    monotonic_us: i64,
    instant: Instant,
}

/// A moment by the system's clocks, for a store that believes an answer only for a time.
#[derive(Clone, Copy, Debug)]
pub struct SystemMoment(Moment);

impl SystemMoment {
    /// Reads the clocks.
    pub fn now() -> Self {
        Self(Moment::now(&Time::default()))
    }

    /// The time from `earlier` to this, or zero if that was later. `None` if the clocks disagree,
    /// as they do after a suspend.
    pub fn since(self, earlier: Self) -> Option<Duration> {
        let Moment {
            wall_us,
            monotonic_us,
            ..
        } = self.0;
        (earlier.0.age_at_us(wall_us, monotonic_us)).map(duration)
    }
}

/// Whether what was confirmed at some moment may go to a caller who has only just asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    Fresh,
    /// It may, but not for much longer.
    Aging,
    Expired,
}

impl Moment {
    pub fn now(time: &Time) -> Self {
        Self {
            wall_us: time.wall_us(),
            monotonic_us: time.monotonic_us(),
            // Read last, so that `or_later` errs on the early side.
            instant: Instant::now(),
        }
    }

    pub fn is_after(self, instant: Instant) -> bool {
        self.instant > instant
    }

    /// `None` if the clocks disagree.
    pub fn age_us(self, time: &Time) -> Option<i64> {
        self.age_at_us(time.wall_us(), time.monotonic_us())
    }

    fn age_at_us(self, wall_us: i64, monotonic_us: i64) -> Option<i64> {
        let wall_us = wall_us - self.wall_us;
        let monotonic_us = monotonic_us - self.monotonic_us;
        let agree = wall_us.abs_diff(monotonic_us) <= CLOCKS_AGREE_WITHIN_US;
        agree.then_some(wall_us.max(monotonic_us))
    }

    pub fn freshness(self, time: &Time) -> Freshness {
        match self.age_us(time) {
            Some(..RENEW_AFTER_US) => Freshness::Fresh,
            Some(..LASTS_US) => Freshness::Aging,
            Some(_) | None => Freshness::Expired,
        }
    }

    fn or_later(self, instant: Instant) -> Self {
        let delay = instant.saturating_duration_since(self.instant);
        Self {
            wall_us: self.wall_us + micros(delay),
            monotonic_us: self.monotonic_us + micros(delay),
            instant: self.instant + delay,
        }
    }
}

/// Which run of its server a colocated store has heard from last, and when.
///
/// A store keeps one, and gives a clone with [each reply](super::Reply::with_confirmation). Any
/// reply then confirms for all its counters. Without that, each handle asks for itself.
#[derive(Clone, Debug, Default)]
pub struct Confirmation(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// Only the readings of one clock can be compared.
    time: Option<Time>,
    latest: Option<(ServerRun, Moment)>,
    announced: Option<ServerRun>,
}

impl Confirmation {
    /// This one, or a new one if handles with another clock are using it.
    pub(crate) fn for_clock(self, time: &Time) -> Self {
        let is_same = (lock(&self.0).time.get_or_insert_with(|| time.clone())).is(time);
        if is_same { self } else { Self::default() }
    }

    /// Notes that the reply to a request that was made at `asked` named `run`.
    pub(crate) fn note(&self, run: ServerRun, asked: Moment) {
        let sent = run.sent_at().map_or(asked, |sent| asked.or_later(sent));
        let latest = &mut lock(&self.0).latest;
        // Replies can arrive out of order.
        if latest.is_none_or(|(_, moment)| !moment.is_after(sent.instant)) {
            *latest = Some((run, sent));
        }
    }

    /// When `run` was last confirmed, unless another has answered since.
    pub(crate) fn of(&self, run: ServerRun) -> Option<Moment> {
        let (latest, moment) = lock(&self.0).latest?;
        (latest == run).then_some(moment)
    }

    pub(crate) fn freshness(&self, run: ServerRun, time: &Time) -> Freshness {
        (self.of(run)).map_or(Freshness::Expired, |moment| moment.freshness(time))
    }

    /// Logs that a handle has moved to `run`. Only the first is a warning, since a store can have
    /// thousands of handles.
    pub(crate) fn announce(&self, run: ServerRun, counter: &str) {
        let news = "the server has restarted or been replaced, or the counter was restored or set \
                    back, so the IDs that were held are discarded, and draws go on";
        if lock(&self.0).announced.replace(run) == Some(run) {
            tracing::debug!(counter, "{news}");
        } else {
            tracing::warn!(counter, "{news}");
        }
    }
}

impl PartialEq for Confirmation {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Confirmation {}
