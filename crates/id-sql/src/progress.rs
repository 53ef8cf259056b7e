//! How far a counter has come, and whether a key ahead of it only marks its end. Pure.
//!
//! Sources and `idctl keys` share this, so that they agree on what is behind.
#![allow(missing_docs, missing_debug_implementations)]

/// A key is far ahead once more than one part in this many of the counter's span lies before it.
const PARTS_OF_SPAN: i128 = 100;

#[derive(Clone, Copy)]
pub struct Progress {
    pub start: i128,
    pub step: i128,
    /// The last value that both the counter and its column can take.
    pub end: i128,
    pub next: i128,
    /// Of the keys that the counter could give itself, the one that it gets to first.
    pub first_key: Option<i128>,
}

impl Progress {
    /// How far the counter must go to get from `from` to `to`. Negative if `to` comes first.
    fn distance(self, from: i128, to: i128) -> i128 {
        (to - from) * self.step.signum()
    }

    /// Where its use is measured from. A migration can make the old position the start.
    fn origin(self) -> i128 {
        let candidates = [self.next, self.first_key.unwrap_or(self.start)];
        candidates.into_iter().fold(self.start, |origin, value| {
            std::cmp::min_by_key(origin, value, |&it| self.distance(0, it))
        })
    }

    pub fn is_far(self, key: i128) -> bool {
        self.distance(self.next, key) * PARTS_OF_SPAN > self.distance(self.origin(), self.end)
    }

    /// Whether the counter was put on the far side of its start or of zero, to go on towards `key`.
    pub fn has_wrapped_before(self, key: i128) -> bool {
        let is_before = |value| self.distance(self.next, value) > 0;
        self.is_far(key) && (is_before(self.start) || (is_before(0) && self.distance(0, key) >= 0))
    }

    /// Whether the counter works its way towards `nearest_key`, and was not left behind it by an
    /// import. Going past that key would throw the values before it away for good.
    pub fn is_limited_by(self, nearest_key: i128) -> bool {
        let has_keys_behind = (self.first_key).is_some_and(|key| self.distance(key, self.next) > 0);
        self.has_wrapped_before(nearest_key) || (self.is_far(nearest_key) && has_keys_behind)
    }

    /// The share of the values up to `limit` that come before the next one, in percent.
    pub fn percent_used(self, limit: i128) -> f64 {
        if self.distance(self.next, limit) < 0 {
            return 100.0;
        }
        let used = self.distance(self.origin(), self.next);
        (used * 100) as f64 / self.distance(self.origin(), limit + self.step) as f64
    }
}
