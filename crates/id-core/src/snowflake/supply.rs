//! The callers' side of a Snowflake: serving them, and waiting for a tick or a lease.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::issuer::{Draw, Issuer};
use super::renewer::Renewer;
use crate::draw::{MissedTicket, check_batch_size, fast_or};
use crate::model::Run;
use crate::retry::runtime;
use crate::{Error, ErrorKind, Result, Stats};

/// What a handle and its clones share.
#[derive(Clone)]
pub(super) struct Supply {
    pub issuer: Arc<Issuer>,
    /// An unchecked generator has none.
    pub renewer: Option<Arc<Renewer>>,
}

impl Supply {
    #[inline(always)]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send + Unpin {
        fast_or(self, |supply| supply.issuer.first_look(), Self::next)
    }

    #[inline(always)]
    pub fn try_next_id(&self) -> Option<i64> {
        let drawn = self.issuer.first_look();
        drawn.map_or_else(|ticket| self.try_next(ticket), Some)
    }

    /// One ID, when the window had none. Boxed, to keep the caller's future and code small.
    #[cold]
    #[inline(never)]
    fn next(&self, ticket: Option<MissedTicket>) -> BoxFuture<'_, Result<i64>> {
        // At once, while the clock reading that the ticket was taken under is fresh.
        let found = self.issuer.look_again(ticket);
        Box::pin(async move {
            if let Some(id) = found {
                return Ok(id);
            }
            let mut call = Call::new(self);
            let run = call.take(1).await;
            call.finish(run.map(|run| run.first))
        })
    }

    /// As [`next`](Self::next), for a caller that may not wait.
    #[cold]
    #[inline(never)]
    fn try_next(&self, ticket: Option<MissedTicket>) -> Option<i64> {
        if let Some(id) = self.issuer.look_again(ticket) {
            return Some(id);
        }
        let (id, needs_renewer) = match self.issuer.take(1, None).ok()? {
            Draw::Ready { run, renewal_due } => (Some(run.first), renewal_due),
            Draw::Wait(_) => (None, false),
            Draw::NoLease => (None, true),
        };
        if let Some(renewer) = self.renewer.as_ref().filter(|_| needs_renewer) {
            renewer.wake();
        }
        id
    }

    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        let mut call = Call::new(self);
        let ids = async {
            check_batch_size(count)?;
            let mut ids = Vec::with_capacity(count);
            while ids.len() < count {
                let Run { first, step, len } = call.take((count - ids.len()) as u64).await?;
                ids.extend((0..len as usize).map(|index| first + index as i64 * step));
            }
            Ok(ids)
        };
        let ids = ids.await;
        call.finish(ids)
    }

    /// Waits as a draw would, and takes nothing.
    pub async fn ready(&self) -> Result<()> {
        let mut call = Call::new(self);
        let ready = call.take(0).await;
        ready.map(drop).map_err(|error| call.named(error))
    }

    pub fn name(&self) -> &str {
        self.renewer.as_deref().map_or("unchecked", Renewer::name)
    }

    pub fn stats(&self) -> Stats {
        Stats {
            recoveries: self.renewer.as_deref().map_or(0, Renewer::recoveries),
            ..self.issuer.stats()
        }
    }
}

/// One call of a user's, which may take several runs of IDs.
struct Call<'a> {
    issuer: &'a Issuer,
    renewer: Option<&'a Renewer>,
    waiting_since: Option<Instant>,
    /// A call yields for the renewer's sake only before it has done anything else.
    may_yield: bool,
}

impl<'a> Call<'a> {
    fn new(supply: &'a Supply) -> Self {
        Self {
            issuer: &supply.issuer,
            renewer: supply.renewer.as_deref(),
            waiting_since: None,
            may_yield: true,
        }
    }

    /// Counts the call in the stats.
    fn finish<T>(self, result: Result<T>) -> Result<T> {
        if let Some(since) = self.waiting_since {
            self.issuer.count(|stats| {
                stats.waits += 1;
                stats.waited += since.elapsed();
            });
        }
        result.map_err(|error| {
            if !self.issuer.process.has_forked() {
                self.issuer.count(|stats| stats.errors += 1);
            }
            self.named(error)
        })
    }

    fn named(&self, error: Error) -> Error {
        match self.renewer {
            Some(renewer) => error.about(renewer.name()),
            None => error,
        }
    }

    /// Takes up to `most` IDs of one tick.
    async fn take(&mut self, most: u64) -> Result<Run> {
        let issuer = self.issuer;
        let mut first_wait = None;
        loop {
            let may_yield = std::mem::take(&mut self.may_yield);
            // Made before the draw, so that a lease which arrives in between is not missed.
            let renewal = self
                .renewer
                .map(|renewer| (renewer, renewer.attempt_finished()));
            let pause = match issuer.take(most, self.waiting_since)? {
                Draw::Ready { run, renewal_due } => {
                    if let Some(renewer) = self.renewer.filter(|_| renewal_due) {
                        renewer.wake();
                        if may_yield {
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
            self.waiting_since.get_or_insert_with(Instant::now);
            let (deadline, progress) = *first_wait.get_or_insert_with(|| {
                let progress = self.renewer.map(Renewer::progress).unwrap_or_default();
                (Instant::now() + issuer.timeout, progress)
            });
            match (pause, renewal) {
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
                    let timeout = issuer.timeout;
                    let problem =
                        format!("no tick with a free sequence number came within {timeout:?}");
                    return Err(Error::new(ErrorKind::Unavailable, problem)
                        .with_remedy("check the clock, or spread the load over more generators"));
                }
            }
        }
    }
}
