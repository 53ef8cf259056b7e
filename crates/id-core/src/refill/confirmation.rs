//! No duplicate rows when the counters and the rows go back together. Pure.
//!
//! **On a colocated store, an ID goes to a caller only if the run of the server that granted it was
//! confirmed after the caller asked, or at most 2 s before.** A reply from a writable server
//! confirms its run, as of the moment when the request was sent.
//!
//! *A row that is kept has a grant that is kept.* The grant was committed before its ID was drawn,
//! and so before the row. A failover keeps a prefix of the commits, so the new primary's counter is
//! past every ID in its rows, and can go on from where it stands.
//!
//! *A grant that was lost reaches no row on the new primary.* A caller draws after its transaction
//! has begun, and uses the ID only in that one. The old primary was still writable at most 2 s
//! before the draw, and the new one begins its first transaction at least 2 s after that. So the
//! caller's transaction is on the old primary, where its row is lost with the grant.
//!
//! *The 2 s hold in a frozen process.* No timer fires there, so the draw itself reads the clock. A
//! monotonic clock misses a suspend and the wall clock can be set back, so both must agree.
//!
//! *Another run starts afresh.* Nothing tells a restart from a loss, so the handle discards all that
//! it holds, and forgets how far it had seen the counter go (`counter/recovery/high_water.rs`).
//! Within one run no rows go back, so a counter that does is in doubt, as on any store.

use crate::clock::{SECOND_US, Time};
use crate::store::ServerRun;

/// How long a confirmation lasts, less the longest step of the coarse clock that draws read.
const LASTS_US: i64 = 2 * SECOND_US - 10_000;
/// From this age on, a draw has the run confirmed again in the background.
const RENEW_AFTER_US: i64 = SECOND_US;
/// If the clocks differ by more, one was stepped or has missed a suspend.
const CLOCKS_AGREE_WITHIN_US: u64 = 100_000;

/// A reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    wall_us: i64,
    monotonic_us: i64,
}

impl Moment {
    pub fn now(time: &Time) -> Self {
        Self {
            wall_us: time.wall_us(),
            monotonic_us: time.monotonic_us(),
        }
    }

    /// `None` if the clocks disagree.
    fn since_us(self, earlier: Self) -> Option<i64> {
        let wall_us = self.wall_us - earlier.wall_us;
        let monotonic_us = self.monotonic_us - earlier.monotonic_us;
        let agree = wall_us.abs_diff(monotonic_us) <= CLOCKS_AGREE_WITHIN_US;
        agree.then_some(wall_us.max(monotonic_us))
    }
}

/// The run that granted all that a handle holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Confirmation {
    pub run: ServerRun,
    /// When the latest request was sent whose reply named it. `None` until there is one.
    pub sent: Option<Moment>,
}

/// Whether what is held may go to a caller who has only just asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Fresh,
    /// It may, but not for much longer.
    Aging,
    Expired,
}

impl Confirmation {
    pub fn standing(&self, now: Moment) -> Standing {
        match self.sent.and_then(|sent| now.since_us(sent)) {
            Some(..RENEW_AFTER_US) => Standing::Fresh,
            Some(..LASTS_US) => Standing::Aging,
            Some(_) | None => Standing::Expired,
        }
    }
}
