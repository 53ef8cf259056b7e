//! A clock that runs with paused tokio time.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use id_core::Clock;
use tokio::time::Instant;

use super::{ms, secs};

/// 2026-01-01T00:00:00Z, where every test's time begins.
pub fn start_time() -> SystemTime {
    UNIX_EPOCH + secs(1_767_225_600)
}

/// Clones share their faults.
#[derive(Clone, Debug)]
pub struct TokioClock {
    origin: Instant,
    faults: Arc<Mutex<Faults>>,
}

#[derive(Debug, Default)]
struct Faults {
    skew_ms: i64,
    /// The monotonic clock has missed this much time, and shows at least `floor`.
    missed: Duration,
    floor: Duration,
}

impl TokioClock {
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            faults: Arc::default(),
        }
    }

    /// The clock of another machine, `skew_ms` ahead of the true time.
    pub fn skewed(&self, skew_ms: i64) -> Self {
        let other = Self {
            origin: self.origin,
            faults: Arc::default(),
        };
        other.set_skew(skew_ms);
        other
    }

    pub fn set_skew(&self, skew_ms: i64) {
        self.faults.lock().unwrap().skew_ms = skew_ms;
    }

    /// Stops the monotonic clock for `length`, as suspending a machine does.
    pub fn suspend(&self, length: Duration) {
        let now = self.monotonic();
        let mut faults = self.faults.lock().unwrap();
        faults.floor = now;
        faults.missed += length;
    }
}

impl Clock for TokioClock {
    fn wall(&self) -> SystemTime {
        let now = start_time() + self.origin.elapsed();
        match self.faults.lock().unwrap().skew_ms {
            behind @ ..0 => now - ms(behind.unsigned_abs()),
            ahead => now + ms(ahead.unsigned_abs()),
        }
    }

    fn monotonic(&self) -> Duration {
        let faults = self.faults.lock().unwrap();
        let counted = self.origin.elapsed().saturating_sub(faults.missed);
        counted.max(faults.floor)
    }
}
