//! No duplicates when the store forgets.
//!
//! **A counter that may have gone back is in doubt, and nothing is granted from it until it has
//! been moved past all that it could have granted.**
//!
//! *Every loss is noticed.* A store can lose writes in two ways. If it goes back to an earlier
//! state, its incarnation changes, and no longer equals the stamp in a guarded definition.
//! [`grant`] compares the two on the very reply that carries a grant. If it is flushed, the record
//! is missing, and [`create`] makes every new record in doubt, since a missing counter may be a
//! lost one. As a last line, on any store, a handle that finds the mark below what it was
//! once granted puts the doubt on record ([`HighWater`]).
//!
//! *Old and new clients agree.* Some losses change only the store's long incarnation, which the
//! first release does not know. So a definition has a long stamp beside the stamp, [`settle`] adds
//! it to a sound record that lacks it, and a doubt that only it shows is put on record.
//!
//! *Only [`stamp`] ends a doubt.* It acts on a snapshot, which is a record, an incarnation and a
//! time that were read at one moment. It swaps on that revision and mark, and writes that
//! incarnation. So if the swap is delayed across another loss, it either finds no such revision or
//! leaves a stamp that is already wrong.
//!
//! *The new mark is high enough.* From the snapshot to the swap the record was in doubt, so all
//! that was ever granted was granted before the snapshot's time. A paced counter grants nothing
//! above the ceiling, and a guarded lease never ends later than the longest lease from now, both by
//! the store's clock. So that time bounds it all, give or take the margin ([`time_bounds`]). A fixed
//! jump would not do: the jump itself can be lost. For any other counter, an operator gives the
//! bound ([`recover`]). [`slot`] adds two shortcuts for Snowflakes.

mod high_water;
mod manual;
mod slot;

use tokio::time::Instant;

pub(crate) use self::high_water::HighWater;
pub(crate) use self::manual::{
    Past, check_implicit_creation, check_is_past, check_recovery, recover,
};
pub(crate) use self::slot::{Slot, grant_by_swap, settle_slot};
use crate::Result;
use crate::counter::{Counter, Grant, Mark, Seen, Snapshot, not_found};
use crate::model::{Definition, Doubt, Kind, LongStamp, time_bounds};
use crate::retry::{Backoff, ROUNDS, contended};
use crate::store::Reserve;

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
        self.doubt.is_some() || self.stamp_differs(seen) || self.long_stamp_differs(seen)
    }

    fn stamp_differs(&self, seen: &Seen) -> bool {
        self.guarded && self.stamp != seen.incarnation
    }

    /// A record that the first release wrote has no long stamp, and that alone is no doubt.
    fn long_stamp_differs(&self, seen: &Seen) -> bool {
        let both = self.long_stamp.as_ref().zip(seen.long_incarnation.as_ref());
        self.guarded && both.is_some_and(|(stamp, seen)| stamp.incarnation != *seen)
    }
}

impl Snapshot {
    pub fn in_doubt(&self) -> bool {
        self.definition.in_doubt(&self.seen)
    }

    /// Whether [`settle`] would leave the record as it is.
    pub fn is_settled(&self) -> bool {
        !self.in_doubt() && !self.lacks_long_stamp()
    }

    fn lacks_long_stamp(&self) -> bool {
        let definition = &self.definition;
        definition.guarded
            && definition.long_stamp.is_none()
            && self.seen.long_incarnation.is_some()
    }

