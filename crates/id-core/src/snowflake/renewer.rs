//! The background task that keeps a Snowflake's lease, and what waiting callers learn from it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::clock_check::ClockCheck;
use super::lease::Leaser;
use crate::clock::duration;
use crate::lock::lock;
use crate::retry::{Backoff, once, runtime};
use crate::supervisor::{Progress, Supervisor};
use crate::{Error, ErrorKind, Result};

/// The pause after a failure that is not likely to pass soon.
const REST: Duration = Duration::from_millis(500);

/// Owns the task, which ends with the last clone of the handle.
pub(super) struct Renewer {
    shared: Arc<Shared>,
}

struct Shared {
    leaser: Leaser,
    /// `None` on a guarded counter, which goes by the store's clock alone.
    clock_check: Option<ClockCheck>,
    /// Tells the task to look at the clock again.
    nudge: Notify,
    /// Tells callers that an attempt has ended.
    attempt_finished: Notify,
    supervisor: Mutex<Supervisor>,
}

impl Renewer {
    pub fn start(leaser: Leaser, clock_check: Option<ClockCheck>) -> Self {
        let shared = Shared {
            leaser,
            clock_check,
            nudge: Notify::new(),
            attempt_finished: Notify::new(),
            supervisor: Mutex::default(),
        };
        let renewer = Self {
            shared: Arc::new(shared),
        };
        renewer.wake();
        renewer
    }

    pub fn name(&self) -> &str {
        self.shared.leaser.counter.name()
    }

    pub fn attempt_finished(&self) -> Notified<'_> {
        self.shared.attempt_finished.notified()
    }

    pub fn progress(&self) -> Progress {
        lock(&self.shared.supervisor).progress()
    }

    pub fn recoveries(&self) -> u64 {
        self.shared.leaser.counter.recoveries()
    }

    /// Has the task look at the lease now. If it went with its runtime, starts it on this one.
    pub fn wake(&self) {
        let mut supervisor = lock(&self.shared.supervisor);
        if supervisor.is_running() {
            self.shared.nudge.notify_one();
        } else if let Ok(runtime) = runtime() {
            let id = supervisor.begin();
            let task = runtime.spawn(Arc::clone(&self.shared).run());
            supervisor.attach(id, task.abort_handle());
        }
    }

    fn stop(&self) {
        let task = lock(&self.shared.supervisor).end();
        if let Some(task) = task {
            task.abort();
        }
    }

    /// Fails if the last attempt did, in a way that waiting is unlikely to cure, or makes worse.
    pub fn check_for_permanent_error(&self) -> Result<()> {
        match lock(&self.shared.supervisor).last_error() {
            Some(error) if error.is_full_pool() => Err(error.clone()),
            Some(error) if !error.is_retryable() && error.kind() != ErrorKind::NoFreeWorker => {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    /// The error for a caller that has waited its timeout. A task that has shown no life since
    /// `progress` is replaced.
    pub fn give_up(&self, progress: Progress) -> Error {
        let mut supervisor = lock(&self.shared.supervisor);
        let error = supervisor.error_after(self.shared.leaser.counter.timeout());
        if supervisor.progress() == progress {
            let stuck = supervisor.end();
            drop(supervisor);
            if let Some(task) = stuck {
                task.abort();
            }
            self.wake();
        }
        error
    }

    pub async fn close(&self) -> Result<()> {
        let Shared {
            leaser,
            attempt_finished,
            ..
        } = &*self.shared;
        // A child would free the worker number that its parent is using.
        leaser.issuer.process.check()?;
        let unused = leaser.issuer.close();
        self.stop();
        lock(&self.shared.supervisor).attempt_ended();
        attempt_finished.notify_waiters();
        leaser.hand_back(unused).await
    }
}

impl Drop for Renewer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    async fn run(self: Arc<Self>) {
        let Leaser {
            issuer, counter, ..
        } = &self.leaser;
        let mut backoff = Backoff::new(counter.timeout());
        while !issuer.is_closed() {
            if let Some(clock_check) = &self.clock_check {
                clock_check.review(counter, issuer).await;
            }
            let due_in_us = issuer
                .held_lease()
                .map_or(0, |held| held.renew_at_us - issuer.now_us());
            let attempt = if issuer.take_wish_for_confirmation() && due_in_us > 0 {
                self.leaser.confirm().left_future()
            } else if due_in_us <= 0 {
                self.leaser.extend().right_future()
            } else {
                let _ = timeout(duration(due_in_us), self.nudge.notified()).await;
                continue;
            };
            let span = tracing::debug_span!("renewal", counter = counter.name());
            let outcome = once(counter.timeout(), attempt).instrument(span).await;
            let error = outcome
                .and_then(|outcome| self.leaser.explain(outcome))
                .err();
            self.report(error.clone());
            match error {
                None => backoff = Backoff::new(counter.timeout()),
                Some(error) if error.is_full_pool() => {}
                Some(error) if error.is_retryable() => backoff.pause().await,
                Some(_) => sleep(REST.min(counter.timeout() / 2)).await,
            }
        }
    }

    fn report(&self, error: Option<Error>) {
        if error.is_some() {
            self.leaser.issuer.count(|stats| stats.failures += 1);
            let failure = lock(&self.supervisor).attempt_failed(error);
            failure.log(self.leaser.counter.name(), "the lease could not be renewed");
        } else {
            lock(&self.supervisor).attempt_ended();
        }
        self.attempt_finished.notify_waiters();
    }
}
