//! Another application's counter, in memory.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::external_source::{CounterState, ExternalSource, Inspection, Take, Taken};
use crate::Result;
use crate::lock::lock;

/// An [`ExternalSource`] that needs no database. Its clones share the counter, as two processes would.
///
/// ```
/// use id_core::testing::MemorySource;
/// use id_core::{ErrorKind, ExternalIds, Scheme};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let source = MemorySource::sequence("orders.id", 1).max(100);
/// let orders = ExternalIds::open(source, Scheme::Plain).await?;
/// assert_eq!(orders.next_ids(3).await?, [1, 2, 3]);
/// assert_eq!(orders.next_ids(98).await.unwrap_err().kind(), ErrorKind::Exhausted);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct MemorySource {
    name: Arc<str>,
    counter: Arc<Mutex<CounterState>>,
}

#[cfg_attr(
    not(feature = "testing"),
    expect(dead_code, reason = "only that feature exports it")
)]
impl MemorySource {
    /// A new sequence, whose first value is 1. An identity or `serial` column has the increment 1.
    pub fn sequence(name: &str, increment: i64) -> Self {
        Self::new(name, CounterState::sequence(None, i64::MAX, increment, 1))
    }

    /// A number in a table, which holds `value`.
    pub fn table(name: &str, value: i64) -> Self {
        Self::new(name, CounterState::table(value, i64::MAX))
    }

    fn new(name: &str, counter: CounterState) -> Self {
        Self {
            name: name.into(),
            counter: Arc::new(Mutex::new(counter)),
        }
    }

    /// The highest value that it can reach. The default is `i64::MAX`.
    #[must_use]
    pub fn max(self, max: i64) -> Self {
        lock(&self.counter).max = max;
        self
    }

    /// Moves the counter forward or back, as `setval` or an `UPDATE` would.
    pub fn set(&self, last: i64) {
        lock(&self.counter).last = Some(last);
    }
}

#[async_trait]
impl ExternalSource for MemorySource {
    fn name(&self) -> &str {
        &self.name
    }

    async fn inspect(&self) -> Result<Inspection> {
        Ok(Inspection::new(*lock(&self.counter)))
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        let mut counter = lock(&self.counter);
        let before = *counter;
        let count = request.allowed(&before);
        if count == 0 {
            return Ok(Taken::new(before, Vec::new()));
        }
        let increment = before.increment.unwrap_or(1).max(1);
        let first = before.last.map_or(1, |last| last + increment);
        let last = first.saturating_add_unsigned((count - 1) * increment.unsigned_abs());
        counter.last = Some(last);
        Ok(Taken::new(before, vec![first..=last]))
    }
}
