//! What is sent when. Pure: an [`Event`] and the time go in, and [`Action`]s come out.
//!
//! A job waits in one of five lanes for a *turn*, which is the right to use a connection once.
//!
//! | Lane | Has | Turns at once |
//! |---|---|---|
//! | Main | reads, reservations, replacements and deletions, in batches that skip locked rows | 1 |
//! | Creation | inserts, in batches. An insert cannot skip a locked name. | 1 |
//! | Alone | sources, listings and audits, each in transactions of its own | 2 |
//! | Retry | jobs that have met a lock, and try again without waiting for it | 1 |
//! | Waiting | one such job, which queues on the server | 1 |
//!
//! The main lane has a connection to itself, and the others take the other two in rotation. Only
//! the waiting lane waits long for a lock, and a source has one turn at a time unless its last was
//! quick, so that neither keeps both. Without the waiting lane, a job could starve beside a process
//! that locks its row again and again. A source that was locked begins its next call as a retry.
//!
//! A turn starts as soon as it can. Nothing waits for a batch to fill.

use std::time::Duration;

use id_core::Result;
use tokio::time::Instant;

use super::events::{Action, Event, Lane, Outcome, Turn};
use super::job::{Caller, Job, Refusal, Work};
use super::queue::Queue;
use super::resend::{self, Next};
use super::sources::SourceHistory;
use crate::batch::Committed;
use crate::dialect::MAX_BATCH;
use crate::fault::Fault;

pub(super) const MAX_QUEUED: usize = 100_000;
/// How often the time is looked at while jobs wait.
pub(super) const TICK: Duration = Duration::from_millis(10);
const SIDE_CONNECTIONS: usize = 2;
/// The pause of a job that keeps meeting a lock doubles from one tick up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(160);

struct RunningTurn {
    turn: Turn,
    source: Option<String>,
    /// When it began to connect, and later when it began to send.
    since: Instant,
}

struct PausedJob<C> {
    job: Job<C>,
    until: Instant,
}

pub(super) struct Policy<C> {
    timeout: Duration,
    /// Indexed by `Lane`.
    queues: [Queue<C>; 5],
    paused: Vec<PausedJob<C>>,
    sources: SourceHistory,
    running: Vec<RunningTurn>,
    /// The lane that has gone longest without a turn is first.
    side_lanes: [Lane; 4],
    side_connections: usize,
    turns_started: u64,
    timer_set_at: Option<Instant>,
    actions: Vec<Action<C>>,
}

