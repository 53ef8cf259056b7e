//! A clock that a test moves.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::Clock;
use crate::lock::lock;

/// A [`Clock`] that stands still until it is moved. Clones share the time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<(SystemTime, Duration)>>);

impl ManualClock {
    /// A clock that shows `wall`.
    pub fn new(wall: SystemTime) -> Self {
        Self(Arc::new(Mutex::new((wall, Duration::ZERO))))
    }

    /// Lets time pass.
    pub fn advance(&self, by: Duration) {
        let mut now = lock(&self.0);
        *now = (now.0 + by, now.1 + by);
    }

    /// Steps the time of day, forward or back, while no time passes.
    pub fn set_wall(&self, wall: SystemTime) {
        lock(&self.0).0 = wall;
    }
}

impl Clock for ManualClock {
    fn wall(&self) -> SystemTime {
        lock(&self.0).0
    }

    fn monotonic(&self) -> Duration {
        lock(&self.0).1
    }
}
