//! Keeping a paced counter below its ceiling, and saying why a caller had to wait for it.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::clock::{duration, micros};
use crate::counter::Counter;
use crate::model::Formula;
use crate::model::time_bounds::{ahead_of_clock_until_us, ceiling};
use crate::{Error, ErrorKind, Result};

/// At the ceiling, wait until this many IDs are earned (10 ms), so as not to hammer the store.
const SMALLEST_BATCH: u64 = 10_000;

pub(super) struct Pacer {
    /// When the latest wait for the ceiling ends, by the monotonic clock.
    wait_ends_us: AtomicI64,
}

impl Default for Pacer {
    fn default() -> Self {
        let wait_ends_us = AtomicI64::new(i64::MIN);
        Self { wait_ends_us }
    }
}

impl Pacer {
    /// Waits until the ceiling allows `least` to `most` IDs above `mark`, or for one step of a long
    /// wait. Returns the highest hi value that the ceiling then allows.
    pub async fn wait(
        &self,
        counter: &Counter,
        formula: &Formula,
        mark: i64,
        least: u64,
        most: u64,
    ) -> Result<i64> {
        let now_us = counter.store_now_us();
        let timeout = counter.timeout();
        if wait_us(formula, mark, least, now_us) > micros(timeout) {
            return Err(beyond_timeout(formula, mark, least, now_us, timeout));
        }
        let batch = least.max(most.min(SMALLEST_BATCH));
        let wait = duration(wait_us(formula, mark, batch, now_us));
        if !wait.is_zero() {
            // In steps, so that a second loss is seen without waiting out the first.
            let step = wait.min((timeout / 8).max(Duration::from_millis(500)));
            let ends_us = counter.time().monotonic_us() + micros(step);
            self.wait_ends_us.store(ends_us, Relaxed);
            tokio::time::sleep(step).await;
        }
        Ok(formula.hi_within(ceiling(counter.store_now_us())))
    }

    /// The error for a caller that has timed out, if the refill has been waiting for the ceiling
    /// until a moment ago, and not for the store.
    pub fn cause_of_delay(&self, counter: &Counter) -> Option<Error> {
        let timeout = counter.timeout();
        let recently_us = counter.time().monotonic_us() - micros(timeout / 4);
        (self.wait_ends_us.load(Relaxed) > recently_us).then(|| {
            let problem = format!(
                "it is paced at a million IDs a second for all its clients together, and too few \
                 were left for this call within the timeout of {timeout:?}"
            );
            Error::new(ErrorKind::RateLimited, problem)
                .with_remedy("ask for fewer at a time, or spread the load over more counters")
        })
    }
}

/// How long it is until the ceiling allows `ids` more above `mark`. Negative if it does already.
fn wait_us(formula: &Formula, mark: i64, ids: u64, now_us: i64) -> i64 {
    let last_id = formula.end_of(mark.saturating_add_unsigned(formula.hi_count(ids)));
    last_id.saturating_sub(ceiling(now_us))
}

fn beyond_timeout(formula: &Formula, mark: i64, ids: u64, now_us: i64, timeout: Duration) -> Error {
    let wait_for = |ids| duration(wait_us(formula, mark, ids, now_us));
    let ahead = ahead_of_clock_until_us(formula.end_of(mark), formula.increment_size, now_us);
    let (problem, remedy) = if ahead.is_some() {
        (
            format!(
                "it is ahead of the store's clock, and grants nothing for another {:.0?}",
                wait_for(1)
            ),
            "if the store's clock is behind, correct it. If it was ahead, wait, because those IDs \
             may already be in use",
        )
    } else if wait_for(1) > timeout {
        (
            format!(
                "it is paced by the store's clock, and after its creation, a recovery or a large \
                 grant it has no ID for another {:.1?}, longer than the timeout of {timeout:?}",
                wait_for(1)
            ),
            "try again, or raise the timeout to 2 s or more",
        )
    } else {
        (
            format!(
                "it is paced at a million IDs a second, so {ids} more would take {:.1?}, longer \
                 than the timeout of {timeout:?}",
                wait_for(ids)
            ),
            "ask for fewer, or raise the timeout",
        )
    };
    Error::new(ErrorKind::RateLimited, problem).with_remedy(remedy)
}

pub(super) fn check_below_ceiling(what: &str, id: i64, now_us: i64) -> Result<()> {
    match ceiling(now_us) {
        ceiling if id > ceiling => Err(off_pace(format!("{what} {id} is above"), ceiling)),
        _ => Ok(()),
    }
}

pub(super) fn check_above_ceiling(max: i64, now_us: i64) -> Result<()> {
    match ceiling(now_us) {
        ceiling if max < ceiling => Err(off_pace(format!("max {max} is below"), ceiling)),
        _ => Ok(()),
    }
}

fn off_pace(problem: String, ceiling: i64) -> Error {
    Error::invalid(format!(
        "{problem} {ceiling}, where a paced counter's IDs are now (the microseconds since 2025)"
    ))
    .with_remedy("create the counter with manual recovery, or on a store with durability=trusted")
}
