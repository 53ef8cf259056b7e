//! What a colocated handle knows of the run that granted its blocks, and which blocks expire. No I/O.
//!
//! Confirming the run is not enough for a table's own sequence, because nothing shows a `setval`
//! once plain INSERTs have overtaken it. So each of its blocks lasts only as long as the
//! confirmation that came with it.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::clock::Time;
use crate::store::{Confirmation, Freshness, Moment, ServerRun};

/// From this age on, a block that expires is replaced, however much is left of it.
const REPLACE_AFTER_US: i64 = 375_000;

pub(super) struct Colocation {
    confirmation: Confirmation,
    /// The run that granted all that is held.
    run: ServerRun,
    /// When each delivery was asked for, and its size, oldest first. `None` if blocks do not expire.
    expiring: Option<VecDeque<(Moment, u64)>>,
    /// Whether the run is to be confirmed although nobody waits.
    pub is_due: bool,
    /// When a reply last came too late to serve the callers that had queued since its request.
    pub last_late_reply: Option<Instant>,
}

impl Colocation {
    pub fn new(confirmation: Confirmation, run: ServerRun, blocks_expire: bool) -> Self {
        Self {
            confirmation,
            run,
            expiring: blocks_expire.then(VecDeque::new),
            is_due: false,
            last_late_reply: None,
        }
    }

    /// Notes the reply that the source has just had, with `count` values. Returns whether it came
    /// from another run.
    pub fn note_delivery(&mut self, run: ServerRun, count: u64) -> bool {
        if let Some(expiring) = &mut self.expiring {
            expiring.extend(self.confirmation.of(run).map(|asked| (asked, count)));
        }
        self.is_due = false;
        std::mem::replace(&mut self.run, run) != run
    }

    pub fn freshness(&self, time: &Time) -> Freshness {
        self.confirmation.freshness(self.run, time)
    }

    /// Whether a confirmation alone makes what is held last longer.
    pub fn is_worth_confirming(&self) -> bool {
        self.expiring.is_none()
    }

    /// How many of the values that were delivered last may still be handed out.
    pub fn unexpired(&mut self, time: &Time) -> u64 {
        let Some(expiring) = &mut self.expiring else {
            return u64::MAX;
        };
        let has_expired = |(asked, _): &(Moment, u64)| asked.freshness(time) == Freshness::Expired;
        while expiring.front().is_some_and(has_expired) {
            expiring.pop_front();
        }
        expiring.iter().map(|(_, count)| count).sum()
    }

    /// Whether all that is held is about to expire.
    pub fn is_ending(&self, time: &Time) -> bool {
        let newest = self.expiring.as_ref().and_then(VecDeque::back);
        newest.is_some_and(|(asked, _)| asked.age_us(time) >= Some(REPLACE_AFTER_US))
    }
}
