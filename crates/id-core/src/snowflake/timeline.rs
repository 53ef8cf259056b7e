//! A time of day that never goes back, and ignores a wild reading. Pure.

use crate::clock::SECOND_US;

/// A step forward of up to this much is believed at once. A larger one is a *leap*.
pub(super) const SMALL_STEP_US: i64 = SECOND_US;
/// A leap is ignored until it has lasted this long, as it does after a suspend.
const PROBATION_US: i64 = SECOND_US / 4;
/// A leap that the store contradicted, or could not be asked about, is looked at again this soon.
const SECOND_LOOK_US: i64 = SECOND_US;

/// One reading of both clocks. Read the wall clock first, so that a pause between the two cannot
/// look like a step forward.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub wall_us: i64,
    pub monotonic_us: i64,
}

impl Reading {
    fn offset_us(self) -> i64 {
        self.wall_us - self.monotonic_us
    }
}

/// The monotonic clock plus the highest believable offset to the wall clock.
#[derive(Debug)]
pub(super) struct Timeline {
    offset_us: i64,
    leap: Option<Leap>,
    latest: Reading,
}

#[derive(Clone, Copy, Debug)]
struct Leap {
    offset_us: i64,
    /// By the monotonic clock.
    probation_ends_us: i64,
}

impl Timeline {
    /// Starts from the lower of two readings.
    pub fn new(first: Reading, second: Reading) -> Self {
        Self {
            offset_us: first.offset_us().min(second.offset_us()),
            leap: None,
            latest: second,
        }
    }

    pub fn now_us(&mut self, reading: Reading) -> i64 {
        let offset_us = reading.offset_us();
        let goes_on = |leap: &Leap| (offset_us - leap.offset_us).abs() <= SMALL_STEP_US;
        let earlier_leap = self.leap.take().filter(goes_on);
        if offset_us - self.offset_us <= SMALL_STEP_US {
            self.offset_us = self.offset_us.max(offset_us);
        } else {
            let from_now = reading.monotonic_us + PROBATION_US;
            self.leap = Some(Leap {
                offset_us,
                probation_ends_us: earlier_leap.map_or(from_now, |leap| leap.probation_ends_us),
            });
        }
        self.latest = reading;
        reading.monotonic_us + self.offset_us
    }

    /// The latest reading, if it shows a leap that has outlasted its probation. The leap is ignored
    /// until someone calls [`believe`](Self::believe).
    pub fn lasting_leap(&self) -> Option<Reading> {
        let has_lasted = self.latest.monotonic_us >= self.leap?.probation_ends_us;
        has_lasted.then_some(self.latest)
    }

    pub fn believe(&mut self, leap: Reading) {
        self.offset_us = self.offset_us.max(leap.offset_us());
        self.leap = None;
    }

    pub fn postpone_leap(&mut self) {
        if let Some(leap) = &mut self.leap {
            leap.probation_ends_us = self.latest.monotonic_us + SECOND_LOOK_US;
        }
    }

    /// How far this time is ahead of the wall clock's latest reading.
    pub fn lead_us(&self) -> i64 {
        self.offset_us - self.latest.offset_us()
    }
}