impl<C: Caller> Policy<C> {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            queues: std::array::from_fn(|_| Queue::new(timeout)),
            paused: Vec::new(),
            sources: SourceHistory::default(),
            running: Vec::new(),
            side_lanes: [Lane::Creation, Lane::Alone, Lane::Retry, Lane::Waiting],
            side_connections: SIDE_CONNECTIONS,
            turns_started: 0,
            timer_set_at: None,
            actions: Vec::new(),
        }
    }

    pub fn step(&mut self, event: Event<C>, now: Instant) -> Vec<Action<C>> {
        match event {
            Event::Asked(job) => self.enqueue(job, now),
            Event::Ended {
                turn,
                outcome,
                given_up,
            } => {
                // One turn is always allowed, because only a turn looks whether they have ended.
                self.side_connections = SIDE_CONNECTIONS.saturating_sub(given_up).max(1);
                self.end_turn(turn, outcome, now);
            }
            Event::Tick => self.tick(now),
            Event::TaskLost(turn) => self.hand_everything_back(turn),
        }
        self.forget_frozen_tasks(now);
        let answers = self.actions.len();
        let batches_started = self.start_turns(now);
        // The answers go first, so that their callers can join the next batch. If that is large
        // already, the server should not stand idle meanwhile.
        if self.queues[Lane::Main as usize].jobs.len() >= MAX_BATCH / 2 {
            self.actions.rotate_left(answers);
        }
        if self.waiting_jobs() > batches_started && self.timer_set_at.is_none() {
            self.timer_set_at = Some(now);
            self.actions.push(Action::SetTimer);
        }
        std::mem::take(&mut self.actions)
    }

    /// The requests to send in this turn, now that it has a connection, and what else to do.
    pub fn take_batch(
        &mut self,
        turn: Turn,
        most: usize,
        now: Instant,
    ) -> (Vec<Job<C>>, Vec<Action<C>>) {
        let mut actions = Vec::new();
        let Some(running) = self.running.iter_mut().find(|running| running.turn == turn) else {
            return (Vec::new(), actions);
        };
        running.since = now;
        let refuse = |caller, refusal| actions.push(Action::Refuse(caller, refusal));
        let jobs = self.queues[turn.lane as usize].take_batch(most, now, refuse);
        (jobs, actions)
    }

    /// Whether a caller who had asked by `instant` still waits in this lane.
    pub fn has_waited_since(&self, lane: Lane, instant: Instant) -> bool {
        let mut jobs = self.queues[lane as usize].jobs.iter();
        jobs.any(|job| job.asked_at <= instant && !job.caller.has_left())
    }

    fn enqueue(&mut self, mut job: Job<C>, now: Instant) {
        if let Some(source) = job.source() {
            if job.locks_met > 0 {
                self.sources.note_lock(source);
            } else if self.sources.was_locked(source) {
                job.locks_met = 1;
            }
        }
        if job.locks_met > 0 {
            return self.pause(job, now);
        }
        let jobs = &mut self.queues[first_lane(&job) as usize].jobs;
        if jobs.len() < MAX_QUEUED {
            jobs.push_back(job);
        } else {
            let refusal = Action::Refuse(job.caller, Refusal::QueueIsFull);
            self.actions.push(refusal);
        }
    }

    fn end_turn(&mut self, turn: Turn, outcome: Outcome<C>, now: Instant) {
        let running = self.running.iter().find(|running| running.turn == turn);
        let duration = running.map(|running| now.saturating_duration_since(running.since));
        if let Some(source) = running.and_then(|running| running.source.as_ref()) {
            let was_answered = matches!(outcome, Outcome::Alone { was_answered: true });
            let was_quick = was_answered && duration < Some(self.timeout / 20);
            self.sources.note_end(source, was_quick);
        }
        self.running.retain(|running| running.turn != turn);
        let queue = &mut self.queues[turn.lane as usize];
        match outcome {
            Outcome::Batch(jobs, result) => {
                let was_answered = match &result {
                    Ok(_) => true,
                    Err(fault) => fault.is_connection_clean,
                };
                let gone = jobs.iter().filter(|job| job.caller.has_left()).count();
                queue.note_end(duration.filter(|_| was_answered), jobs.len(), gone);
                self.settle(jobs, result, now);
            }
            Outcome::Alone { was_answered: true } => queue.note_end(duration, 1, 0),
            Outcome::Alone { .. } => queue.note_end(None, 1, 1),
            Outcome::ConnectFailed(error) => {
                let fail = |job: Job<C>| Action::Answer(job.caller, Err(error.clone()));
                self.actions.extend(queue.jobs.drain(..).map(fail));
            }
            // Otherwise a silent server would be dialled again for callers that have left.
            Outcome::NothingSent => self.shed(now),
        }
    }

    fn settle(&mut self, jobs: Vec<Job<C>>, result: Result<Committed, Fault>, now: Instant) {
        self.actions.reserve(jobs.len() + 1);
        let mut urgent = Vec::new();
        resend::decide(jobs, result, |mut job, next| {
            job.was_missed = true;
            match next {
                Next::Answer(answer) => self.actions.push(Action::Answer(job.caller, answer)),
                Next::ResendFirst => urgent.push(job),
                Next::ResendLast => self.queues[first_lane(&job) as usize].jobs.push_back(job),
                Next::ResendLocked => {
                    job.locks_met += 1;
                    self.pause(job, now);
                }
            }
        });
        for job in urgent.into_iter().rev() {
            self.queues[first_lane(&job) as usize].push_next(job);
        }
    }

    /// Most locks are brief, so the first retry has no pause.
    fn pause(&mut self, job: Job<C>, now: Instant) {
        let Some(doublings) = job.locks_met.checked_sub(2) else {
            return self.retry(job, now);
        };
        let pause = TICK.saturating_mul(2_u32.saturating_pow(doublings));
        let until = now + pause.min(LONGEST_PAUSE).min(self.timeout / 16);
        self.paused.push(PausedJob { job, until });
    }

    fn retry(&mut self, job: Job<C>, now: Instant) {
        let is_free =
            self.queues[Lane::Waiting as usize].jobs.is_empty() && self.turns(Lane::Waiting) == 0;
        // A wait that began later could outlast the caller, who would never hear of the lock.
        let lane = if is_free && job.age(now) < self.timeout / 2 {
            Lane::Waiting
        } else {
            Lane::Retry
        };
        self.queues[lane as usize].jobs.push_back(job);
    }

    fn tick(&mut self, now: Instant) {
        self.timer_set_at = None;
        let due = Vec::from_iter(self.paused.extract_if(.., |paused| paused.until <= now));
        for paused in due {
            self.retry(paused.job, now);
        }
        self.shed(now);
    }

    fn shed(&mut self, now: Instant) {
        let mut refuse = |caller, refusal| self.actions.push(Action::Refuse(caller, refusal));
        for queue in &mut self.queues {
            queue.shed(now, &mut refuse);
        }
        self.queues[Lane::Retry as usize].shed_all(now, refuse);
    }

    /// Nothing here knows which callers have a runtime that lives, so all of them ask again.
    fn hand_everything_back(&mut self, lost: Option<Turn>) {
        match lost {
            Some(turn) => self.running.retain(|running| running.turn != turn),
            None => self.timer_set_at = None,
        }
        let queued = self
            .queues
            .iter_mut()
            .flat_map(|queue| queue.jobs.drain(..));
        let paused = self.paused.drain(..).map(|paused| paused.job);
        let hand_back = |job: Job<C>| Action::HandBack(job.caller, job.work);
        self.actions.extend(queued.chain(paused).map(hand_back));
    }

    /// A task that outlasts its own timeout is on a runtime that nobody drives.
    fn forget_frozen_tasks(&mut self, now: Instant) {
        let is_frozen = |since: Instant| now > since + 2 * self.timeout + TICK;
        self.running.retain(|running| !is_frozen(running.since));
        self.timer_set_at.take_if(|set_at| is_frozen(*set_at));
    }

    /// Returns how many batches it started, whose jobs stay queued until they have a connection.
    fn start_turns(&mut self, now: Instant) -> usize {
        self.start_turn(Lane::Main, now);
        while self.running.len() - self.turns(Lane::Main) < self.side_connections {
            let lanes = self.side_lanes;
            let Some(place) = lanes.iter().position(|&lane| self.start_turn(lane, now)) else {
                break;
            };
            self.side_lanes[place..].rotate_left(1);
        }
        let is_batch = |action: &&Action<C>| matches!(action, Action::StartBatch(_));
        self.actions.iter().filter(is_batch).count()
    }

    /// Returns whether the lane had a job, and was free to send it.
    fn start_turn(&mut self, lane: Lane, now: Instant) -> bool {
        if lane != Lane::Alone && self.turns(lane) > 0 {
            return false;
        }
        let queue = &mut self.queues[lane as usize];
        let turn = Turn {
            id: self.turns_started,
            lane,
        };
        let mut admitted = None;
        if queue.next().is_some_and(|job| job.request().is_none()) {
            let is_busy = |name: &str| {
                let mut running = self.running.iter();
                running.any(|running| running.source.as_deref() == Some(name))
                    && !self.sources.was_quick(name)
            };
            let refuse = |caller, refusal| self.actions.push(Action::Refuse(caller, refusal));
            let may_run =
                |job: &Job<C>| job.request().is_none() && !job.source().is_some_and(is_busy);
            admitted = queue.take(1, now, refuse, may_run).pop();
        }
        let source = admitted.as_ref().and_then(Job::source).map(String::from);
        if let Some(job) = admitted {
            self.actions.push(Action::Admit(job.caller, turn));
        } else if queue.jobs.iter().any(|job| job.request().is_some()) {
            self.actions.push(Action::StartBatch(turn));
        } else {
            return false;
        }
        self.turns_started += 1;
        self.running.push(RunningTurn {
            turn,
            source,
            since: now,
        });
        true
    }

    fn turns(&self, lane: Lane) -> usize {
        let running = self.running.iter();
        running.filter(|running| running.turn.lane == lane).count()
    }

    fn waiting_jobs(&self) -> usize {
        let queued: usize = self.queues.iter().map(|queue| queue.jobs.len()).sum();
        queued + self.paused.len()
    }
}

/// The lane of a job that has met no lock.
fn first_lane<C>(job: &Job<C>) -> Lane {
    match &job.work {
        Work::Request(request) if request.is_creation() => Lane::Creation,
        Work::Request(_) => Lane::Main,
        Work::Alone { .. } => Lane::Alone,
    }
}
