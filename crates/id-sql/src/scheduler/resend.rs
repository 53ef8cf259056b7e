//! What becomes of each request of a batch that has ended. Pure.
//!
//! Only this file decides to send a request again, and only one that was certainly not applied.

use id_core::Result;
use id_core::store::Reply;

use super::job::Job;
use crate::batch::{Answer, Committed, Request, Verdict, verdict};
use crate::fault::{Blame, Fault, Missing};

pub(super) enum Next {
    Answer(Result<Reply<Answer>>),
    /// Send it again before those that have not been sent.
    ResendFirst,
    /// Send it again after those that are waiting.
    ResendLast,
    /// Send it again, apart from the requests that have met no lock.
    ResendLocked,
}

/// Calls `next` for each job, in order.
pub(super) fn decide<C>(
    jobs: Vec<Job<C>>,
    result: Result<Committed, Fault>,
    next: impl FnMut(Job<C>, Next),
) {
    match result {
        Ok(committed) => after_commit(jobs, committed, next),
        Err(fault) => after_fault(jobs, &fault, next),
    }
}

fn after_commit<C>(jobs: Vec<Job<C>>, committed: Committed, mut next: impl FnMut(Job<C>, Next)) {
    for (job, effect) in jobs.into_iter().zip(committed.effects) {
        let request = job.request().expect("a batch holds only requests");
        let decision = match verdict(request, effect) {
            Verdict::Answered(answer) => {
                let witness = committed.witness.as_ref();
                let witness = witness.filter(|_| request.wants_witness()).cloned();
                let run = committed.run;
                Next::Answer(answer.map(|answer| Reply::new(answer, witness).with_run(run)))
            }
            Verdict::Unexplained => Next::ResendFirst,
            Verdict::LostRace => Next::ResendLast,
            Verdict::Locked => Next::ResendLocked,
        };
        next(job, decision);
    }
}

fn after_fault<C>(jobs: Vec<Job<C>>, fault: &Fault, mut next: impl FnMut(Job<C>, Next)) {
    let count = jobs.len();
    let operation_of = |job: &Job<C>| job.request().map(Request::operation);
    let is_mixed = jobs
        .windows(2)
        .any(|pair| operation_of(&pair[0]) != operation_of(&pair[1]));
    for mut job in jobs {
        let decision = match fault.blame {
            _ if fault.may_have_committed => Next::Answer(Err(fault.error.clone())),
            // Halves of the batch, and halves of those, find the request that is to blame, or a
            // size that is quick enough.
            Blame::Lock => {
                job.company.at_most = Some(count.div_ceil(2));
                Next::ResendLocked
            }
            Blame::Request | Blame::TooSlow if count > 1 => {
                job.company.at_most = Some(count.div_ceil(2));
                Next::ResendFirst
            }
            // Requests with one operation need the same privileges, so they all fail together.
            Blame::Table(Missing::Privilege) if is_mixed => {
                job.company.needs_same_privileges = true;
                Next::ResendFirst
            }
            _ => Next::Answer(Err(fault.error.clone())),
        };
        next(job, decision);
    }
}
