//! Which tick and sequence number come next. Pure.

use crate::model::Run;
use crate::{Field, Layout};

/// The right to use `slot` for the ticks `from..to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LeasedTicks {
    pub slot: u64,
    pub from: i64,
    pub to: i64,
}

pub(super) enum Step {
    /// What is left of the tick.
    Ready(Run),
    /// The next tick starts in this many microseconds.
    Wait(i64),
    LeaseOver,
}

#[derive(Debug, Default)]
pub(super) struct Cursor {
    tick: i64,
    /// Sequence numbers used in that tick, and by which slot.
    pub used: u64,
    slot: u64,
    /// Whether the tick was entered late, because the one before had run out.
    catching_up: bool,
}

impl Cursor {
    /// Moves to the tick to issue from.
    ///
    /// A timer wakes a waiting caller a tick or two late. Those ticks are used all the same if they
    /// ended less than `lag_us` ago, or a busy generator would lose half of its sequence numbers.
    pub fn step(&mut self, layout: &Layout, lease: LeasedTicks, now_us: i64, lag_us: i64) -> Step {
        let now = layout.tick_at(now_us);
        let oldest = layout.tick_at(now_us - lag_us);
        let sequence = layout.bits(Field::Sequence);
        // Under another slot the same tick could give a lower ID.
        let finished = self.used == sequence.count() || (self.used > 0 && self.slot != lease.slot);
        let tick = if finished {
            oldest.max(self.tick + 1)
        } else if self.catching_up && self.tick >= oldest {
            self.tick
        } else {
            now.max(self.tick)
        };
        let tick = tick.max(lease.from);
        if tick.max(now) >= lease.to {
            return Step::LeaseOver;
        }
        if tick > self.tick.max(now) {
            return Step::Wait(layout.start_of(tick) - now_us);
        }
        if tick > self.tick {
            (self.tick, self.used, self.catching_up) = (tick, 0, tick < now);
        }
        self.slot = lease.slot;
        Step::Ready(Run {
            first: layout.id(tick, lease.slot, self.used),
            step: 1 << sequence.shift,
            len: sequence.count() - self.used,
        })
    }

    /// No ID has this tick, or a later one.
    pub fn first_unused_tick(&self) -> i64 {
        self.tick + i64::from(self.used > 0)
    }
}
