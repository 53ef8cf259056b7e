//! How long a lane's transactions take, and so how long a request can afford to queue. Pure.

use std::time::Duration;

/// The durations of the last three transactions. Their median passes over one stall.
#[derive(Default)]
pub(super) struct Pace {
    recent: [Duration; 3],
}

impl Pace {
    pub fn note(&mut self, duration: Duration) {
        self.recent.rotate_left(1);
        self.recent[2] = duration;
    }

    pub fn usual(&self) -> Duration {
        let mut sorted = self.recent;
        sorted.sort_unstable();
        sorted[1]
    }

    /// How much of its timeout a request must have left to be worth sending: the usual duration
    /// and a margin.
    ///
    /// It is always less than the timeout. A new request is therefore sent however slow the store
    /// has been, which is also how a recovery is noticed.
    pub fn time_needed(&self, timeout: Duration) -> Duration {
        let usual = self.usual();
        let margin = (usual / 2).min(timeout.saturating_sub(usual) / 4);
        (usual + margin).clamp(timeout / 20, timeout * 9 / 10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed_ms(durations_ms: &[u64]) -> u128 {
        let mut pace = Pace::default();
        for &duration_ms in durations_ms {
            pace.note(Duration::from_millis(duration_ms));
        }
        pace.time_needed(Duration::from_secs(3)).as_millis()
    }

    #[test]
    fn one_stall_is_not_the_pace() {
        assert_eq!(needed_ms(&[200, 200, 2900]), 300);
    }

    #[test]
    fn a_new_request_always_has_the_time_that_is_needed() {
        assert_eq!(needed_ms(&[2500, 2500]), 2625);
        assert_eq!(needed_ms(&[3000, 3000, 3000]), 2700);
    }
}
