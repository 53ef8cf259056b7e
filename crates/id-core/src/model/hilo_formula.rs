//! The hi/lo formula: hi value `h` stands for the IDs `(h-1)*size + 1 ..= h*size`. Pure.

use crate::model::Room;
use crate::{Error, Result};

/// A paced counter earns this many IDs a second, and must earn a hi value well within a timeout.
const MAX_PACED_SIZE: u64 = 1_000_000;

/// The stored settings of a HiLo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Formula {
    pub start: i64,
    pub max: i64,
    pub increment_size: u64,
    pub paced: bool,
}

impl Formula {
    pub fn check(&self) -> Result<()> {
        let start = self.start;
        let max = self.max;
        let size = self.increment_size;
        let largest = if self.paced {
            MAX_PACED_SIZE
        } else {
            i64::MAX as u64
        };
        let problem = if size == 0 || size > largest {
            format!("increment size must be 1 to {largest}, not {size}")
        } else if start < 1 {
            format!("start must be at least 1, not {start}")
        } else if start > max {
            format!("start {start} is above max {max}")
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }

    /// How many hi values it takes to cover `ids`.
    pub fn hi_count(&self, ids: u64) -> u64 {
        ids.div_ceil(self.increment_size)
    }

    /// The hi value that holds `id`, or 0 for an ID below 1.
    pub fn hi_of(&self, id: i64) -> i64 {
        self.hi_count(id.max(0) as u64) as i64
    }

    /// The highest hi value that has no ID above `id`.
    pub fn hi_within(&self, id: i64) -> i64 {
        (id.max(0) as u64 / self.increment_size) as i64
    }

    /// The last ID of `hi`, whatever the bounds.
    pub fn end_of(&self, hi: i64) -> i64 {
        hi.saturating_mul(self.increment_size as i64)
    }

    /// The last ID of `hi`, within the bounds: `start - 1 ..= max`.
    pub fn bounded_end_of(&self, hi: i64) -> i64 {
        self.end_of(hi).clamp(self.start - 1, self.max)
    }

    /// The last ID reserved at `mark`, if any is.
    pub fn last_id(&self, mark: i64) -> Option<i64> {
        Some(self.bounded_end_of(mark)).filter(|&id| id >= self.start)
    }

    pub fn first_mark(&self) -> i64 {
        self.hi_within(self.start - 1)
    }

    /// The lowest mark that leaves no ID up to `id` to be granted.
    pub fn mark_past(&self, id: i64) -> Result<i64> {
        match id {
            id if id > self.max => Err(Error::invalid(format!(
                "{id} is above its max, {}",
                self.max
            ))),
            id if id < self.start => Ok(0),
            id => Ok(self.hi_of(id)),
        }
    }

    pub fn room(&self, mark: i64) -> Room {
        Room {
            left: self.max.abs_diff(self.bounded_end_of(mark)),
            span: self.max.abs_diff(self.start - 1),
        }
    }
}
