//! The trait for another application's counter, with its requests and replies.

use std::ops::RangeInclusive;
use std::sync::Arc;

use async_trait::async_trait;

use super::ServerRun;
use crate::Result;

/// A counter that belongs to another application: a sequence, or one number in a table.
///
/// The SQL stores give sources for PostgreSQL and MySQL. Implement it for another database.
///
/// # Contract
///
/// - **Durable.** Values are reported only once no crash of the database can give them out again.
/// - **Only forward.** The source never creates the counter and never sets it back.
/// - **Honest errors.** What may pass by itself is [`Unavailable`](crate::ErrorKind::Unavailable),
///   and is retried. A counter that cannot be safe, because it cycles or is not crash-safe, is
///   [`Refused`](crate::ErrorKind::Refused) by both calls.
#[async_trait]
pub trait ExternalSource: Send + Sync {
    /// What errors and logs call this counter.
    fn name(&self) -> &str;

    /// Reads the largest key, and *after that* the counter. It changes nothing.
    ///
    /// # Errors
    /// The database's own, or `NotFound` if the counter or the key column does not exist.
    async fn inspect(&self) -> Result<Inspection>;

    /// Reads the counter, then takes as many values as [`Take::allowed`] says. From a sequence, it
    /// draws them. To a table, it adds their number, atomically with the reading.
    ///
    /// # Errors
    /// As for [`inspect`](Self::inspect). Having too few values left is not an error.
    async fn take(&self, request: Take) -> Result<Taken>;

    /// The largest key among `values`, of which only every `step`th counts. It is called only for
    /// [a column's own sequence](Inspection::is_columns_own), or after a
    /// [limiting key](Inspection::limiting_key). The default finds none.
    ///
    /// # Errors
    /// The database's own.
    async fn largest_key(&self, values: RangeInclusive<i64>, step: i64) -> Result<Option<i64>> {
        let _ = (values, step);
        Ok(None)
    }

    /// A clause for errors that tells an operator how to move this counter past its keys. The
    /// default knows of no way.
    fn how_to_raise(&self) -> Option<String> {
        None
    }
}

#[async_trait]
impl<S: ExternalSource + ?Sized> ExternalSource for Arc<S> {
    fn name(&self) -> &str {
        (**self).name()
    }
    async fn inspect(&self) -> Result<Inspection> {
        (**self).inspect().await
    }
    async fn take(&self, request: Take) -> Result<Taken> {
        (**self).take(request).await
    }
    async fn largest_key(&self, values: RangeInclusive<i64>, step: i64) -> Result<Option<i64>> {
        (**self).largest_key(values, step).await
    }
    fn how_to_raise(&self) -> Option<String> {
        (**self).how_to_raise()
    }
}

/// One reading of a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterState {
    /// What a table holds, or the last value that a sequence has given to anyone or to any cache.
    /// `None` for a sequence that is new or was restarted, and does not show where it stands.
    pub last: Option<i64>,
    /// The highest value that it can reach.
    pub max: i64,
    /// A sequence's increment. `None` for a table.
    pub increment: Option<i64>,
    /// Whether connections cache values, so that a later draw can rightly give a lower one.
    pub is_cached: bool,
    /// How many values a connection caches.
    pub(crate) cache: i64,
    /// The value that it began with, from which its use is measured.
    pub start: i64,
    /// The run of the server that was read, if the source is
    /// [colocated](crate::Durability::Colocated). It must then be in every reading.
    pub run: Option<ServerRun>,
}

impl CounterState {
    /// A sequence of which each connection caches `cache` values.
    pub fn sequence(last: Option<i64>, max: i64, increment: i64, cache: i64) -> Self {
        Self {
            last,
            max,
            increment: Some(increment),
            is_cached: cache > 1,
            cache,
            start: 1,
            run: None,
        }
    }

