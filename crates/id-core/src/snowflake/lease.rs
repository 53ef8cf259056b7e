//! Claiming, renewing and handing back a worker slot. A slot's mark is its first tick not granted.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::cursor::LeasedTicks;
use super::issuer::{HeldLease, Issuer};
use crate::Layout;
use crate::clock::{SECOND_US, duration, micros};
use crate::counter::recovery::{self, HighWater, Slot};
use crate::counter::{Counter, Mark, Snapshot, new_revision};
use crate::lock::lock;
use crate::model::time_bounds::LONGEST_RECOVERY_US;
use crate::model::{Definition, Kind};
use crate::retry::{Backoff, ROUNDS, contended, retry};
use crate::setting::same_setting;
use crate::{Error, ErrorKind, Result};

/// A lease is renewed after a quarter of its length, and must grow by a tick each time.
pub(super) const MIN_LEASE_TICKS: i64 = 4;
/// Short, so that a process that dies young does not block a slot for long.
const FIRST_LEASE_US: i64 = SECOND_US;
/// At its first renewal, a guarded lease must have more than the recovery margin left, or a new
/// incarnation would stall its holder.
const FIRST_GUARDED_LEASE_US: i64 = 2 * SECOND_US;
/// One search looks at no more slots than this, however many the layout has.
const MAX_PROBES: u64 = 1 << 16;
const MAX_PROBES_AT_ONCE: u64 = 64;

/// `open` waits out two recoveries, and gives up on a store that keeps losing data.
const LONGEST_BLOCKED_OPEN: Duration = Duration::from_secs(30);
const REMEMBERED_RENEWALS: usize = 16;

pub(super) enum Outcome {
    Leased,
    /// Every slot that this generator may use is leased, the first of them until this tick.
    Taken {
        until: i64,
    },
    /// Leases from before a loss may last this much longer.
    Blocked(Duration),
}

