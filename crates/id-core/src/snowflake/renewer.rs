//! The background task that keeps a Snowflake's lease, and what waiting callers learn from it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::clock_check::ClockCheck;
use super::lease::Leaser;
use crate::clock::duration;
use crate::lock::lock;
use crate::retry::{Backoff, once, runtime, timed_out};
use crate::{Error, ErrorKind, Result};

/// The pause after a failure that is not likely to pass soon.
const REST: Duration = Duration::from_millis(500);

/// Owns the task, which ends with the last clone of the handle.
pub(super) struct Renewer {
    shared: Arc<Shared>,
    task: Mutex<Option<AbortHandle>>,
}

struct Shared {
    leaser: Leaser,
    /// `None` on a guarded counter, which goes by the store's clock alone.
    clock_check: Option<ClockCheck>,
    /// Tells the task to look at the clock again.
    nudge: Notify,
    /// Tells callers that an attempt has ended.
    attempt_finished: Notify,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// Counts finished attempts and restarts: signs of life.
    progress: u64,
    last_error: Option<Error>,
}

impl Renewer {
    pub fn start(leaser: Leaser, clock_check: Option<ClockCheck>) -> Self {
        let shared = Shared {
            leaser,
            clock_check,
            nudge: Notify::new(),
            attempt_finished: Notify::new(),
            log: Mutex::default(),
        };
        let renewer = Self {
            shared: Arc::new(shared),
            task: Mutex::new(None),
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

    pub fn progress(&self) -> u64 {
        lock(&self.shared.log).progress
    }

    /// Has the task look at the lease now. If it went with its runtime, starts it on this one.
    pub fn wake(&self) {
        let mut task = lock(&self.task);
        if task.as_ref().is_some_and(|task| !task.is_finished()) {
            self.shared.nudge.notify_one();
        } else if let Ok(runtime) = runtime() {
            *task = Some(runtime.spawn(Arc::clone(&self.shared).run()).abort_handle());
        }
    }

    fn stop(&self) {
        if let Some(task) = lock(&self.task).take() {
            task.abort();
        }
    }

    /// Fails if the last attempt did, in a way that waiting is unlikely to cure.
    pub fn check_for_permanent_error(&self) -> Result<()> {
        let passes =
            |error: &Error| error.is_retryable() || error.kind() == ErrorKind::NoFreeWorker;
        let log = lock(&self.shared.log);
        log.last_error
            .clone()
            .filter(|error| !passes(error))
            .map_or(Ok(()), Err)
    }

    /// The error for a caller that has waited its timeout. A task that has shown no life since
    /// `progress` is stuck, on a request or on a runtime that nobody drives, and is replaced.
    pub fn give_up(&self, progress: u64) -> Error {
        let mut log = lock(&self.shared.log);
        let (stuck, error) = (log.progress == progress, log.last_error.clone());
        log.progress += u64::from(stuck);
        drop(log);
        if stuck {
            self.stop();
            self.wake();
        }
        error.unwrap_or_else(|| timed_out(self.shared.leaser.counter.timeout()))
    }

    pub async fn close(&self) -> Result<()> {
        let Shared {
            leaser,
            attempt_finished,
            ..
        } = &*self.shared;
        let unused = leaser.issuer.close();
        self.stop();
        lock(&self.shared.log).last_error = None;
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
                .map_or(0, |it| it.renew_at_us - issuer.now_us());
            if due_in_us > 0 {
                let _ = timeout(duration(due_in_us), self.nudge.notified()).await;
                continue;
            }
            let outcome = once(counter.timeout(), self.leaser.extend()).await;
            let error = outcome
                .and_then(|outcome| self.leaser.explain(outcome))
                .err();
            self.report(error.clone());
            match error {
                None => backoff = Backoff::new(counter.timeout()),
                Some(error) if error.is_retryable() => backoff.pause().await,
                Some(_) => sleep(REST.min(counter.timeout() / 2)).await,
            }
        }
    }

    fn report(&self, error: Option<Error>) {
        let mut log = lock(&self.log);
        log.progress += 1;
        let failing_already = std::mem::replace(&mut log.last_error, error.clone()).is_some();
        drop(log);
        if let Some(error) = error {
            self.leaser.issuer.count(|stats| stats.failures += 1);
            let counter = self.leaser.counter.name();
            if failing_already {
                tracing::debug!(counter, %error, "the lease still cannot be renewed");
            } else {
                tracing::warn!(counter, %error, "the lease could not be renewed; retrying");
            }
        }
        self.attempt_finished.notify_waiters();
    }
}
