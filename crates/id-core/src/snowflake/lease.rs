//! Claiming, renewing and handing back a worker slot. A slot's mark is its first tick not granted.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::cursor::Lease;
use super::ticker::{Tenure, Ticker};
use super::{Layout, MIN_LEASE_TICKS};
use crate::clock::{SECOND_US, duration, micros};
use crate::counter::{Counter, Mark, Snapshot};
use crate::definition::{Definition, Kind};
use crate::error::same_setting;
use crate::recovery::{self, LONGEST_RECOVERY_US, Memory, Slot};
use crate::retry::{Backoff, ROUNDS, contended, retry};
use crate::{Error, ErrorKind, Result};

/// Short, so that a process that dies young does not block a slot for long.
const FIRST_LEASE_US: i64 = SECOND_US;
/// At its first renewal, a guarded lease must have more than the recovery margin left, or a new
/// incarnation would stall its holder.
const FIRST_GUARDED_LEASE_US: i64 = 2 * SECOND_US;
/// One search looks at no more slots than this, however many the layout has.
const MAX_PROBES: u64 = 1 << 16;
const MAX_PROBES_AT_ONCE: u64 = 64;

pub(super) enum Outcome {
    Leased,
    /// Every slot that this generator may use is leased.
    Taken,
    /// Leases from before a loss may last this much longer.
    Blocked(Duration),
}

pub(super) struct Leaser {
    pub counter: Counter,
    pub ticker: Arc<Ticker>,
    /// The name's definition when it was opened.
    pub definition: Definition,
    pub recreate: bool,
    /// The slots that this generator may use.
    pub slots: Range<u64>,
    pub pinned: bool,
    pub max_lease_us: i64,
}

pub(super) fn layout_of(snapshot: &Snapshot) -> Result<Layout> {
    match snapshot.definition.kind {
        Kind::Snowflake(layout) => Ok(layout),
        other => Err(other.is_not("snowflake")),
    }
}

impl Leaser {
    /// Gets the first lease, waiting for a slot to come free or a recovery to end.
    pub async fn begin(&self) -> Result<()> {
        let timeout = self.counter.timeout();
        let patience = if self.pinned {
            duration(self.max_lease_us)
        } else {
            timeout
        };
        let (mut deadline, mut backoff) = (Instant::now() + patience, Backoff::new(patience));
        loop {
            let last_try = Instant::now() >= deadline;
            match retry(timeout, || self.extend()).await? {
                Outcome::Leased => return Ok(()),
                Outcome::Blocked(wait) if micros(wait) <= LONGEST_RECOVERY_US => {
                    tracing::warn!(
                        counter = self.counter.name(),
                        "waiting {wait:.1?}: the counter is new or the store may have lost data, \
                         so leases that it no longer shows must run out first"
                    );
                    sleep(wait).await;
                    deadline = Instant::now() + patience;
                }
                Outcome::Taken if !last_try => backoff.pause().await,
                outcome => return self.explain(outcome),
            }
        }
    }

    pub fn explain(&self, outcome: Outcome) -> Result<()> {
        let (kind, message) = match outcome {
            Outcome::Leased => return Ok(()),
            Outcome::Blocked(wait) => (
                ErrorKind::Unavailable,
                format!(
                    "the store may have lost data, and by its clock leases from before can last \
                     another {wait:.1?}; wait that long, or check the store's clock"
                ),
            ),
            Outcome::Taken => (
                ErrorKind::NoFreeWorker,
                format!(
                    "every worker number that it may use ({} in all) is leased; close another \
                     generator, pin fewer fields, or check that this machine's clock is not behind",
                    self.slots.end - self.slots.start
                ),
            ),
        };
        Err(Error::new(kind, message))
    }

    /// Renews the lease, or claims a slot if there is none or the renewal is refused.
    pub async fn extend(&self) -> Result<Outcome> {
        if let Some(Tenure { lease, .. }) = self.ticker.tenure() {
            match self.lease(lease.slot, Some(lease)).await? {
                Outcome::Taken => {}
                outcome => return Ok(outcome),
            }
        }
        let Range { start, end } = self.slots;
        // From a random slot on, so that generators that start together do not all want the same.
        let first = fastrand::u64(start..end);
        let mut order = (first..end).chain(start..first).take(MAX_PROBES as usize);
        let mut at_once = 1;
        loop {
            let slots: Vec<u64> = order.by_ref().take(at_once as usize).collect();
            if slots.is_empty() {
                return Ok(Outcome::Taken);
            }
            let looks = slots.iter().map(|&slot| self.looks_free(slot));
            for (&slot, free) in slots.iter().zip(try_join_all(looks).await?) {
                if free {
                    match self.lease(slot, None).await? {
                        Outcome::Taken => {}
                        outcome => return Ok(outcome),
                    }
                }
            }
            at_once = (at_once * 2).min(MAX_PROBES_AT_ONCE);
        }
    }