pub(super) struct Leaser {
    pub counter: Counter,
    pub issuer: Arc<Issuer>,
    /// The name's definition when it was opened.
    pub definition: Definition,
    pub recreate: bool,
    /// The slots that this generator may use.
    pub slots: Range<u64>,
    pub pinned: bool,
    pub max_lease_us: i64,
    /// Tells a name that was lost with a colocated server's run from one that was dropped.
    pub high_water: HighWater,
    /// The latest renewals that were asked for, newest first. Each writes a revision of its own, so
    /// a slot with that revision proves that it took effect. The mark would prove nothing: another
    /// client can reach the same one.
    pub renewals: Mutex<Vec<HeldLease>>,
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
        let longest_wait = if self.pinned {
            duration(self.max_lease_us)
        } else {
            timeout
        };
        let (mut deadline, mut backoff) =
            (Instant::now() + longest_wait, Backoff::new(longest_wait));
        let mut blocked_for = Duration::ZERO;
        loop {
            let last_try = Instant::now() >= deadline;
            match retry(timeout, || self.extend()).await? {
                Outcome::Leased => return Ok(()),
                Outcome::Blocked(wait) if micros(wait) <= LONGEST_RECOVERY_US => {
                    blocked_for += wait;
                    if blocked_for > LONGEST_BLOCKED_OPEN {
                        return Err(keeps_losing_data());
                    }
                    tracing::warn!(
                        counter = self.counter.name(),
                        "waiting {wait:.1?}: the counter is new or the store may have lost data, \
                         so leases that it no longer shows must run out first"
                    );
                    sleep(wait).await;
                    deadline = Instant::now() + longest_wait;
                }
                Outcome::Taken { .. } if !last_try => backoff.pause().await,
                outcome => return self.explain(outcome),
            }
        }
    }

    pub fn explain(&self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Leased => Ok(()),
            Outcome::Blocked(wait) => Err(blocked(wait)),
            Outcome::Taken { until } => {
                let wait_us = self.issuer.layout.start_of(until) - self.issuer.now_us();
                let count = self.slots.end - self.slots.start;
                Err(no_free_worker(count, wait_us, self.max_lease_us))
            }
        }
    }

    /// Asks for the server's run. If that is not the one that granted the lease, gets a lease from it.
    pub async fn confirm(&self) -> Result<Outcome> {
        // A reply to this handle or to another may have come since the draw that asked for this.
        if self.issuer.is_freshly_confirmed() {
            return Ok(Outcome::Leased);
        }
        let seen = (self.counter.look().await?).map_or_else(|seen| seen, |name| name.seen);
        if seen.run == self.issuer.held_lease().and_then(|held| held.run()) {
            return Ok(Outcome::Leased);
        }
        self.extend().await
    }

    /// Renews the lease, or claims a slot if there is none or the renewal is refused.
    pub async fn extend(&self) -> Result<Outcome> {
        if let Some(held) = self.issuer.held_lease() {
            match self.lease(held.lease.slot, Some(&held)).await? {
                Outcome::Taken { .. } => {}
                outcome => return Ok(outcome),
            }
        }
        let Range { start, end } = self.slots;
        // From a random slot on, so that generators that start together do not all want the same.
        let first = fastrand::u64(start..end);
        let mut order = (first..end).chain(start..first).take(MAX_PROBES as usize);
        let mut at_once = 1;
        let mut first_free = i64::MAX;
        loop {
            let slots: Vec<u64> = order.by_ref().take(at_once as usize).collect();
            if slots.is_empty() {
                return Ok(Outcome::Taken { until: first_free });
            }
            let looks = slots.iter().map(|&slot| self.taken_until(slot));
            for (&slot, taken_until) in slots.iter().zip(try_join_all(looks).await?) {
                let outcome = match taken_until {
                    Some(until) => Outcome::Taken { until },
                    None => self.lease(slot, None).await?,
                };
                match outcome {
                    Outcome::Taken { until } => first_free = first_free.min(until),
                    outcome => return Ok(outcome),
                }
            }
            at_once = (at_once * 2).min(MAX_PROBES_AT_ONCE);
        }
    }

    /// Where the lease on this slot ends, if there is one.
    async fn taken_until(&self, slot: u64) -> Result<Option<i64>> {
        let found = self.counter.member(slot).read().await?;
        let now = self.issuer.layout.tick_at(self.issuer.now_us());
        Ok(found.map(|slot| slot.mark).filter(|&mark| mark > now))
    }

    /// The lease that `record` shows we were granted, whether or not the reply arrived.
    fn proven_by(&self, record: &Snapshot) -> Option<LeasedTicks> {
        let wrote_it = |asked: &&HeldLease| {
            (asked.record.as_ref()).is_some_and(|sent| sent.revision == record.revision)
        };
        lock(&self.renewals)
            .iter()
            .find(wrote_it)
            .map(|asked| asked.lease)
    }

    /// Takes the ticks from now, or from the end of `held`, to the end of a new lease: all of them
    /// or none, so it fails if anyone else has been granted one.
    async fn lease(&self, slot: u64, held: Option<&HeldLease>) -> Result<Outcome> {
        let counter = self.counter.member(slot);
        let layout = &self.issuer.layout;
        for _ in 0..ROUNDS {
            let lease_end = held.map(|held| held.lease.to);
            let name = || self.settle_name();
            let settled = recovery::settle_slot(&self.counter, &counter, layout, lease_end, name);
            let record = match settled.await? {
                Slot::Ready(record) => *record,
                Slot::Blocked(wait) => return Ok(Outcome::Blocked(wait)),
            };
            // Another run may have lost our lease, and granted the same ticks to someone else.
            let is_same_run = |run| self.definition.guarded || run == record.seen.run;
            let held = held.filter(|held| is_same_run(held.run()));
            // A proven lease is only built on. The store may have failed that renewal because it is
            // not durable, and only a further write that succeeds shows that it is.
            let held = self.proven_by(&record).or(held.map(|held| held.lease));
            let lease_end = held.map(|lease| lease.to);
            let now_us = if self.definition.guarded {
                record.seen.time_us
            } else {
                self.issuer.now_us()
            };
            let from = layout.checked_tick_at(now_us)?.max(lease_end.unwrap_or(0));
            if record.mark > from {
                return Ok(Outcome::Taken { until: record.mark });
            }
            let going_on = held.filter(|lease| lease.to == from);
            let length_us = self.length_us(going_on, now_us);
            let to = layout
                .tick_at(now_us + length_us)
                .min(layout.ticks())
                .max(from);
            let mut asked = HeldLease {
                lease: LeasedTicks {
                    slot,
                    from: going_on.map_or(from, |lease| lease.from),
                    to,
                },
                renew_at_us: now_us + length_us / 4,
                record: None,
            };
            let mut after = Snapshot {
                mark: to,
                ..record.clone()
            };
            let granted = if held.is_some() {
                after.revision = new_revision()?;
                asked.record = Some(after.clone());
                self.remember(asked.clone());
                recovery::grant_by_swap(&counter, &record, &after).await?
            } else {
                asked.record = Some(after);
                let ticks = to.abs_diff(from);
                let request = counter.request(&record, ticks, ticks).floor(from).limit(to);
                let grant = recovery::grant(&counter, &record, request).await?;
                grant.map(|grant| grant.seen)
            };
            if granted.is_some_and(|seen| is_same_run(seen.run)) {
                return Ok(self.install(asked));
            }
        }
        Err(contended())
    }

    fn remember(&self, asked: HeldLease) {
        let revision_of = |lease: &HeldLease| Some(lease.record.as_ref()?.revision);
        let held = self.issuer.held_lease().as_ref().and_then(revision_of);
        let mut renewals = lock(&self.renewals);
        renewals.insert(0, asked);
        if renewals.len() > REMEMBERED_RENEWALS {
            // However many fail, the last that succeeded is needed after a restart.
            let is_held = renewals.last().and_then(revision_of) == held;
            renewals.remove(REMEMBERED_RENEWALS - usize::from(is_held));
        }
    }

    fn install(&self, granted: HeldLease) -> Outcome {
        let LeasedTicks { slot, from, to } = granted.lease;
        if let Some((confirmation, run)) = self.issuer.confirmation.as_ref().zip(granted.run())
            && (self.issuer.held_lease()).is_some_and(|held| held.run() != Some(run))
        {
            self.counter.count_recovery();
            confirmation.announce(run, self.counter.name());
        }
        self.issuer.install(granted);
        self.issuer.count(|stats| stats.refills += 1);
        tracing::debug!(counter = self.counter.name(), slot, from, to, "leased");
        Outcome::Leased
    }

    /// About doubles with each renewal, since a renewal comes after a quarter of the lease.
    fn length_us(&self, going_on: Option<LeasedTicks>, now_us: i64) -> i64 {
        let layout = &self.issuer.layout;
        let age_us = going_on.map_or(0, |lease| (now_us - layout.start_of(lease.from)).max(0));
        let first_us = if self.definition.guarded {
            FIRST_GUARDED_LEASE_US
        } else {
            FIRST_LEASE_US
        };
        let first_us = first_us.max(MIN_LEASE_TICKS * micros(layout.tick()));
        (first_us + 4 * age_us).min(self.max_lease_us)
    }

    async fn settle_name(&self) -> Result<Snapshot> {
        let recreate = Some(&self.definition).filter(|_| self.recreate);
        let name = recovery::settle(&self.counter, recreate, &self.high_water).await?;
        same_setting("layout", Some(self.issuer.layout), layout_of(&name)?)?;
        if name.definition.guarded != self.definition.guarded {
            let problem = "it was created anew with another durability";
            return Err(Error::new(ErrorKind::Mismatch, problem).with_remedy("open it again"));
        }
        Ok(name)
    }

    /// Lowers the slot's mark to `unused`, unless anyone has touched the slot since our grant.
    pub async fn hand_back(&self, unused: i64) -> Result<()> {
        let Some(HeldLease {
            lease,
            record: Some(record),
            ..
        }) = self.issuer.held_lease()
        else {
            return Ok(());
        };
        let slot = self.counter.member(lease.slot);
        let mark = unused.max(lease.from);
        let swap = || slot.replace(&record, &record.definition, Mark::SetIfUnchanged(mark));
        if mark < lease.to {
            retry(self.counter.timeout(), swap).await?;
        }
        Ok(())
    }
}

