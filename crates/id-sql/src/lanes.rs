//! Queues of requests, and the tasks that commit all that are waiting in one transaction.
//!
//! A lane's task exists only while the lane has requests, and never waits for a batch to fill.
//!
//! - The *main* lane reads, reserves, replaces and deletes. It skips rows that are locked, so it
//!   cannot deadlock and one row cannot hold up the rest.
//! - The *creation* lane inserts. An insert cannot skip a locked name, so it is kept apart.
//! - The *waiting* lane takes one request whose row was locked, and queues on the server for that
//!   row. Retrying alone could starve beside a process that locks the row again and again.

use std::collections::{HashSet, VecDeque};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, select};
use id_core::store::Reply;
use id_core::store::kit::lock;
use id_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use crate::batch::{Answer, Batch, Committed, Request, Verdict, verdict};
use crate::dialect::lock_slice;
use crate::fault::{Class, Fault};
use crate::pool::Pool;

const MAX_QUEUED: usize = 100_000;
const MAX_BATCH: usize = 512;
/// How far into a queue one batch looks, past requests that must wait for a later batch.
const MAX_LOOKED_AT: usize = 8 * MAX_BATCH;
/// How long a batch waits for a lock that it cannot skip, while other requests wait behind it.
const BRIEF_LOCK_WAIT: Duration = Duration::from_millis(50);
/// The pause before a request whose row was locked joins a batch again.
const LOCKED_ROW_PAUSE: Duration = Duration::from_millis(10);
/// How long a transaction may go on once its callers have left. A healthy one ends within this, and
/// keeps its connection.
const GRACE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lane {
    Main,
    Creation,
    Waiting,
}

struct Job {
    request: Request,
    reply: oneshot::Sender<Result<Reply<Answer>>>,
    queued_at: Instant,
    /// Whether an earlier attempt committed or rolled back without applying it.
    was_missed: bool,
    not_before: Option<Instant>,
}

pub(crate) struct Lanes {
    pub pool: Pool,
    /// Indexed by `Lane`.
    queues: Mutex<[Queue; 3]>,
    /// Wakes the main lane while it has only requests that are pausing.
    new_request: Notify,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    /// The lane's task, and when it last took a batch.
    task: Option<(AbortHandle, Instant)>,
}

impl Lanes {
    pub fn new(pool: Pool) -> Arc<Self> {
        Arc::new(Self {
            pool,
            queues: Mutex::default(),
            new_request: Notify::new(),
        })
    }

