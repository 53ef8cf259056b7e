//! No duplicates when the store forgets.
//!
//! **A counter that may have gone back is in doubt, and nothing is granted from it until it has
//! been moved past all that it could have granted.**
//!
//! *Every loss is noticed.* A store can lose writes in two ways. If it goes back to an earlier
//! state, its incarnation changes, and no longer equals the stamp in a guarded definition.
//! [`grant`] compares the two on the very reply that carries a grant. If it is flushed, the record
//! is missing, and [`create`] makes every new record in doubt, since a missing counter may be a
//! lost one. As a last line, on any store, a HiLo handle that finds the mark below what it was
//! once granted puts the doubt on record ([`Memory`]).
//!
//! *Only [`stamp`] ends a doubt.* It acts on a snapshot, which is a record, an incarnation and a
//! time that were read at one moment. It swaps on that revision and mark, and writes that
//! incarnation. So if the swap is delayed across another loss, it either finds no such revision or
//! leaves a stamp that is already wrong.
//!
//! *The new mark is high enough.* From the snapshot to the swap the record was in doubt, so all
//! that was ever granted was granted before the snapshot's time. A paced counter grants nothing
//! above the ceiling, and a guarded lease never ends later than the longest lease from now, both by
//! the store's clock. So that time bounds it all, give or take the margin ([`bounds`]). A fixed
//! jump would not do: the jump itself can be lost. For any other counter, an operator gives the
//! bound ([`recover`]). [`slot`] adds two shortcuts for Snowflakes.

mod bounds;
mod manual;
mod slot;

use std::sync::Mutex;

pub(crate) use self::bounds::{LONGEST_RECOVERY_US, MAX_LEASE_US, ceiling};
pub(crate) use self::manual::{check_implicit_creation, recover};
pub(crate) use self::slot::{Slot, settle_slot};
use crate::Result;
use crate::common::lock;
use crate::counter::{Counter, Grant, Mark, Seen, Snapshot, not_found};
use crate::definition::{Definition, Kind};
use crate::retry::{ROUNDS, contended};
use crate::store::{Reserve, Revision};

impl Definition {
    pub fn recovers_alone(&self) -> bool {
        match self.kind {
            Kind::HiLo(formula) => formula.paced,
            Kind::Sequence(_) => false,
            Kind::Snowflake(_) | Kind::Slot => self.guarded,
        }
    }

    pub fn needs_witness(&self) -> bool {
        self.guarded || self.recovers_alone()
    }

    fn in_doubt(&self, seen: &Seen) -> bool {
        self.doubt.is_some() || (self.guarded && self.stamp != seen.incarnation)
    }
}

impl Snapshot {
    pub fn in_doubt(&self) -> bool {
        self.definition.in_doubt(&self.seen)
    }
}

/// Reserves at `snapshot`'s revision. `None` if that is refused, or the counter is now in doubt.
pub(crate) async fn grant(
    counter: &Counter,
    snapshot: &Snapshot,
    request: Reserve,
) -> Result<Option<Grant>> {
    let grant = counter.reserve(request).await?;
    Ok(grant.filter(|grant| !snapshot.definition.in_doubt(&grant.seen)))
}

/// Creates the record unless it exists, and says whether it did.
pub(crate) async fn create(counter: &Counter, definition: &Definition, mark: i64) -> Result<bool> {
    let new = Definition {
        doubt: definition.needs_witness().then_some(0),
        ..Definition::new(definition.kind, definition.guarded)
    };
    let Some(revision) = counter.create(&new, mark).await? else {
        return Ok(false);
    };
    // A counter that cannot recover alone is created only by a caller who vouches that it is new.
    if new.guarded && !new.recovers_alone() {
        let ours = counter.read().await?.filter(|it| it.revision == revision);
        if let Some(snapshot) = ours {
            stamp(counter, &snapshot, mark).await?;
        }
    }
    Ok(true)
}