    /// A number in a table, whose column can hold up to `max`.
    pub fn table(value: i64, max: i64) -> Self {
        Self {
            last: Some(value),
            max,
            increment: None,
            is_cached: false,
            cache: 1,
            start: 1,
            run: None,
        }
    }

    /// Sets the [start](Self::start), which is otherwise 1.
    #[must_use]
    pub fn with_start(self, start: i64) -> Self {
        Self { start, ..self }
    }

    /// Sets the [run](Self::run).
    #[must_use]
    pub fn with_run(self, run: Option<ServerRun>) -> Self {
        Self { run, ..self }
    }
}

/// The reply to [`ExternalSource::inspect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// The counter, as read after the largest key.
    pub counter: CounterState,
    /// The largest key in the column that the IDs go into, unless it is empty or is not checked.
    pub largest_key: Option<i64>,
    /// The highest ID that fits that column.
    pub max_key: i64,
    /// The largest key that a sequence could give as one of its values: within its bounds, and on
    /// its step. Under the scheme `Plain`, any other key belongs to another node's sequence.
    pub largest_own_key: Option<i64>,
    /// The nearest of a sequence's own keys ahead, if that is so far off that it only marks the end
    /// of the free values. A handle that would have refused the sequence ends before it instead.
    pub limiting_key: Option<i64>,
    /// Whether it is the sequence that fills the key column. Keys ahead of it then cannot mean a
    /// wrong scheme, so a colocated handle draws past them.
    pub is_columns_own: bool,
    /// Whether reading the largest key took too long, and was given up.
    pub has_unread_keys: bool,
}

impl Inspection {
    /// A reply that says nothing about keys.
    pub fn new(counter: CounterState) -> Self {
        Self {
            counter,
            largest_key: None,
            max_key: i64::MAX,
            largest_own_key: None,
            limiting_key: None,
            is_columns_own: false,
            has_unread_keys: false,
        }
    }

    /// Adds what the key column holds, and what it can hold.
    #[must_use]
    pub fn keys(self, largest_key: Option<i64>, max_key: i64) -> Self {
        Self {
            largest_key,
            max_key,
            largest_own_key: largest_key,
            ..self
        }
    }

    /// Sets the [largest own key](Self::largest_own_key). Call it after [`keys`](Self::keys), which
    /// takes every key for the counter's own.
    #[must_use]
    pub fn with_largest_own_key(self, largest_own_key: Option<i64>) -> Self {
        Self {
            largest_own_key,
            ..self
        }
    }
}

/// A request for values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Take {
    /// How many to take at most. It may be 0.
    pub count: u64,
    /// Take none unless this many are left. It may be above `count`, if more requests will follow.
    pub needed: u64,
    /// Take no value above this.
    pub limit: i64,
}

impl Take {
    /// A request with these contents.
    pub fn new(count: u64, needed: u64, limit: i64) -> Self {
        Self {
            count,
            needed,
            limit,
        }
    }

    /// The rule: how many values to take from a counter in this state. A sequence that does not
    /// show where it stands gives one, since asking for too many would burn all that it has left.
    pub fn allowed(&self, counter: &CounterState) -> u64 {
        let Some(last) = counter.last else {
            return self.count.min(1);
        };
        let end = self.limit.min(counter.max).max(last);
        let left = end.abs_diff(last) / counter.increment.unwrap_or(1).max(1) as u64;
        if left < self.needed {
            return 0;
        }
        self.count.min(left)
    }
}

/// The reply to [`ExternalSource::take`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Taken {
    /// The counter before anything was taken.
    pub before: CounterState,
    /// The values taken, in the order drawn, as runs of values that are one increment apart. A
    /// table that went from `s` to `t` gives the one run `s + 1..=t`.
    pub runs: Vec<RangeInclusive<i64>>,
}

impl Taken {
    /// A reply with these contents.
    pub fn new(before: CounterState, runs: Vec<RangeInclusive<i64>>) -> Self {
        Self { before, runs }
    }
}
