//! Waiting for a tick or a lease, when the issuer has nothing ready.

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::issuer::{Draw, Issuer};
use super::renewer::Renewer;
use crate::model::Run;
use crate::retry::runtime;
use crate::{Error, ErrorKind, Result};

/// 128 MiB of IDs.
const MAX_BATCH: usize = 1 << 24;

/// One call's draws. An unchecked generator has no renewer.
pub(super) struct Drawer<'a> {
    issuer: &'a Issuer,
    renewer: Option<&'a Renewer>,
    waited: bool,
    /// Whether the call may still yield for the renewer's sake: only before anything else.
    fresh: bool,
}

/// Boxed, to keep the caller's future and code small.
#[cold]
#[inline(never)]
pub(super) fn one<'a>(
    issuer: &'a Issuer,
    renewer: Option<&'a Renewer>,
) -> BoxFuture<'a, Result<i64>> {
    Box::pin(async move { Ok(Drawer::new(issuer, renewer).run(1).await?.first) })
}

pub(super) async fn many(
    issuer: &Issuer,
    renewer: Option<&Renewer>,
    count: usize,
) -> Result<Vec<i64>> {
    let mut drawer = Drawer::new(issuer, renewer);
    if count > MAX_BATCH {
        let problem = format!("a batch can have at most {MAX_BATCH} IDs, not {count}");
        return Err(drawer.named(Error::invalid(problem)));
    }
    let mut ids = Vec::with_capacity(count);
    while ids.len() < count {
        let Run { first, step, len } = drawer.run((count - ids.len()) as u64).await?;
        ids.extend((0..len as usize).map(|index| first + index as i64 * step));
    }
    Ok(ids)
}

impl<'a> Drawer<'a> {
    fn new(issuer: &'a Issuer, renewer: Option<&'a Renewer>) -> Self {
        Self {
            issuer,
            renewer,
            waited: false,
            fresh: true,
        }
    }

    fn named(&self, error: Error) -> Error {
        match self.renewer {
            Some(renewer) => error.about(renewer.name()),
            None => error,
        }
    }

    async fn run(&mut self, most: u64) -> Result<Run> {
        let result = self.wait_for_run(most).await;
        result.map_err(|error| self.named(error))
    }

    async fn wait_for_run(&mut self, most: u64) -> Result<Run> {
        let (issuer, mut first_wait) = (self.issuer, None);
        loop {
            let fresh = std::mem::take(&mut self.fresh);
            // Before the draw, so that a lease which arrives in between is not missed.
            let attempt_finished = self
                .renewer
                .map(|renewer| (renewer, renewer.attempt_finished()));
            let pause = match issuer.take(most)? {
                Draw::Ready { run, renewal_due } => {
                    if let Some(renewer) = self.renewer.filter(|_| renewal_due) {
                        renewer.wake();
                        if fresh {
                            // Draws that are always ready would starve the renewer on this thread.
                            tokio::task::yield_now().await;
                        }
                    }
                    return Ok(run);
                }
                Draw::Wait(pause) => Some(pause),
                Draw::NoLease => None,
            };
            runtime()?;
            if !std::mem::replace(&mut self.waited, true) {
                issuer.count(|stats| stats.waits += 1);
            }
            let (deadline, progress) = *first_wait.get_or_insert_with(|| {
                let progress = self.renewer.map_or(0, Renewer::progress);
                (Instant::now() + issuer.timeout, progress)
            });
            match (pause, attempt_finished) {
                (None, Some((renewer, attempt_finished))) => {
                    renewer.wake();
                    if timeout_at(deadline, attempt_finished).await.is_err() {
                        return Err(renewer.give_up(progress));
                    }
                    renewer.check_for_permanent_error()?;
                }
                (pause, _) if Instant::now() < deadline => {
                    let left = deadline - Instant::now();
                    sleep(pause.unwrap_or(issuer.layout.tick()).min(left)).await;
                }
                _ => {
                    return Err(Error::new(
                        ErrorKind::Unavailable,
                        format!(
                            "no tick with a free sequence number came within {:?}; check the \
                             clock, or spread the load over more generators",
                            issuer.timeout
                        ),
                    ));
                }
            }
        }
    }
}
