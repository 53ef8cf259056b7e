//! Carries out the policy's actions, with tasks, timers and channels.
//!
//! A task lives for one turn or one tick, on the runtime of whoever caused it, so an idle store has
//! none. Each caller keeps its own timeout, which no other runtime can delay.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use id_core::internal::lock;
use id_core::store::Reply;
use id_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};

use super::events::{Action, Event, Lane, Outcome, Turn};
use super::job::{Caller, Job, Refusal, Work};
use super::policy::{MAX_QUEUED, Policy, TICK};
use crate::batch::{Answer, Batch, Request};
use crate::dialect::{Sql, lock_slice};
use crate::fault::{Blame, Fault};
use crate::pool::{Pool, Purpose, spawn, task_ended};
use crate::session::Session;

/// How long a batch waits for a lock that it cannot skip, while other requests wait behind it.
const BRIEF_LOCK_WAIT: Duration = Duration::from_millis(50);
const LOOK_FOR_CALLERS: Duration = Duration::from_millis(100);
/// How often one call asks again after a task has ended with its runtime.
const MAX_TAKEOVERS: usize = 16;

pub(crate) struct Scheduler {
    pub pool: Arc<Pool>,
    policy: Mutex<Policy<Sender>>,
}

type Sender = oneshot::Sender<Result<Message>>;

enum Message {
    Answer(Reply<Answer>),
    Admitted(Admission),
    HandedBack(Box<Work>),
}

impl Caller for Sender {
    fn has_left(&self) -> bool {
        self.is_closed()
    }
}

impl Scheduler {
    pub fn new(pool: Arc<Pool>) -> Arc<Self> {
        let policy = Mutex::new(Policy::new(pool.timeout));
        Arc::new(Self { pool, policy })
    }

    /// Queues a request and waits for its answer, which comes only after its commit.
    pub async fn call(self: &Arc<Self>, request: Request) -> Result<Reply<Answer>> {
        check_runtime()?;
        let asked_at = Instant::now();
        let answer = self.ask(Work::Request(request), asked_at, 0);
        match timeout_at(asked_at + self.pool.timeout, answer).await {
            Ok(Ok(Message::Answer(reply))) => Ok(reply),
            Ok(Ok(_)) => unreachable!("a request is answered"),
            Ok(Err(error)) => Err(error),
            Err(_elapsed) => Err(self.pool.timed_out()),
        }
    }

