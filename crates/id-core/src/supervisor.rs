//! Watching over a background task that callers wait for: a refill, or a lease's renewal.
//!
//! Such a task can get stuck, on a request that is never answered or on a runtime that nobody
//! drives. So it counts its signs of life. A caller that has waited its whole timeout and has seen
//! none stops the task, and the next caller starts a new one.

use std::time::Duration;

use tokio::task::AbortHandle;

use crate::Error;
use crate::retry::timed_out;

/// The state of one such task. Its owner keeps it under a lock.
#[derive(Debug, Default)]
pub(crate) struct Supervisor {
    running: Option<RunningTask>,
    progress: Progress,
    /// The store's error, while attempts keep failing.
    last_error: Option<Error>,
}

/// A count of signs of life: starts, stops and finished attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress(u64);

/// Tells a task from the one that has replaced it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TaskId(Progress);

#[derive(Debug)]
struct RunningTask {
    id: TaskId,
    /// `None` while the task is being spawned.
    handle: Option<AbortHandle>,
}

impl Supervisor {
    /// Notes that a task is about to be spawned. Call [`attach`](Self::attach) once it is.
    pub fn begin(&mut self) -> TaskId {
        self.progress.0 += 1;
        let id = TaskId(self.progress);
        self.running = Some(RunningTask { id, handle: None });
        id
    }

    pub fn attach(&mut self, id: TaskId, handle: AbortHandle) {
        if let Some(task) = self.running.as_mut().filter(|task| task.id == id) {
            task.handle = Some(handle);
        }
    }

    /// False also if the task has ended with its runtime.
    pub fn is_running(&self) -> bool {
        let has_ended = |task: &RunningTask| {
            task.handle
                .as_ref()
                .is_some_and(|handle| handle.is_finished())
        };
        self.running.as_ref().is_some_and(|task| !has_ended(task))
    }

    pub fn is_current(&self, id: TaskId) -> bool {
        self.running.as_ref().is_some_and(|task| task.id == id)
    }

    /// Forgets the task. The caller aborts it, unless the caller is that task.
    pub fn end(&mut self) -> Option<AbortHandle> {
        self.progress.0 += 1;
        self.running.take()?.handle
    }

    /// Notes an attempt that succeeded, or whose error no later caller should see.
    pub fn attempt_ended(&mut self) {
        self.progress.0 += 1;
        self.last_error = None;
    }

    /// Notes an attempt that will be repeated. `None` is one that timed out. Returns the entry for
    /// the log, to be written once the lock is released.
    pub fn attempt_failed(&mut self, error: Option<Error>) -> Failure {
        self.progress.0 += 1;
        let is_first = self.last_error.is_none();
        self.last_error = error.clone().or(self.last_error.take());
        Failure { error, is_first }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// What to tell a caller that has waited `timeout` in vain.
    pub fn error_after(&self, timeout: Duration) -> Error {
        let last_error = self.last_error.clone();
        last_error.unwrap_or_else(|| timed_out(timeout))
    }
}

#[must_use]
pub(crate) struct Failure {
    error: Option<Error>,
    is_first: bool,
}

impl Failure {
    /// Only the first of a series is a warning, so that an outage does not flood the log.
    pub fn log(self, counter: &str, problem: &str) {
        let error = self.error.map(tracing::field::display);
        if self.is_first {
            tracing::warn!(counter, error, "{problem}; retrying");
        } else {
            tracing::debug!(counter, error, "{problem} again");
        }
    }
}
