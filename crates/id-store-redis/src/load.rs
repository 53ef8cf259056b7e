//! How much one server has in hand, and whether it may be sent more. Pure.

use std::time::Duration;

use tokio::time::Instant;

/// The most requests in one batch. The server does nothing else while a script runs.
pub(crate) const MOST_PER_BATCH: usize = 128;

/// With this many batches under way, new requests leave with the next reply, unless they fill a batch.
const MANY_BATCHES: usize = 8;

/// One batch keeps the server busy while the next is on its way.
const LOWEST_LIMIT: usize = 2 * MOST_PER_BATCH;

/// For each millisecond of the timeout. A server that is far away needs that many to be kept busy.
const HIGHEST_LIMIT_PER_MS: usize = 2;

pub(crate) struct Load {
    requests: usize,
    batches: usize,
    last_sent: Instant,
    /// Whether no batch has ended since then, so that a reply is sure to come.
    awaits_reply: bool,
    /// No batch is sent while this many requests are under way. A request that was sent cannot be
    /// taken back, so the limit falls to what the server answers in a quarter of the timeout.
    limit: usize,
    highest_limit: usize,
    timeout: Duration,
}

/// A batch that is under way.
#[derive(Clone, Copy)]
pub(crate) struct Sent {
    at: Instant,
    requests: usize,
    /// All the requests that the server then had to answer, these included.
    in_hand: usize,
}

impl Load {
    pub fn new(timeout: Duration, now: Instant) -> Self {
        let highest_limit = LOWEST_LIMIT.max(timeout.as_millis() as usize * HIGHEST_LIMIT_PER_MS);
        Self {
            requests: 0,
            batches: 0,
            last_sent: now,
            awaits_reply: false,
            limit: highest_limit,
            highest_limit,
            timeout,
        }
    }

    /// A batch that has outlived its timeout is on a runtime that nobody drives, and may never end.
    pub fn forget_stuck_batches(&mut self, now: Instant) {
        if now > self.last_sent + self.timeout {
            self.requests = 0;
            self.batches = 0;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.batches == 0
    }

    pub fn has_room(&self) -> bool {
        self.requests < self.limit
    }

    pub fn has_many_batches(&self) -> bool {
        self.batches >= MANY_BATCHES && self.awaits_reply
    }

    pub fn batch_sent(&mut self, requests: usize, now: Instant) -> Sent {
        self.requests += requests;
        self.batches += 1;
        self.last_sent = now;
        self.awaits_reply = true;
        Sent {
            at: now,
            requests,
            in_hand: self.requests,
        }
    }

    pub fn batch_ended(&mut self, sent: Sent, now: Instant) {
        self.requests = self.requests.saturating_sub(sent.requests);
        self.batches = self.batches.saturating_sub(1);
        self.awaits_reply = false;
        let lateness = (now - sent.at).div_duration_f64(self.timeout / 4);
        let limit = if lateness > 1.0 {
            let answered_in_time = sent.in_hand as f64 / lateness;
            self.limit.min(answered_in_time as usize)
        } else {
            self.limit + sent.requests.div_ceil(4)
        };
        self.limit = limit.clamp(LOWEST_LIMIT, self.highest_limit);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(3);

    /// Sends all that it may to a server. Gives the rate and the slowest reply, once they have settled.
    fn saturate(server_rate: u32, round_trip: Duration) -> (u32, Duration) {
        let start = Instant::now();
        let mut load = Load::new(TIMEOUT, start);
        let mut now = start;
        let mut busy_until = start;
        let mut replies = VecDeque::new();
        let mut answered = 0;
        let mut slowest = Duration::ZERO;
        while now < start + Duration::from_secs(28) {
            while load.has_room() {
                busy_until = busy_until.max(now) + Duration::from_secs(100) / server_rate;
                replies.push_back((load.batch_sent(100, now), busy_until + round_trip));
            }
            let sent;
            (sent, now) = replies.pop_front().unwrap();
            load.batch_ended(sent, now);
            if now > start + Duration::from_secs(8) {
                answered += 100;
                slowest = slowest.max(now - sent.at);
            }
        }
        (answered / 20, slowest)
    }

    #[test]
    fn a_slow_server_is_kept_busy_and_answers_in_time() {
        let (rate, slowest) = saturate(1000, Duration::from_millis(1));
        assert!(rate >= 990, "{rate}");
        assert!(slowest < TIMEOUT / 2, "{slowest:?}");
    }

    #[test]
    fn a_distant_server_is_sent_many_batches_at_once() {
        let (rate, _) = saturate(100_000, Duration::from_millis(200));
        assert!(rate >= 29_000, "{rate}");
    }

    #[test]
    fn batches_that_never_end_hold_up_no_request_for_good() {
        let start = Instant::now();
        let mut load = Load::new(TIMEOUT, start);
        let sent = [(); 100].map(|()| load.batch_sent(100, start));
        assert!(load.has_many_batches());
        load.batch_ended(sent[0], start);
        assert!(!load.has_many_batches());

        load.forget_stuck_batches(start + TIMEOUT / 2);
        assert!(!load.has_room());
        load.forget_stuck_batches(start + TIMEOUT * 2);
        assert!(load.has_room() && load.is_idle());
    }
}
