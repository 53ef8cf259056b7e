//! Trying several hosts.

use std::net::IpAddr;
use std::time::Duration;

use futures_util::stream::{FuturesUnordered, StreamExt};

use crate::{Error, ErrorKind, Result};

/// The first attempt to succeed. Each has a head start on the next and then runs beside it, so that
/// a silent host leaves time for the rest and a slow one is not given up. The head starts are equal
/// shares of `timeout`, which the caller enforces.
///
/// # Errors
/// Once all have failed or are silent: the first error that a retry would not cure, or else the
/// last.
pub async fn first_to_succeed<T>(
    attempts: Vec<impl Future<Output = Result<T>>>,
    timeout: Duration,
) -> Result<T> {
    let head_start = timeout / (attempts.len() as u32 + 1);
    let mut waiting = attempts.into_iter();
    let mut running = FuturesUnordered::new();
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

/// Whether a host's name or address is one for this machine alone.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse();
    host == "localhost" || address.is_ok_and(|address: IpAddr| address.is_loopback())
}
