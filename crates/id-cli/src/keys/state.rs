//! What a counter's position means beside its table's keys. Pure.

use id_sql::internal::Progress;

use super::key::{Key, Kind};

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
    /// No column is known to hold its values.
    Unchecked,
}

/// What the server said about a [`Key`]. The keys are those within the counter's bounds, in its
/// direction. They are read first, since after the counter they could rightly be ahead.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// The first and the last of the keys on the counter's step.
    pub first: Option<i128>,
    pub largest: Option<i128>,
    /// The first of those that it has not passed.
    pub nearest: Option<i128>,
    /// The last of the keys that are off its step, and beyond its position.
    pub off_step: Option<i128>,
    pub next: Option<i128>,
    /// The role cannot see where an unused sequence stands, so `next` is its start.
    pub is_next_assumed: bool,
}

/// A key, and what has been learnt about it.
pub(super) struct Entry {
    pub key: Key,
    pub reading: Reading,
    pub is_selected: bool,
    /// What a raise did, or would do.
    pub raise_note: Option<String>,
}

impl Entry {
    pub fn progress(&self) -> Option<Progress> {
        Some(Progress {
            start: self.key.counter.start,
            step: self.key.counter.step,
            end: self.key.end,
            next: self.reading.next?,
            first_key: self.reading.first,
        })
    }

    /// A column that is not unique may be meant to get the same values again.
    fn may_repeat(&self) -> bool {
        self.key.counter.cycles && !self.key.is_unique
    }

    /// The key that the counter can go on towards, with no need to be raised.
    pub fn limiting_key(&self) -> Option<i128> {
        let progress = self.progress().filter(|_| !self.may_repeat())?;
        (self.reading.nearest).filter(|&key| progress.is_limited_by(key))
    }

    pub fn limit(&self) -> i128 {
        let Key { counter, limit, .. } = &self.key;
        let key = self.limiting_key();
        key.filter(|&key| !counter.is_beyond(key, *limit))
            .unwrap_or(*limit)
    }

    /// Whether a guess is belied by keys that all lie far off, as those made from the time do.
    pub fn seems_unrelated(&self) -> bool {
        let Reading { nearest, .. } = self.reading;
        let is_far = |key| self.progress().is_some_and(|it| it.is_far(key));
        self.key.guess.is_some() && self.limiting_key().is_none() && nearest.is_some_and(is_far)
    }

    /// The next value, unless no key can be in its way.
    fn next_at_risk(&self) -> Option<i128> {
        let is_safe = self.may_repeat() || self.limiting_key().is_some() || self.seems_unrelated();
        self.reading.next.filter(|_| !is_safe)
    }

    /// The furthest key that exists and that the counter can still give.
    pub fn key_ahead(&self) -> Option<i128> {
        let next = self.next_at_risk()?;
        (self.reading.largest).filter(|&largest| !self.key.counter.is_beyond(next, largest))
    }

    /// The furthest key that another node gave, or that is in a block which Hibernate has yet to take.
    pub fn key_off_step(&self) -> Option<i128> {
        let Key { counter, .. } = &self.key;
        let next = self
            .reading
            .next
            .filter(|_| !self.may_repeat() && !self.seems_unrelated())?;
        let furthest = self.reading.off_step?;
        let is_before_limit =
            (self.limiting_key()).is_none_or(|key| counter.is_beyond(key, furthest));
        (is_before_limit && counter.is_beyond(furthest, next - counter.step)).then_some(furthest)
    }

    /// The first value that MariaDB may still hold in its cache, or else the next one.
    fn earliest_next(&self, next: i128) -> i128 {
        let counter = &self.key.counter;
        match counter.kind {
            Kind::MariaDbSequence { cached, .. } if next != counter.start => {
                next - cached * counter.step
            }
            _ => next,
        }
    }

    /// The largest key, if the counter seems past it and may still give it from its cache.
    pub fn key_in_cache(&self) -> Option<i128> {
        let earliest = self.earliest_next(self.next_at_risk()?);
        let largest = self.reading.largest.filter(|_| self.key_ahead().is_none());
        largest.filter(|&largest| !self.key.counter.is_beyond(earliest, largest))
    }

    /// The key that a raise must go past.
    pub fn key_to_pass(&self) -> Option<i128> {
        let keys = [self.key_ahead(), self.key_off_step(), self.key_in_cache()];
        self.key.counter.furthest(keys.into_iter().flatten())
    }

    /// Whether the answer depends on a position that the role cannot see.
    pub fn rests_on_assumption(&self) -> bool {
        self.reading.is_next_assumed && self.reading.largest.is_some()
    }

    pub fn state(&self, warn_at: f64) -> State {
        let Key { counter, limit, .. } = &self.key;
        let Some(progress) = self.progress().filter(|_| self.key.hindrance.is_none()) else {
            return State::Unreadable;
        };
        let is_behind = self.key_ahead().is_some();
        let next = match self.key_in_cache() {
            Some(key) => key + counter.step,
            None => self.earliest_next(progress.next),
        };
        let wraps_in_time = self.may_repeat() && *limit == counter.end();
        // MySQL's counter stays on its last value once it has given that.
        let is_last_taken = is_behind && counter.is_beyond(next + counter.step, *limit);
        if is_last_taken || (counter.is_beyond(next, *limit) && !wraps_in_time) {
            State::Exhausted
        } else if is_behind {
            State::Behind
        } else if progress.percent_used(self.limit()) >= warn_at && !wraps_in_time {
            State::NearingEnd
        } else if self.key.column.is_none() || self.seems_unrelated() {
            State::Unchecked
        } else if self.rests_on_assumption() {
            State::Unreadable
        } else {
            State::Ready
        }
    }
}