    /// Runs work that shares its transaction with nothing, and again if it met a lock.
    pub async fn run_alone<I: Sync, T>(
        self: &Arc<Self>,
        source: Option<&str>,
        input: &I,
        work: impl for<'a> Fn(&'a dyn Sql, &'a mut Session, &'a I) -> BoxFuture<'a, Result<T, Fault>>,
    ) -> Result<T> {
        check_runtime()?;
        let asked_at = Instant::now();
        let attempts = async move {
            let mut locks_met = 0;
            let mut lock_error = None;
            loop {
                let alone = Work::Alone {
                    source: source.map(String::from),
                };
                let mut admission = match self.ask(alone, asked_at, locks_met).await {
                    Ok(Message::Admitted(admission)) => admission,
                    Ok(_) => unreachable!("work that runs alone is admitted"),
                    Err(refusal) => return Err(lock_error.unwrap_or(refusal)),
                };
                let mut working = self.pool.acquire(Purpose::Side { source }).await?;
                working.session().waits_for_locks = admission.turn.lane == Lane::Waiting;
                let result = work(&*self.pool.sql, working.session(), input).await;
                let result = working.finish(result).await;
                admission.was_answered = true;
                match result {
                    Err(fault) if fault.blame == Blame::Lock && !fault.may_have_committed => {
                        locks_met += 1;
                        lock_error = Some(fault.error);
                    }
                    result => return result.map_err(|fault| fault.error),
                }
            }
        };
        let result = timeout_at(asked_at + self.pool.timeout, attempts).await;
        result.unwrap_or_else(|_elapsed| Err(self.pool.timed_out()))
    }

    /// Queues a job, and waits until it is answered or admitted.
    async fn ask(
        self: &Arc<Self>,
        mut work: Work,
        asked_at: Instant,
        locks_met: u32,
    ) -> Result<Message> {
        for _ in 0..MAX_TAKEOVERS {
            let (sender, receiver) = oneshot::channel();
            self.step(Event::Asked(Job {
                locks_met,
                ..Job::new(work, sender, asked_at)
            }));
            match receiver.await {
                Ok(Ok(Message::HandedBack(returned))) => work = *returned,
                Ok(result) => return result,
                // It was in the batch that was lost, so it may have been committed.
                Err(_sender_dropped) => break,
            }
        }
        Err(task_ended())
    }

    fn step(self: &Arc<Self>, event: Event<Sender>) {
        let now = Instant::now();
        let actions = lock(&self.policy).step(event, now);
        self.perform(actions);
    }

    /// The policy must be unlocked, because dropping a task or an admission is another event.
    fn perform(self: &Arc<Self>, actions: Vec<Action<Sender>>) {
        for action in actions {
            match action {
                Action::Answer(caller, answer) => drop(caller.send(answer.map(Message::Answer))),
                Action::Refuse(caller, refusal) => drop(caller.send(Err(self.explain(refusal)))),
                Action::HandBack(caller, work) => {
                    drop(caller.send(Ok(Message::HandedBack(Box::new(work)))));
                }
                Action::Admit(caller, turn) => {
                    let admission = Admission {
                        scheduler: Arc::clone(self),
                        turn,
                        was_answered: false,
                    };
                    drop(caller.send(Ok(Message::Admitted(admission))));
                }
                Action::StartBatch(turn) => spawn(Task::new(self, Some(turn)).run_batch(turn)),
                Action::SetTimer => spawn(Task::new(self, None).tick()),
            }
        }
    }

    fn end_turn(self: &Arc<Self>, turn: Turn, outcome: Outcome<Sender>) {
        self.step(Event::Ended {
            turn,
            outcome,
            given_up: self.pool.given_up(),
        });
    }

    /// Runs `step` for the pool's patience whether or not the callers stay, since until then nothing
    /// tells a slow connection from a dead one. It has the rest of the timeout while one waits.
    async fn while_awaited<T>(
        &self,
        is_awaited: impl Fn() -> bool,
        step: impl Future<Output = T>,
    ) -> Option<T> {
        let began = Instant::now();
        let end = began + self.pool.timeout;
        let mut next_look = began + self.pool.patience();
        let mut step = pin!(step);
        loop {
            match timeout_at(next_look, &mut step).await {
                Ok(output) => return Some(output),
                Err(_elapsed) if next_look == end || !is_awaited() => return None,
                Err(_elapsed) => next_look = end.min(Instant::now() + LOOK_FOR_CALLERS),
            }
        }
    }

    async fn commit_batch(self: &Arc<Self>, turn: Turn) -> Outcome<Sender> {
        let pool = &self.pool;
        let purpose = match turn.lane {
            Lane::Main => Purpose::Main,
            _ => Purpose::Side { source: None },
        };
        let began = Instant::now();
        let is_awaited = || lock(&self.policy).has_waited_since(turn.lane, began);
        let mut working = match self.while_awaited(is_awaited, pool.acquire(purpose)).await {
            Some(Ok(working)) => working,
            Some(Err(error)) => return Outcome::ConnectFailed(error),
            None => return Outcome::NothingSent,
        };
        let most = pool.sql.max_batch();
        let (jobs, actions) = lock(&self.policy).take_batch(turn, most, Instant::now());
        self.perform(actions);
        if jobs.is_empty() {
            working.release();
            return Outcome::NothingSent;
        }
        let batch = batch_of(&jobs, turn.lane, pool.timeout);
        let transaction = async {
            let sent_at = Instant::now();
            let mut result = pool.sql.commit(working.session(), &batch).await;
            if let Ok(committed) = &mut result {
                committed.run = committed.run.map(|run| run.with_sent_at(sent_at));
            }
            working.finish(result).await
        };
        let is_awaited = || jobs.iter().any(|job| !job.caller.has_left());
        let result = self.while_awaited(is_awaited, transaction).await;
        let result = result.unwrap_or_else(|| Err(pool.timed_out().into()));
        Outcome::Batch(jobs, result)
    }

    fn explain(&self, refusal: Refusal) -> Error {
        match refusal {
            Refusal::QueueIsFull => {
                unavailable(format!("{MAX_QUEUED} requests are waiting for it already"))
                    .with_remedy("check it, or ask less of it at once")
            }
            Refusal::Overloaded => unavailable(format!(
                "the store is overloaded, and could not have answered within {:?}",
                self.pool.timeout
            ))
            .with_remedy(
                "ask less of it at once, or raise the store's timeout (timeout_ms in a URL)",
            ),
            Refusal::Locked => unavailable(
                "another transaction holds a lock on the row or the table, or a trigger or policy \
                 hides the row from UPDATE",
            )
            .with_remedy("find that transaction, and end it"),
        }
    }
}

fn batch_of(jobs: &[Job<Sender>], lane: Lane, timeout: Duration) -> Batch<'_> {
    let mut batch = Batch {
        waits_for_locks: lane == Lane::Waiting,
        lock_timeout: lock_slice(timeout),
        ..Batch::default()
    };
    if !batch.waits_for_locks {
        batch.lock_timeout = batch.lock_timeout.min(BRIEF_LOCK_WAIT);
    }
    for job in jobs {
        let request = job.request().expect("a batch holds only requests");
        batch.push(request, job.was_missed && !request.is_creation());
    }
    batch
}

/// The turn of a caller that works alone. It ends when this is dropped.
struct Admission {
    scheduler: Arc<Scheduler>,
    turn: Turn,
    was_answered: bool,
}

impl Drop for Admission {
    fn drop(&mut self) {
        let was_answered = self.was_answered;
        (self.scheduler).end_turn(self.turn, Outcome::Alone { was_answered });
    }
}

/// A batch's task or the timer's. If it is dropped before its end, it tells the policy.
struct Task {
    scheduler: Arc<Scheduler>,
    turn: Option<Turn>,
    has_ended: bool,
}

impl Task {
    fn new(scheduler: &Arc<Scheduler>, turn: Option<Turn>) -> Self {
        Self {
            scheduler: Arc::clone(scheduler),
            turn,
            has_ended: false,
        }
    }

    async fn run_batch(mut self, turn: Turn) {
        let outcome = self.scheduler.commit_batch(turn).await;
        self.has_ended = true;
        self.scheduler.end_turn(turn, outcome);
    }

    async fn tick(mut self) {
        sleep(TICK).await;
        self.has_ended = true;
        self.scheduler.step(Event::Tick);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if !self.has_ended {
            self.scheduler.step(Event::TaskLost(self.turn));
        }
    }
}

fn check_runtime() -> Result<()> {
    Handle::try_current().map(drop).map_err(|_| {
        unavailable("no tokio runtime is running here")
            .with_remedy("call from inside one, or use the id-sync crate")
    })
}

fn unavailable(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, problem)
}