fn blocked(wait: Duration) -> Error {
    let (problem, remedy) = if micros(wait) > LONGEST_RECOVERY_US {
        (
            format!(
                "it is ahead of the store's clock, and leases no worker for another {wait:.0?}"
            ),
            "if the store's clock is behind, correct it. If it was ahead, wait, because IDs may \
             already bear those times",
        )
    } else {
        (
            format!(
                "the store may have lost data, and leases from before can last another {wait:.1?}"
            ),
            "wait that long",
        )
    };
    Error::new(ErrorKind::Unavailable, problem).with_remedy(remedy)
}

fn keeps_losing_data() -> Error {
    let problem = format!(
        "no worker could be leased within {LONGEST_BLOCKED_OPEN:?}, because the store keeps losing \
         data, and the leases from before each loss must run out first"
    );
    Error::new(ErrorKind::Unavailable, problem)
        .with_remedy("find out why the store restarts, fails over or is flushed so often")
}

/// The first of `count` worker numbers is free in `wait_us`.
fn no_free_worker(count: u64, wait_us: i64, max_lease_us: i64) -> Error {
    let problem = format!(
        "every worker number that it may use ({count} in all) is leased, for at least another {:.1?}",
        duration(wait_us)
    );
    let remedy = if wait_us > 2 * max_lease_us {
        "that is longer than a lease, so this machine's clock is behind, or a holder's clock was \
         ahead. Correct the clock, and use another worker number until then"
    } else {
        "close another generator, pin fewer fields, or check that this machine's clock is not behind"
    };
    Error::new(ErrorKind::NoFreeWorker, problem).with_remedy(remedy)
}