    async fn looks_free(&self, slot: u64) -> Result<bool> {
        let found = self.counter.member(slot).read().await?;
        Ok(found.is_none_or(|it| it.mark <= self.ticker.layout.tick_at(self.ticker.now_us())))
    }

    /// Reserves the ticks from now, or from the end of `held`, to the end of a new lease: all of
    /// them or none, so it fails if anyone else has been granted one.
    async fn lease(&self, slot: u64, held: Option<Lease>) -> Result<Outcome> {
        let (counter, layout) = (self.counter.member(slot), &self.ticker.layout);
        for _ in 0..ROUNDS {
            let lease_end = held.map(|lease| lease.to);
            let settled = recovery::settle_slot(&counter, layout, lease_end, || self.settle_name());
            let record = match settled.await? {
                Slot::Ready(record) => record,
                Slot::Blocked(wait) => return Ok(Outcome::Blocked(wait)),
            };
            let now_us = match self.definition.guarded {
                true => record.seen.time_us,
                false => self.ticker.now_us(),
            };
            let from = layout.checked_tick_at(now_us)?.max(lease_end.unwrap_or(0));
            if record.mark > from {
                return Ok(Outcome::Taken);
            }
            let going_on = held.filter(|lease| lease.to == from);
            let length_us = self.length_us(going_on, now_us);
            let to = layout
                .tick_at(now_us + length_us)
                .min(layout.ticks())
                .max(from);
            let ticks = to.abs_diff(from);
            let request = counter.request(&record, ticks, ticks).floor(from).limit(to);
            if recovery::grant(&counter, &record, request).await?.is_none() {
                continue;
            }
            let from = going_on.map_or(from, |lease| lease.from);
            self.ticker.install(Tenure {
                lease: Lease { slot, from, to },
                renew_at_us: now_us + length_us / 4,
                record: Some(Snapshot { mark: to, ..record }),
            });
            self.ticker.count(|stats| stats.refills += 1);
            tracing::debug!(counter = self.counter.name(), slot, from, to, "leased");
            return Ok(Outcome::Leased);
        }
        Err(contended())
    }

    /// About doubles with each renewal, since a renewal comes after a quarter of the lease.
    fn length_us(&self, going_on: Option<Lease>, now_us: i64) -> i64 {
        let layout = &self.ticker.layout;
        let age_us = going_on.map_or(0, |lease| (now_us - layout.start_of(lease.from)).max(0));
        let first_us = match self.definition.guarded {
            true => FIRST_GUARDED_LEASE_US,
            false => FIRST_LEASE_US,
        };
        let first_us = first_us.max(MIN_LEASE_TICKS * micros(layout.tick()));
        (first_us + 4 * age_us).min(self.max_lease_us)
    }

    async fn settle_name(&self) -> Result<Snapshot> {
        let recreate = Some(&self.definition).filter(|_| self.recreate);
        let name = recovery::settle(&self.counter, recreate, &Memory::default()).await?;
        same_setting("layout", Some(self.ticker.layout), layout_of(&name)?)?;
        if name.definition.guarded != self.definition.guarded {
            let message = "it was created anew with another durability; open it again";
            return Err(Error::new(ErrorKind::Mismatch, message));
        }
        Ok(name)
    }

    /// Lowers the slot's mark to `unused`, unless anyone has touched the slot since our grant.
    pub async fn hand_back(&self, unused: i64) -> Result<()> {
        let Some(Tenure {
            lease,
            record: Some(record),
            ..
        }) = self.ticker.tenure()
        else {
            return Ok(());
        };
        let (slot, mark) = (self.counter.member(lease.slot), unused.max(lease.from));
        let swap = || slot.replace(&record, &record.definition, Mark::SetIfUnchanged(mark));
        if mark < lease.to {
            retry(self.counter.timeout(), swap).await?;
        }
        Ok(())
    }
}
