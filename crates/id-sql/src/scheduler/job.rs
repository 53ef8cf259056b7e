//! What a caller waits for, and why it may be refused. Pure.

use std::time::Duration;

use tokio::time::Instant;

use crate::batch::Request;

/// Whoever waits for a job.
pub(super) trait Caller {
    fn has_left(&self) -> bool;
}

pub(super) enum Work {
    /// A request that can share a transaction with others.
    Request(Request),
    /// Statements that the caller runs itself, once it has a turn. `source` names the other
    /// application's counter that they are about, if there is one.
    Alone { source: Option<String> },
}

pub(super) struct Job<C> {
    pub work: Work,
    pub caller: C,
    /// When the caller's timeout began.
    pub asked_at: Instant,
    /// Whether an earlier batch committed or rolled back without applying it.
    pub was_missed: bool,
    /// How many of its attempts have met a lock.
    pub locks_met: u32,
    pub company: Company,
}

/// Limits on a request's batch, which narrow down who is to blame for a batch that failed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Company {
    pub at_most: Option<usize>,
    pub needs_same_privileges: bool,
}

/// Why a job that has certainly not been applied is given up.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    QueueIsFull,
    /// It waited behind others until too little of its timeout was left.
    Overloaded,
    Locked,
}

impl<C> Job<C> {
    pub fn new(work: Work, caller: C, asked_at: Instant) -> Self {
        Self {
            work,
            caller,
            asked_at,
            was_missed: false,
            locks_met: 0,
            company: Company::default(),
        }
    }

    pub fn request(&self) -> Option<&Request> {
        match &self.work {
            Work::Request(request) => Some(request),
            Work::Alone { .. } => None,
        }
    }

    pub fn source(&self) -> Option<&str> {
        match &self.work {
            Work::Request(_) => None,
            Work::Alone { source } => source.as_deref(),
        }
    }

    pub fn age(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.asked_at)
    }

    /// Whether to stop trying, so that the caller hears of the lock before its timeout.
    pub fn was_locked_for_too_long(&self, now: Instant, timeout: Duration) -> bool {
        self.locks_met > 0 && self.age(now) > timeout * 2 / 3
    }
}
