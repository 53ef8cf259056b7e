//! One connection that is made on demand, and made again after a failure.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};

use super::backoff::ConnectBackoff;
use crate::lock::lock;
use crate::retry::runtime;
use crate::{Error, ErrorKind, Result};

/// One shared connection, made on demand and replaced after any call that does not succeed.
///
/// Callers that need a connection at the same time share one attempt to make it, and its error.
/// While calls keep failing, the attempts are spaced out, to a few a second.
#[derive(Debug)]
pub struct Reconnecting<C> {
    state: Mutex<State<C>>,
    timeout: Duration,
}

#[derive(Debug)]
struct State<C> {
    current: Arc<Attempt<C>>,
    backoff: ConnectBackoff,
}

/// One attempt to connect.
#[derive(Debug)]
struct Attempt<C> {
    not_before: Option<Instant>,
    outcome: OnceCell<Result<C>>,
}

impl<C> Attempt<C> {
    fn new(not_before: Option<Instant>) -> Arc<Self> {
        Arc::new(Self {
            not_before,
            outcome: OnceCell::new(),
        })
    }
}

impl<C: Clone> Reconnecting<C> {
    /// Connects nothing yet. Each call, connecting included, will take at most `timeout`.
    pub fn new(timeout: Duration) -> Self {
        let state = State {
            current: Attempt::new(None),
            backoff: ConnectBackoff::default(),
        };
        Self {
            state: Mutex::new(state),
            timeout,
        }
    }

    /// Runs `work` once, on the current connection or on a new one from `connect`.
    ///
    /// # Errors
    /// Those of `connect` and `work`, or `Unavailable` naming `server` after the timeout.
    pub async fn call<T, Connect, Work>(
        &self,
        server: &(impl Display + Sync),
        connect: impl FnOnce() -> Connect,
        work: impl FnOnce(C) -> Work,
    ) -> Result<T>
    where
        Connect: Future<Output = Result<C>>,
        Work: Future<Output = Result<T>>,
    {
        runtime()?;
        let attempt = Arc::clone(&lock(&self.state).current);
        let mut call_ends = CallEnds {
            owner: self,
            attempt: &attempt,
            succeeded: false,
        };
        let connect_when_due = || async {
            if let Some(instant) = attempt.not_before {
                sleep_until(instant).await;
            }
            // Boxed, because connecting is rare and its future is large.
            Box::pin(connect()).await
        };
        let call = async {
            let connection = attempt.outcome.get_or_init(connect_when_due).await;
            work(connection.clone()?).await
        };
        let timeout = self.timeout;
        let value = tokio::time::timeout(timeout, call).await.map_err(|_| {
            let problem = format!("{server}: no answer within {timeout:?}");
            Error::new(ErrorKind::Unavailable, problem).with_remedy("check it, or raise timeout_ms")
        })??;
        call_ends.succeeded = true;
        Ok(value)
    }
}

/// Gives up the connection unless the call succeeded. It acts when it is dropped, which covers a
/// caller who stops waiting, and who would otherwise meet the same silent connection for ever.
struct CallEnds<'a, C> {
    owner: &'a Reconnecting<C>,
    attempt: &'a Arc<Attempt<C>>,
    succeeded: bool,
}

impl<C> Drop for CallEnds<'_, C> {
    fn drop(&mut self) {
        let mut state = lock(&self.owner.state);
        if self.succeeded {
            state.backoff.succeeded();
            return;
        }
        // An unfinished attempt stays for the next caller. Replacing it would start its pause
        // again, and callers with a short timeout might then never connect.
        if self.attempt.outcome.initialized() && Arc::ptr_eq(&state.current, self.attempt) {
            let pause = state.backoff.failed(self.owner.timeout);
            state.current = Attempt::new(pause.map(|pause| Instant::now() + pause));
        }
    }
}