/// Ends the doubt that `snapshot` shows, with the mark at `bound` or above. False if the record has
/// changed since.
async fn stamp(counter: &Counter, snapshot: &Snapshot, bound: i64) -> Result<bool> {
    let Definition { kind, guarded, .. } = snapshot.definition;
    let sound = Definition {
        stamp: snapshot.seen.incarnation.clone().filter(|_| guarded),
        ..Definition::new(kind, guarded)
    };
    let mark = Mark::SetIfUnchanged(snapshot.mark.max(bound));
    Ok(counter.replace(snapshot, &sound, mark).await?.is_some())
}

/// Reads the record until it is not in doubt, recovering it if the clock can. `recreate` is what to
/// create if it is missing.
pub(crate) async fn settle(
    counter: &Counter,
    recreate: Option<&Definition>,
    memory: &Memory,
) -> Result<Snapshot> {
    for _ in 0..ROUNDS {
        let recalled = memory.recall();
        let Some(snapshot) = counter.read().await? else {
            let definition = recreate.filter(|it| it.recovers_alone());
            create(counter, definition.ok_or_else(not_found)?, 0).await?;
            continue;
        };
        if let Some(highest) = recalled.unrecorded_loss(&snapshot) {
            let mut doubted = snapshot.definition.clone();
            doubted.doubt = Some(highest);
            counter.replace(&snapshot, &doubted, Mark::Keep).await?;
            continue;
        }
        if !snapshot.in_doubt() {
            return Ok(snapshot);
        }
        let now_us = snapshot.seen.time_us;
        let bound = match snapshot.definition.kind {
            Kind::HiLo(formula) if formula.paced => {
                let known = snapshot.definition.doubt.unwrap_or(0);
                formula.hi_of(bounds::past_every_block(now_us).max(known))
            }
            Kind::Snowflake(layout) if snapshot.definition.guarded => {
                bounds::past_every_lease(&layout, now_us)
            }
            _ => return Err(manual::in_doubt(&snapshot, recalled.furthest)),
        };
        if stamp(counter, &snapshot, bound).await? {
            tracing::info!(
                counter = counter.name(),
                "the counter is new or the store may have lost data; moved it past all it could \
                 have granted"
            );
        }
    }
    Err(contended())
}

/// What a handle remembers of its own grants.
#[derive(Debug, Default)]
pub(crate) struct Memory(Mutex<Recalled>);

/// Taken before a request is sent, so that a grant that overtakes the request raises no alarm.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Recalled {
    /// The furthest value that was granted.
    pub furthest: Option<i64>,
    /// A revision whose mark was seen too low. Discarded grants may since have raised it.
    suspect: Option<Revision>,
}

impl Memory {
    pub fn recall(&self) -> Recalled {
        *lock(&self.0)
    }

    /// For a sequence, which may go either way.
    pub fn remember_last(&self, value: i64) {
        lock(&self.0).furthest = Some(value);
    }

    /// For a HiLo: notes a grant up to `last_id` from a mark that stood at `found_id`. False if the
    /// mark had gone back; the grant must then be discarded, and `settle` records the doubt.
    pub fn vet(&self, before: Recalled, revision: Revision, found_id: i64, last_id: i64) -> bool {
        let mut now = lock(&self.0);
        if before.furthest.is_some_and(|highest| found_id < highest) {
            now.suspect = Some(revision);
        } else {
            now.furthest = now.furthest.max(Some(last_id));
        }
        now.suspect != Some(revision)
    }
}

impl Recalled {
    /// The highest ID granted, if a HiLo's mark went below it and the record does not say so yet.
    fn unrecorded_loss(&self, snapshot: &Snapshot) -> Option<i64> {
        let Kind::HiLo(formula) = snapshot.definition.kind else {
            return None;
        };
        let highest = self.furthest?;
        let lost =
            formula.end_of(snapshot.mark) < highest || self.suspect == Some(snapshot.revision);
        (lost && snapshot.definition.doubt < Some(highest)).then_some(highest)
    }
}
