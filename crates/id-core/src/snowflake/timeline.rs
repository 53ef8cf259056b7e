//! A time of day that never goes back, and ignores one wild reading. Pure.

use crate::clock::SECOND_US;

/// A step forward of up to this much is believed at once.
const SMALL_STEP_US: i64 = SECOND_US;
/// A larger one is believed once it has lasted this long, as it does after a suspend.
const PROBATION_US: i64 = SECOND_US / 4;

/// The monotonic clock plus the highest believable offset to the wall clock.
#[derive(Debug)]
pub(super) struct Timeline {
    offset_us: i64,
    /// A large step on probation: its offset, and when it was first seen.
    leap: Option<(i64, i64)>,
}

impl Timeline {
    /// Starts from the lower of two readings of `(wall, monotonic)`.
    pub fn new(first: (i64, i64), second: (i64, i64)) -> Self {
        Self {
            offset_us: (first.0 - first.1).min(second.0 - second.1),
            leap: None,
        }
    }

    /// Read the wall clock first, so that a pause between the two cannot look like a step forward.
    pub fn now_us(&mut self, (wall_us, monotonic_us): (i64, i64)) -> i64 {
        let offset_us = wall_us - monotonic_us;
        let same_leap = |&(leap_us, _): &(i64, i64)| (offset_us - leap_us).abs() <= SMALL_STEP_US;
        let (_, since_us) = self
            .leap
            .take()
            .filter(same_leap)
            .unwrap_or((0, monotonic_us));
        if offset_us - self.offset_us <= SMALL_STEP_US || monotonic_us - since_us >= PROBATION_US {
            self.offset_us = self.offset_us.max(offset_us);
        } else {
            self.leap = Some((offset_us, since_us));
        }
        monotonic_us + self.offset_us
    }
}
