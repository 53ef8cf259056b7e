//! A column that the database numbers by itself, and what its counter's position means. Pure.
//!
//! Numbers are `i128`, because MySQL's keys can be unsigned, and a counter can stand past its end.

use crate::source::columns::{Column, max_of_type};

/// A key column with its counter, or a sequence that no column's default names.
pub(super) struct Key {
    pub schema: String,
    /// The table, or the sequence if there is no column.
    pub table: String,
    pub column: Option<String>,
    pub counter: Counter,
    /// The last value that both the counter and every column that holds the key can take.
    pub limit: i128,
    pub note: Option<String>,
    /// Why the table's keys cannot be read.
    pub hindrance: Option<String>,
}

pub(super) struct Counter {
    /// Quoted and with its schema: the sequence, or the table that has the `AUTO_INCREMENT`.
    pub name: String,
    pub start: i128,
    pub step: i128,
    pub min: i128,
    pub max: i128,
    pub cycles: bool,
    pub may_select: bool,
    pub may_draw: bool,
    pub may_alter: bool,
}

/// What the server said about a [`Key`].
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// The furthest key that the counter could give itself. It is read first, since after the
    /// counter it could rightly be ahead.
    pub largest: Option<i128>,
    pub next: Option<i128>,
    /// The role cannot see where an unused sequence stands, so `next` is its start.
    pub is_next_assumed: bool,
}

/// How a counter stands to its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Nothing is wrong.
    Ready,
    /// It can still give a key that exists.
    Behind,
    /// It has used the share of its values that the request warns at.
    NearingEnd,
    /// Its next value does not fit.
    Exhausted,
    /// The table or the counter cannot be read.
    Unreadable,
}

impl Counter {
    /// Whether the counter gets to `value` later than to `other`.
    pub fn is_beyond(&self, value: i128, other: i128) -> bool {
        (value - other) * self.step.signum() > 0
    }

    pub fn end(&self) -> i128 {
        if self.step > 0 { self.max } else { self.min }
    }

    /// The last value that the counter could give to a column of this type. `None` if that holds no
    /// whole numbers.
    pub fn end_of_type(&self, sql_type: &str) -> Option<i128> {
        let max = largest_of_type(sql_type)?;
        if self.step > 0 {
            Some(max)
        } else if sql_type.starts_with("numeric") {
            Some(-max)
        } else {
            Some(-max - 1)
        }
    }
}

pub(super) fn largest_of_type(sql_type: &str) -> Option<i128> {
    if sql_type.starts_with("bigint") && sql_type.contains("unsigned") {
        return Some(u64::MAX.into());
    }
    let unnamed = Column {
        table: String::new(),
        name: String::new(),
    };
    max_of_type(&unnamed, sql_type).ok().map(i128::from)
}

impl Key {
    /// Makes `limit` the limit if the counter gets there first, and says whether it does.
    pub fn narrow(&mut self, limit: i128) -> bool {
        let is_narrower = self.counter.is_beyond(self.limit, limit);
        if is_narrower {
            self.limit = limit;
        }
        is_narrower
    }

    /// The share of the values from the start to the limit that come before `next`, in percent.
    pub fn percent_used(&self, next: i128) -> f64 {
        let Counter { start, step, .. } = self.counter;
        if self.counter.is_beyond(next, self.limit) {
            return 100.0;
        }
        if !self.counter.is_beyond(next, start) {
            return 0.0;
        }
        ((next - start) * 100) as f64 / (self.limit + step - start) as f64
    }

    /// The furthest key that exists and that the counter can still give.
    pub fn key_ahead(&self, reading: Reading) -> Option<i128> {
        let next = reading.next.filter(|_| !self.counter.cycles)?;
        (reading.largest).filter(|&largest| !self.counter.is_beyond(next, largest))
    }

    pub fn state(&self, reading: Reading, warn_at: f64) -> State {
        let counter = &self.counter;
        let Some(next) = reading.next.filter(|_| self.hindrance.is_none()) else {
            return State::Unreadable;
        };
        let wraps_in_time = counter.cycles && self.limit == counter.end();
        let key_ahead = self.key_ahead(reading);
        // MySQL's counter stays on its last value once it has given that.
        let is_last_taken =
            key_ahead.is_some() && counter.is_beyond(next + counter.step, self.limit);
        if is_last_taken || (counter.is_beyond(next, self.limit) && !wraps_in_time) {
            State::Exhausted
        } else if key_ahead.is_some() {
            State::Behind
        } else if self.percent_used(next) >= warn_at && !counter.cycles {
            State::NearingEnd
        } else {
            State::Ready
        }
    }
}
