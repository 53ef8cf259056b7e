//! How many values one request may draw from a sequence. Pure.
//!
//! Each value costs the server time. A statement that runs into a timeout burns the values that it
//! has drawn, and would run into it again at the same size.

use crate::clock::SECOND_US;

const MOST_VALUES: u64 = 100_000;
/// Drawing fewer takes no less time.
const FEWEST_VALUES: u64 = 500;
/// The limit doubles this often after a failure, which may have had nothing to do with the size.
const DOUBLING_US: i64 = 10 * SECOND_US;

/// The last request that got no reply, if there was one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequestSize(Option<Unanswered>);

#[derive(Clone, Copy, Debug)]
struct Unanswered {
    count: u64,
    at_us: i64,
}

impl RequestSize {
    pub fn most(self, now_us: i64) -> u64 {
        let Some(Unanswered { count, at_us }) = self.0 else {
            return MOST_VALUES;
        };
        let doublings = ((now_us - at_us) / DOUBLING_US).clamp(0, 16);
        ((count / 4).max(FEWEST_VALUES) << doublings).min(MOST_VALUES)
    }

    /// The limit if a request for `count` values gets no reply.
    pub fn after_failure(self, count: u64, now_us: i64) -> Self {
        if count <= FEWEST_VALUES {
            return self;
        }
        Self(Some(Unanswered {
            count,
            at_us: now_us,
        }))
    }
}
