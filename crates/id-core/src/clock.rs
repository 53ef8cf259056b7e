//! Where time comes from. Inside the crate an instant is an `i64` of microseconds.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// A source of time that a config can put in place of the system's.
///
/// Timeouts and sleeps use tokio's timer, whatever the clock.
pub trait Clock: Debug + Send + Sync + 'static {
    /// The time of day. It may step in either direction.
    fn wall(&self) -> SystemTime;

    /// The time since any fixed moment. It never goes back.
    fn monotonic(&self) -> Duration;
}

/// A config's clock. `None` is the system's, which is then read without a virtual call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Time(Option<Arc<dyn Clock>>);

impl Time {
    pub fn new(clock: impl Clock) -> Self {
        Self(Some(Arc::new(clock)))
    }

    pub fn is(&self, other: &Self) -> bool {
        let address = |time: &Self| time.0.as_ref().map(|clock| Arc::as_ptr(clock).cast::<()>());
        address(self) == address(other)
    }

    pub fn wall_us(&self) -> i64 {
        unix_us(self.0.as_ref().map_or_else(SystemTime::now, |c| c.wall()))
    }

    pub fn monotonic_us(&self) -> i64 {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        let custom = self.0.as_ref().map(|clock| clock.monotonic());
        micros(custom.unwrap_or_else(|| ORIGIN.elapsed()))
    }

    /// A cheap reading that changes at least once in [`coarse_step_us`](Self::coarse_step_us).
    #[inline]
    pub fn coarse_time(&self) -> u64 {
        #[cfg(target_os = "linux")]
        if self.0.is_none() {
            let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
            return ((now.tv_sec as u64) << 30) | now.tv_nsec as u64;
        }
        self.coarse_time_from_precise()
    }

    #[cfg_attr(target_os = "linux", cold)]
    #[inline(never)]
    fn coarse_time_from_precise(&self) -> u64 {
        let wall_ms = self.0.as_ref().map_or(0, |_| self.wall_us() as u64 / 1000);
        (self.monotonic_us() as u64 / 1000) ^ wall_ms.rotate_left(32)
    }

    pub fn coarse_step_us(&self) -> i64 {
        #[cfg(target_os = "linux")]
        if self.0.is_none() {
            let step = rustix::time::clock_getres(rustix::time::ClockId::RealtimeCoarse);
            return step.tv_nsec as i64 / 1000;
        }
        1000
    }
}

/// Far past any real instant, and low enough that a sum of a few cannot overflow.
const MAX_US: i64 = i64::MAX / 8;

pub(crate) const SECOND_US: i64 = 1_000_000;

pub(crate) fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(MAX_US as u128) as i64
}

/// A negative count gives zero.
pub(crate) fn duration(us: i64) -> Duration {
    Duration::from_micros(us.max(0) as u64)
}

pub(crate) fn unix_us(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => micros(after),
        Err(before) => -micros(before.duration()),
    }
}

pub(crate) fn system_time(unix_us: i64) -> SystemTime {
    UNIX_EPOCH + duration(unix_us.min(MAX_US))
}
