//! Waiting for a tick or a lease, when the ticker has nothing ready.

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, timeout_at};

use super::keeper::Keeper;
use super::ticker::{Draw, Ticker};
use crate::model::Run;
use crate::retry::runtime;
use crate::{Error, ErrorKind, Result};

/// 128 MiB of IDs.
const MAX_BATCH: usize = 1 << 24;

/// One call's draws. An unchecked generator has no keeper.
pub(super) struct Drawer<'a> {
    ticker: &'a Ticker,
    keeper: Option<&'a Keeper>,
    waited: bool,
    /// Whether the call may still yield for the keeper's sake: only before anything else.
    fresh: bool,
}

/// Boxed, to keep the caller's future and code small.
#[cold]
#[inline(never)]
pub(super) fn one<'a>(
    ticker: &'a Ticker,
    keeper: Option<&'a Keeper>,
) -> BoxFuture<'a, Result<i64>> {
    Box::pin(async move { Ok(Drawer::new(ticker, keeper).run(1).await?.first) })
}

pub(super) async fn many(
    ticker: &Ticker,
    keeper: Option<&Keeper>,
    count: usize,
) -> Result<Vec<i64>> {
    let mut drawer = Drawer::new(ticker, keeper);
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
    fn new(ticker: &'a Ticker, keeper: Option<&'a Keeper>) -> Self {
        Self {
            ticker,
            keeper,
            waited: false,
            fresh: true,
        }
    }

    fn named(&self, error: Error) -> Error {
        match self.keeper {
            Some(keeper) => error.about(keeper.name()),
            None => error,
        }
    }

    async fn run(&mut self, most: u64) -> Result<Run> {
        let result = self.wait_for_run(most).await;
        result.map_err(|error| self.named(error))
    }

    async fn wait_for_run(&mut self, most: u64) -> Result<Run> {
        let (ticker, mut patience) = (self.ticker, None);
        loop {
            let fresh = std::mem::take(&mut self.fresh);
            // Before the draw, so that a lease which arrives in between is not missed.
            let news = self.keeper.map(|keeper| (keeper, keeper.news()));
            let pause = match ticker.take(most)? {
                Draw::Ready { run, renewal_due } => {
                    if let Some(keeper) = self.keeper.filter(|_| renewal_due) {
                        keeper.wake();
                        if fresh {
                            // Draws that are always ready would starve the keeper on this thread.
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
                ticker.count(|stats| stats.waits += 1);
            }
            let (deadline, progress) = *patience.get_or_insert_with(|| {
                let progress = self.keeper.map_or(0, Keeper::progress);
                (Instant::now() + ticker.timeout, progress)
            });
            match (pause, news) {
                (None, Some((keeper, news))) => {
                    keeper.wake();
                    if timeout_at(deadline, news).await.is_err() {
                        return Err(keeper.give_up(progress));
                    }
                    keeper.check_for_permanent_error()?;
                }
                (pause, _) if Instant::now() < deadline => {
                    let left = deadline - Instant::now();
                    sleep(pause.unwrap_or(ticker.layout.tick()).min(left)).await;
                }
                _ => {
                    return Err(Error::new(
                        ErrorKind::Unavailable,
                        format!(
                            "no tick with a free sequence number came within {:?}; check the \
                             clock, or spread the load over more generators",
                            ticker.timeout
                        ),
                    ));
                }
            }
        }
    }
}
