//! Timeouts and backoff around calls to a store.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{Error, ErrorKind, Result};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

/// Endless pauses that double up to `longest`, each with up to as much again of jitter.
pub(crate) fn pauses(shortest: Duration, longest: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(shortest.min(longest))
        .with_max_delay(longest)
        .with_jitter()
        .without_max_times()
        .build()
}

/// Pauses between attempts, short enough that several attempts fit in one timeout.
#[derive(Debug)]
pub(crate) struct Backoff {
    pauses: ExponentialBackoff,
    longest: Duration,
}

impl Backoff {
    pub fn new(timeout: Duration) -> Self {
        let longest = (timeout / 8).clamp(Duration::from_millis(1), Duration::from_millis(200));
        let pauses = pauses(Duration::from_millis(5), longest);
        Self { pauses, longest }
    }

    pub async fn pause(&mut self) {
        sleep(self.pauses.next().unwrap_or(self.longest)).await;
    }
}

/// Repeats `attempt` while it fails retryably. After `timeout`, gives the store's last error.
pub(crate) async fn retry<T, F>(timeout: Duration, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    runtime()?;
    let mut last = None;
    let attempts = async {
        let mut backoff = Backoff::new(timeout);
        loop {
            match attempt().await {
                Err(error) if error.is_retryable() && !error.is_full_pool() => {
                    tracing::debug!(%error, "retrying");
                    last = Some(error);
                    backoff.pause().await;
                }
                result => return result,
            }
        }
    };
    let result = timeout_at(Instant::now() + timeout, attempts).await;
    result.unwrap_or_else(|_| Err(last.unwrap_or_else(|| timed_out(timeout))))
}

/// One attempt, for a change that must not be applied twice.
pub(crate) async fn once<T>(timeout: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
    runtime()?;
    let result = timeout_at(Instant::now() + timeout, call).await;
    result.unwrap_or_else(|_| Err(timed_out(timeout)))
}

pub(crate) fn timed_out(timeout: Duration) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("the store did not answer within {timeout:?}"),
    )
    .with_remedy("check it, or raise the timeout")
}

/// How often an operation reads a record again after losing a race, before it backs off.
pub(crate) const ROUNDS: usize = 16;

pub(crate) fn contended() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "other clients kept changing the record",
    )
    .with_remedy("try again")
}

pub(crate) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| {
        Error::new(ErrorKind::Unavailable, "no tokio runtime is running here")
            .with_remedy("call from inside one, or use the id-sync crate")
    })
}
