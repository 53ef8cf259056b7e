//! One lane's jobs: which go next, and which are too late to go at all. Pure.
//!
//! The oldest go first, but not one that would expire before its commit. Under overload every
//! place in a batch would otherwise go to a caller that is about to leave.
//!
//! In two cases the newest go first, because they have the most time to spare:
//!
//! - Most of the queue cannot be served in time. A process with so many callers is slow to pass
//!   answers on, and the oldest would miss theirs.
//! - Many answers of a recent transaction were not collected. Its callers have deadlines of their
//!   own, which the store cannot see.

use std::collections::{HashSet, VecDeque};
use std::hash::BuildHasher;
use std::time::Duration;

use tokio::time::Instant;

use super::job::{Caller, Company, Job, Refusal};
use super::pace::Pace;
use crate::batch::{Operation, Request};
use crate::dialect::MAX_BATCH;

/// How many jobs that must wait for a later turn are passed over, to find those that need not.
const MAX_PASSED_OVER: usize = 8 * MAX_BATCH;
/// For how many turns the newest go first. Trying the oldest again can waste the turn after them.
const NEWEST_FIRST_TURNS: u32 = 16;

pub(super) struct Queue<C> {
    /// The oldest are at the front.
    pub jobs: VecDeque<Job<C>>,
    timeout: Duration,
    pace: Pace,
    /// When jobs were last sent.
    sent_at: Option<Instant>,
    /// Whether the server answered the last transaction. If not, the load is not what delays jobs.
    was_answered: bool,
    newest_first_turns: u32,
}

/// What the requests of one batch have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
struct BatchKind {
    /// Some servers refuse to give a witness.
    wants_witness: bool,
    is_creation: bool,
    company: Company,
    operation: Option<Operation>,
}

impl BatchKind {
    fn of(request: &Request, company: Company) -> Self {
        Self {
            wants_witness: request.wants_witness(),
            is_creation: request.is_creation(),
            company,
            operation: company.needs_same_privileges.then(|| request.operation()),
        }
    }
}

impl<C: Caller> Queue<C> {
    pub fn new(timeout: Duration) -> Self {
        Self {
            jobs: VecDeque::new(),
            timeout,
            pace: Pace::default(),
            sent_at: None,
            was_answered: false,
            newest_first_turns: 0,
        }
    }

    /// Notes the end of a transaction, with its duration if the server answered.
    pub fn note_end(&mut self, duration: Option<Duration>, callers: usize, callers_gone: usize) {
        self.was_answered = duration.is_some();
        if let Some(duration) = duration {
            self.pace.note(duration);
        }
        if callers_gone * 5 > callers {
            self.newest_first_turns = NEWEST_FIRST_TURNS;
        }
    }

    /// Removes the jobs at the front that are too late, or whose callers have left.
    pub fn shed(&mut self, now: Instant, mut refuse: impl FnMut(C, Refusal)) {
        let needed = self.pace.time_needed(self.timeout);
        let is_moving = self.sent_at.is_some_and(|sent_at| now <= sent_at + needed);
        let max_age = self.max_age().filter(|_| is_moving);
        while let Some(job) = self.jobs.pop_front() {
            if let Some(job) = self.keep_if_in_time(job, now, max_age, &mut refuse) {
                self.jobs.push_front(job);
                return;
            }
        }
    }

    /// As [`shed`](Self::shed), for the whole of a queue whose jobs are not in order of age.
    pub fn shed_all(&mut self, now: Instant, mut refuse: impl FnMut(C, Refusal)) {
        for job in std::mem::take(&mut self.jobs) {
            let kept = self.keep_if_in_time(job, now, None, &mut refuse);
            self.jobs.extend(kept);
        }
    }

    /// Takes up to `most` requests that can share a transaction.
    ///
    /// It has at most one write for each record. A statement that names a row twice writes it once,
    /// and two callers could each be told that they created it.
    pub fn take_batch(
        &mut self,
        most: usize,
        now: Instant,
        refuse: impl FnMut(C, Refusal),
    ) -> Vec<Job<C>> {
        let mut kind_of_batch = None;
        // Two names with one hash merely go in separate batches.
        let mut written_hashes = HashSet::with_capacity(most.min(self.jobs.len()));
        self.take(most, now, refuse, |job| {
            let Some(request) = job.request() else {
                return false;
            };
            let kind = BatchKind::of(request, job.company);
            if kind != *kind_of_batch.get_or_insert(kind) {
                return false;
            }
            let hash = written_hashes.hasher().hash_one(request.name());
            !request.may_write() || written_hashes.insert(hash)
        })
    }

    /// Takes up to `most` jobs that `accept` agrees to, and leaves the others in their order.
    pub fn take(
        &mut self,
        mut most: usize,
        now: Instant,
        mut refuse: impl FnMut(C, Refusal),
        mut accept: impl FnMut(&Job<C>) -> bool,
    ) -> Vec<Job<C>> {
        let turns_to_drain = (self.jobs.len() / most) as f64;
        if self.pace.usual().mul_f64(turns_to_drain) > 2 * self.timeout {
            self.newest_first_turns = self.newest_first_turns.max(1);
        }
        let max_age = self.max_age();
        let mut taken = Vec::with_capacity(most.min(self.jobs.len()));
        let mut passed_over = Vec::new();
        while taken.len() < most && passed_over.len() < MAX_PASSED_OVER {
            let Some(job) = self.pop_next() else { break };
            let Some(job) = self.keep_if_in_time(job, now, max_age, &mut refuse) else {
                continue;
            };
            if accept(&job) {
                most = most.min(job.company.at_most.unwrap_or(most));
                taken.push(job);
            } else {
                passed_over.push(job);
            }
        }
        for job in passed_over.into_iter().rev() {
            self.push_next(job);
        }
        if !taken.is_empty() {
            self.sent_at = Some(now);
            self.newest_first_turns = self.newest_first_turns.saturating_sub(1);
        }
        if self.jobs.is_empty() {
            self.newest_first_turns = 0;
        }
        taken
    }

    /// The job that is looked at first.
    pub fn next(&self) -> Option<&Job<C>> {
        if self.newest_first_turns > 0 {
            self.jobs.back()
        } else {
            self.jobs.front()
        }
    }

    /// Puts a job ahead of all others.
    pub fn push_next(&mut self, job: Job<C>) {
        if self.newest_first_turns > 0 {
            self.jobs.push_back(job);
        } else {
            self.jobs.push_front(job);
        }
    }

    fn pop_next(&mut self) -> Option<Job<C>> {
        if self.newest_first_turns > 0 {
            self.jobs.pop_back()
        } else {
            self.jobs.pop_front()
        }
    }

    /// The age past which a job would expire before its commit, as far as that is known.
    fn max_age(&self) -> Option<Duration> {
        let needed = self.pace.time_needed(self.timeout);
        self.was_answered.then(|| self.timeout - needed)
    }

    fn keep_if_in_time(
        &self,
        job: Job<C>,
        now: Instant,
        max_age: Option<Duration>,
        refuse: &mut impl FnMut(C, Refusal),
    ) -> Option<Job<C>> {
        if job.caller.has_left() {
            return None;
        }
        if job.was_locked_for_too_long(now, self.timeout) {
            refuse(job.caller, Refusal::Locked);
            return None;
        }
        // One that was missed may need its second batch to learn why, however slow the store is.
        let is_first_attempt = !job.was_missed && job.locks_met == 0;
        if is_first_attempt && max_age.is_some_and(|max_age| job.age(now) > max_age) {
            refuse(job.caller, Refusal::Overloaded);
            return None;
        }
        Some(job)
    }
}