    /// Queues a request and waits for its answer, which comes only after its commit.
    pub async fn call(self: &Arc<Self>, request: Request) -> Result<Reply<Answer>> {
        let runtime = runtime()?;
        let lane = if request.is_creation() {
            Lane::Creation
        } else {
            Lane::Main
        };
        let (reply, answered) = oneshot::channel();
        let job = Job {
            request,
            reply,
            queued_at: Instant::now(),
            was_missed: false,
            not_before: None,
        };
        {
            let queue = &mut lock(&self.queues)[lane as usize];
            if queue.jobs.len() >= MAX_QUEUED {
                let problem = format!("{MAX_QUEUED} requests are waiting for it already");
                return Err(unavailable(problem).with_remedy("check it, or ask less of it at once"));
            }
            queue.jobs.push_back(job);
            self.ensure_task(lane, queue, &runtime);
        }
        self.new_request.notify_one();
        match timeout(self.pool.timeout, answered).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(unavailable(
                "the store's task ended with its runtime".into(),
            )),
            Err(_elapsed) => Err(self.pool.timed_out()),
        }
    }

    /// Starts the lane's task if it has ended, or is on a runtime that nobody drives.
    fn ensure_task(self: &Arc<Self>, lane: Lane, queue: &mut Queue, runtime: &Handle) {
        if let Some((task, last_batch)) = &queue.task {
            if !task.is_finished() && last_batch.elapsed() < 2 * self.pool.timeout {
                return;
            }
            task.abort();
        }
        let task = runtime.spawn(Arc::clone(self).serve(lane));
        queue.task = Some((task.abort_handle(), Instant::now()));
    }

    async fn serve(self: Arc<Self>, lane: Lane) {
        // Halves of a batch that was rolled back, which find the request that is to blame.
        let mut halves = Vec::new();
        while let Some(mut jobs) = self.next_batch(lane, halves.pop()) {
            if jobs.is_empty() {
                if halves.is_empty() && lane == Lane::Main {
                    let _ = timeout(LOCKED_ROW_PAUSE, self.new_request.notified()).await;
                }
                continue;
            }
            match self.commit(lane, &mut jobs).await {
                Ok(committed) => self.answer(lane, jobs, committed),
                Err(Fault {
                    class: Class::Contended | Class::OneRow | Class::MissingPrivilege,
                    ..
                }) if jobs.len() > 1 => {
                    halves.push(jobs.split_off(jobs.len() / 2));
                    halves.push(jobs);
                }
                Err(Fault {
                    class: Class::Contended,
                    ..
                }) => {
                    jobs.into_iter()
                        .for_each(|job| self.retry_locked(lane, job));
                }
                Err(Fault { error, .. }) => {
                    for job in jobs {
                        let _ = job.reply.send(Err(error.clone()));
                    }
                }
            }
        }
    }

    /// The requests for the next transaction. `None` ends the task.
    fn next_batch(&self, lane: Lane, half: Option<Vec<Job>>) -> Option<Vec<Job>> {
        let (queue, now) = (&mut lock(&self.queues)[lane as usize], Instant::now());
        let is_ours = |(task, _): &&mut (AbortHandle, Instant)| task.id() == tokio::task::id();
        queue.task.as_mut().filter(is_ours)?.1 = now;
        if let Some(mut jobs) = half {
            jobs.retain(|job| !job.reply.is_closed());
            return Some(jobs);
        }
        while queue.jobs.front().is_some_and(|job| job.reply.is_closed()) {
            queue.jobs.pop_front();
        }
        if queue.jobs.is_empty() {
            queue.task = None;
            return None;
        }
        let most = if lane == Lane::Waiting { 1 } else { MAX_BATCH };
        Some(take_batch(&mut queue.jobs, most, now))
    }

    /// Runs one transaction, and gives it up once nobody waits for it. The next caller then does not
    /// queue behind a connection that will never answer.
    async fn commit(&self, lane: Lane, jobs: &mut [Job]) -> Result<Committed, Fault> {
        let pool = &self.pool;
        let mut batch = Batch::default();
        let slice = lock_slice(pool.timeout);
        (batch.waits_for_locks, batch.lock_timeout) = match lane {
            Lane::Waiting => (true, slice),
            Lane::Main | Lane::Creation => (false, slice.min(BRIEF_LOCK_WAIT)),
        };
        let mut replies = Vec::with_capacity(jobs.len());
        for job in jobs {
            batch.push(&job.request, job.was_missed && !job.request.is_creation());
            replies.push(&mut job.reply);
        }
        let transaction = async {
            let mut working = match lane {
                Lane::Main => pool.acquire_main().await?,
                Lane::Creation | Lane::Waiting => pool.acquire_side().await?,
            };
            let committed = pool.sql.commit(working.session(), &batch).await;
            working.finish(committed)
        };
        // Every caller leaves at its timeout at the latest.
        let all_have_left = async {
            for reply in replies {
                reply.closed().await;
            }
            tokio::time::sleep(GRACE).await;
        };
        match select(
            pin!(timeout(pool.timeout, transaction)),
            pin!(all_have_left),
        )
        .await
        {
            Either::Left((Ok(result), _)) => result,
            Either::Left((Err(_), _)) | Either::Right(_) => Err(pool.timed_out().into()),
        }
    }

    fn answer(self: &Arc<Self>, lane: Lane, jobs: Vec<Job>, committed: Committed) {
        for (mut job, effect) in jobs.into_iter().zip(committed.effects) {
            match verdict(&job.request, effect) {
                Verdict::Answered(answer) => {
                    let witness = committed
                        .witness
                        .as_ref()
                        .filter(|_| job.request.wants_witness());
                    let _ = job
                        .reply
                        .send(answer.map(|it| Reply::new(it, witness.cloned())));
                }
                Verdict::Unexplained => {
                    job.was_missed = true;
                    self.requeue(Lane::Main, job);
                }
                Verdict::Locked => self.retry_locked(lane, job),
            }
        }
    }

    /// Sends a request again that was certainly not applied, or tells its caller why it is late.
    fn retry_locked(self: &Arc<Self>, from: Lane, mut job: Job) {
        if job.queued_at.elapsed() > self.pool.timeout * 2 / 3 {
            let problem = "another transaction holds a lock on the row or the table, or a trigger \
                           or policy hides the row from UPDATE";
            let error =
                unavailable(problem.into()).with_remedy("find that transaction, and end it");
            let _ = job.reply.send(Err(error));
            return;
        }
        job.was_missed = true;
        let is_free = lock(&self.queues)[Lane::Waiting as usize].task.is_none();
        if job.request.is_creation() || (is_free && from != Lane::Waiting) {
            job.not_before = None;
            self.requeue(Lane::Waiting, job);
        } else {
            job.not_before = Some(Instant::now() + LOCKED_ROW_PAUSE);
            self.requeue(Lane::Main, job);
        }
    }

    fn requeue(self: &Arc<Self>, lane: Lane, job: Job) {
        let queue = &mut lock(&self.queues)[lane as usize];
        match lane {
            Lane::Main => queue.jobs.push_front(job),
            Lane::Creation | Lane::Waiting => queue.jobs.push_back(job),
        }
        self.ensure_task(lane, queue, &Handle::current());
    }
}

/// Takes the requests that are due, with at most one write for each record: a statement that names
/// a row twice writes it once, and two callers could each be told that they created it.
///
/// Requests for a witness go apart from the others, because some servers refuse to give one.
fn take_batch(queue: &mut VecDeque<Job>, most: usize, now: Instant) -> Vec<Job> {
    let (mut written, mut is_taken, mut count) = (HashSet::new(), Vec::new(), 0);
    let mut wants_witness = None;
    for job in queue.iter().take(MAX_LOOKED_AT) {
        let is_due = job.not_before.is_none_or(|instant| instant <= now);
        let fits = is_due
            && !job.reply.is_closed()
            && *wants_witness.get_or_insert(job.request.wants_witness())
                == job.request.wants_witness()
            && (!job.request.may_write() || written.insert(job.request.name()));
        is_taken.push(fits);
        count += usize::from(fits);
        if count == most {
            break;
        }
    }
    let (mut batch, mut left) = (Vec::with_capacity(count), Vec::new());
    for (job, is_taken) in queue.drain(..is_taken.len()).zip(is_taken) {
        if is_taken {
            batch.push(job);
        } else if !job.reply.is_closed() {
            left.push(job);
        }
    }
    left.into_iter().rev().for_each(|job| queue.push_front(job));
    batch
}

pub(crate) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| {
        unavailable("no tokio runtime is running here".into())
            .with_remedy("call from inside one, or use the id-sync crate")
    })
}

fn unavailable(problem: String) -> Error {
    Error::new(ErrorKind::Unavailable, problem)
}
