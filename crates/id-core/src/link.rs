//! What the store crates share. Not part of the stable API.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::sync::OnceCell;

pub use crate::common::lock;
use crate::retry::runtime;
use crate::{Error, ErrorKind, Result};

/// Under the generators' default timeout, so that their callers get to see which host is silent.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

/// One shared connection, made on demand and replaced after any call that does not succeed.
#[derive(Debug)]
pub struct Link<C> {
    current: Mutex<Arc<OnceCell<C>>>,
    timeout: Duration,
}

impl<C: Clone> Link<C> {
    /// A link whose calls, connecting included, take at most `timeout`.
    pub fn new(timeout: Duration) -> Self {
        let current = Mutex::default();
        Self { current, timeout }
    }

    /// Runs `work` once, on the current connection or on one from `connect`.
    ///
    /// # Errors
    /// Theirs, or `Unavailable` naming `server` after the timeout.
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
        let cell = Arc::clone(&lock(&self.current));
        let mut suspicion = Suspicion(self, Some(&cell));
        let call = async {
            // Boxed, because connecting is rare and its future is large.
            let connection = cell.get_or_try_init(|| Box::pin(connect())).await?;
            work(connection.clone()).await
        };
        let timeout = self.timeout;
        let value = tokio::time::timeout(timeout, call).await.map_err(|_| {
            let message =
                format!("{server}: no answer within {timeout:?}; check it, or raise timeout_ms");
            Error::new(ErrorKind::Unavailable, message)
        })??;
        suspicion.1 = None;
        Ok(value)
    }
}

/// Retires a connection when dropped. That covers a caller who gives up first, and would otherwise
/// meet the same silent connection for ever.
struct Suspicion<'a, C>(&'a Link<C>, Option<&'a Arc<OnceCell<C>>>);

impl<C> Drop for Suspicion<'_, C> {
    fn drop(&mut self) {
        if let Some(suspect) = self.1 {
            let mut current = lock(&self.0.current);
            if Arc::ptr_eq(&current, suspect) {
                *current = Arc::default();
            }
        }
    }
}

/// The first attempt to succeed. Each has a head start on the next and then runs beside it, so that
/// a silent host leaves time for the rest and a slow one is not given up.
///
/// # Errors
/// Once all have failed or are silent: the first error that a retry would not cure, or else the
/// last.
pub async fn first_of<T>(
    attempts: Vec<impl Future<Output = Result<T>>>,
    timeout: Duration,
) -> Result<T> {
    let head_start = timeout / (attempts.len() as u32 + 1);
    let (mut waiting, mut running) = (attempts.into_iter(), FuturesUnordered::new());
    let mut failure = Error::new(ErrorKind::Unavailable, "there is no host to try");
    loop {
        running.extend(waiting.next());
        match tokio::time::timeout(head_start, running.next()).await {
            Ok(Some(Ok(value))) => return Ok(value),
            Ok(Some(Err(error))) if failure.is_retryable() => failure = error,
            Ok(None) => return Err(failure),
            Err(_) if waiting.len() == 0 && !failure.is_retryable() => return Err(failure),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// Reads the `timeout_ms` option.
///
/// # Errors
/// What is wrong with it.
pub fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    match text.trim().parse() {
        Ok(ms @ 1..=3_600_000) => Ok(Duration::from_millis(ms)),
        _ => Err("timeout_ms must be a whole number from 1 to 3600000"),
    }
}

/// Splits what follows a URL's `://` into the authority and the rest.
///
/// # Errors
/// If a password seems to have strayed into a host, a path or another option, where an error would
/// print it.
pub fn split_authority(text: &str) -> Result<(&str, &str), &'static str> {
    let (authority, rest) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    if rest.contains(['@', '#']) {
        return Err("percent-encode each @ / ? # in a password or an option (%40 %2F %3F %23)");
    }
    let (place, query) = text.split_once('?').unwrap_or((text, ""));
    let place = place.rsplit_once('@').map_or(place, |(_, place)| place);
    let values = query.split('&').filter_map(|pair| pair.split_once('='));
    let mut parts = values.map(|(_, value)| value).chain([place]);
    match parts.any(|part| part.to_lowercase().contains("password=")) {
        true => Err("put ? before the first option, and & before each of the others"),
        false => Ok((authority, rest)),
    }
}

/// Says that an option is unknown. After a password option it is not named: it may be the rest of
/// a password with a bare `&`.
pub fn unknown_option(key: &str, after_password: bool, accepted: &str) -> String {
    match after_password {
        true => format!("it has an unknown option after the password; it accepts: {accepted}"),
        false => format!("it has no option {key:?}; it accepts: {accepted}"),
    }
}
