//! An estimate of the store's clock, between its replies.

use std::sync::Mutex;

use crate::lock::lock;

/// Holds the store's time minus our monotonic time, once a reply has shown it.
#[derive(Debug, Default)]
pub(super) struct StoreClock(Mutex<Option<i64>>);

impl StoreClock {
    /// Learns from a reply: the store read `store_us` between two of our monotonic times.
    pub fn observe(&self, store_us: i64, sent_us: i64, received_us: i64) {
        let (lowest, highest) = (store_us - received_us, store_us - sent_us);
        let mut offset_us = lock(&self.0);
        // An offset that agrees with the reply is kept, so a slow reply does not set the time back.
        *offset_us = Some(offset_us.map_or(lowest, |known| known.min(highest).max(lowest)));
    }

    /// The store's time at this monotonic time, if any reply has shown its clock.
    pub fn at(&self, monotonic_us: i64) -> Option<i64> {
        lock(&self.0).map(|offset_us| offset_us + monotonic_us)
    }
}