    /// A doubt that clients of the first release cannot see until it is on record.
    fn doubt_of_long_stamp_alone(&self) -> Option<Doubt> {
        let (definition, seen) = (&self.definition, &self.seen);
        let plain_to_all = definition.doubt.is_some() || definition.stamp_differs(seen);
        (definition.long_stamp_differs(seen) && !plain_to_all).then_some(Doubt::POSSIBLE_LOSS)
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
        doubt: definition.needs_witness().then_some(Doubt::BeingCreated),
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
    let mark = snapshot.mark.max(bound);
    stamp_as(counter, snapshot, snapshot.definition.kind, mark).await
}

/// As [`stamp`], with other settings and a mark that belongs to them.
async fn stamp_as(counter: &Counter, snapshot: &Snapshot, kind: Kind, mark: i64) -> Result<bool> {
    let mut sound = Definition::new(kind, snapshot.definition.guarded);
    if sound.guarded {
        let seen = snapshot.seen.clone();
        sound.stamp = seen.incarnation;
        sound.long_stamp = seen.long_incarnation.map(|incarnation| LongStamp {
            incarnation,
            adopted: false,
        });
    }
    let mark = Mark::SetIfUnchanged(mark);
    Ok(counter.replace(snapshot, &sound, mark).await?.is_some())
}

/// Reads the record until it is not in doubt, recovering it if the clock can. `recreate` is what to
/// create if it is missing.
pub(crate) async fn settle(
    counter: &Counter,
    recreate: Option<&Definition>,
    high_water: &HighWater,
) -> Result<Snapshot> {
    let mut was_missing = false;
    for _ in 0..ROUNDS {
        let reached = high_water.reached();
        let Some(snapshot) = read_once_created(counter).await? else {
            let definition = recreate.filter(|it| it.recovers_alone());
            create(counter, definition.ok_or_else(not_found)?, 0).await?;
            was_missing = true;
            continue;
        };
        let unrecorded = reached.unrecorded_loss(&snapshot);
        if let Some(doubt) = unrecorded.or(snapshot.doubt_of_long_stamp_alone()) {
            record_doubt(counter, &snapshot, doubt).await?;
            continue;
        }
        if snapshot.is_settled() {
            return Ok(snapshot);
        }
        if !snapshot.in_doubt() {
            adopt_long_stamp(counter, &snapshot).await?;
            continue;
        }
        let now_us = snapshot.seen.time_us;
        let bound = match snapshot.definition.kind {
            Kind::HiLo(formula) if formula.paced => {
                let known = snapshot.definition.doubt.and_then(Doubt::known_grant);
                formula.hi_of(time_bounds::past_every_block(now_us).max(known.unwrap_or(0)))
            }
            Kind::Snowflake(layout) if snapshot.definition.guarded => {
                time_bounds::past_every_lease(&layout, now_us)
            }
            _ => return Err(manual::in_doubt(&snapshot, reached.value)),
        };
        if stamp(counter, &snapshot, bound).await? {
            // A counter's first creation passes through here too, and is no recovery.
            if was_missing || snapshot.definition.doubt != Some(Doubt::BeingCreated) {
                counter.count_recovery();
            }
            tracing::info!(
                counter = counter.name(),
                "the counter is new or the store may have lost data; moved it past all it could \
                 have granted"
            );
        }
    }
    Err(contended())
}

/// Gives a sound record the long incarnation of the very reading that showed it sound. So if the
/// swap is delayed across a loss, it leaves a stamp that is already wrong.
async fn adopt_long_stamp(counter: &Counter, snapshot: &Snapshot) -> Result<()> {
    debug_assert!(!snapshot.in_doubt());
    let mut definition = snapshot.definition.clone();
    let adopted = matches!(definition.kind, Kind::Snowflake(_));
    let seen = snapshot.seen.long_incarnation.clone();
    definition.long_stamp = seen.map(|incarnation| LongStamp {
        incarnation,
        adopted,
    });
    counter.replace(snapshot, &definition, Mark::Keep).await?;
    Ok(())
}

/// Puts a doubt on record. Returns false if the record has changed since `snapshot`.
async fn record_doubt(counter: &Counter, snapshot: &Snapshot, doubt: Doubt) -> Result<bool> {
    let doubted = Definition {
        doubt: Some(doubt),
        ..snapshot.definition.clone()
    };
    Ok(counter
        .replace(snapshot, &doubted, Mark::Keep)
        .await?
        .is_some())
}

/// Reads the record. One that only its creator can finish gets half of the timeout for that.
async fn read_once_created(counter: &Counter) -> Result<Option<Snapshot>> {
    let awaits_creator = |Snapshot { definition, .. }: &Snapshot| {
        definition.doubt == Some(Doubt::BeingCreated) && !definition.recovers_alone()
    };
    let deadline = Instant::now() + counter.timeout() / 2;
    let mut backoff = Backoff::new(counter.timeout());
    loop {
        let found = counter.read().await?;
        if !found.as_ref().is_some_and(awaits_creator) || Instant::now() >= deadline {
            return Ok(found);
        }
        backoff.pause().await;
    }
}
