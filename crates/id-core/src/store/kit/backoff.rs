//! Spacing out the attempts to connect.

use std::time::Duration;

use backon::ExponentialBackoff;

use crate::retry::pauses;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// The pauses between a store's attempts to connect, so that it makes only a few a second while
/// they fail. [`Reconnecting`](super::Reconnecting) has one; a store with several connections can
/// use it directly.
#[derive(Debug, Default)]
pub struct ConnectBackoff(Option<ExponentialBackoff>);

impl ConnectBackoff {
    /// Notes a failure, and says how long to wait before connecting again. After the first failure
    /// of a series, that is no time. `timeout` is that of a whole call.
    pub fn failed(&mut self, timeout: Duration) -> Option<Duration> {
        let pause = self.0.as_mut().and_then(Iterator::next);
        // Jitter can double a pause, and even then it must leave most of the timeout for connecting.
        let longest = LONGEST_PAUSE.min(timeout / 8);
        self.0
            .get_or_insert_with(|| pauses(SHORTEST_PAUSE, longest));
        pause
    }

    /// Ends the series of failures.
    pub fn succeeded(&mut self) {
        self.0 = None;
    }
}
