//! Which keys ahead of a column's own sequence are near enough to draw past. Pure.
//!
//! Drawing only moves a sequence forward, and needs no more privilege than `nextval`. But each value
//! costs the server time, and one stray key must not use up the sequence.

use std::ops::RangeInclusive;

const MOST_VALUES: u64 = 1_000_000;
const PARTS_OF_ROOM: u64 = 1000;
/// Keys have ended once none follows within one part in this many of the reach.
const PARTS_OF_REACH: u64 = 10;

#[derive(Clone, Copy)]
pub(super) struct Reach {
    last: i64,
    step: i64,
    /// How many values may be drawn.
    values: u64,
}

impl Reach {
    /// For a sequence that stands at `last`, with `left` values to go.
    pub fn new(last: i64, step: i64, left: u64) -> Self {
        let values = (left / PARTS_OF_ROOM).min(MOST_VALUES);
        Self { last, step, values }
    }

    fn after(self, value: i64, count: u64) -> i64 {
        value.saturating_add_unsigned(count.saturating_mul(self.step.unsigned_abs()))
    }

    /// The last value that is near.
    pub fn end(self) -> i64 {
        self.after(self.last, self.values)
    }

    /// The first value to check: the next one, or one on its step that is no higher than `drawn`.
    pub fn start(self, drawn: Option<i64>) -> i64 {
        let next = self.after(self.last, 1);
        let behind = drawn.map_or(0, |drawn| next.saturating_sub(drawn).max(0));
        let steps = behind.unsigned_abs().div_ceil(self.step.unsigned_abs());
        next.saturating_sub_unsigned(steps.saturating_mul(self.step.unsigned_abs()))
    }

    /// The values beyond the reach at which a key would continue the near ones, which end at `near`.
    /// There may be none.
    pub fn continuation(self, near: Option<i64>) -> RangeInclusive<i64> {
        let gap = (self.values / PARTS_OF_REACH).max(1);
        self.after(self.end(), 1)..=self.after(near.unwrap_or(self.last), gap)
    }
}
