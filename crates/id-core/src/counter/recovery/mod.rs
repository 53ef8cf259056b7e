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
//! *Stored records stay sound.* Some losses change only the store's long incarnation, so a
//! definition has a long stamp beside the stamp. A stored record may lack it, and [`settle`] then
//! adds it.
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
//!
//! A colocated store makes another promise, whose argument is in `store/confirmation.rs`. There,
//! [`settle`] follows the server to its new run, with a [`jump`] in place of a doubt.

mod doubt;
mod high_water;
mod jump;
mod manual;
mod slot;
mod stamps;

use futures_util::TryFutureExt;
use tokio::time::Instant;

pub(crate) use self::high_water::HighWater;
pub(crate) use self::manual::{
    Past, check_implicit_creation, check_is_past, check_recovery, recover,
};
pub(crate) use self::slot::{Slot, grant_by_swap, settle_slot};
pub(crate) use self::stamps::create;
use self::stamps::{adopt_long_stamp, record_doubt, stamp};
use crate::Result;
use crate::counter::{Counter, Grant, Seen, Snapshot, not_found};
use crate::model::{Definition, Doubt, Kind, time_bounds};
use crate::retry::{Backoff, ROUNDS, contended};
use crate::store::Reserve;

/// Reserves at `snapshot`'s revision. `None` if that is refused, or the counter is now in doubt.
pub(crate) fn grant(
    counter: &Counter,
    snapshot: &Snapshot,
    request: Reserve,
) -> impl Future<Output = Result<Option<Grant>>> + Send {
    let is_sound = |grant: &Grant| !snapshot.definition.in_doubt(&grant.seen);
    (counter.reserve(request)).map_ok(move |grant| grant.filter(is_sound))
}

/// Reads the record until it is not in doubt, recovering it if the clock can. `recreate` is what to
/// create if it is missing, and was either lost with a colocated server's run or recovers alone.
pub(crate) async fn settle(
    counter: &Counter,
    recreate: Option<&Definition>,
    high_water: &HighWater,
) -> Result<Snapshot> {
    let mut was_missing = false;
    for _ in 0..ROUNDS {
        let reached = high_water.reached();
        let snapshot = match read_once_created(counter).await? {
            Ok(snapshot) => snapshot,
            Err(seen) => {
                let was_lost = reached.has_other_run_than(&seen);
                let definition =
                    recreate.filter(|definition| was_lost || definition.recovers_alone());
                counter.set_vanished(definition.is_none());
                let definition = definition.ok_or_else(not_found)?;
                let first_mark = definition.kind.first_mark();
                let jump = reached.jump(definition.kind, None, first_mark);
                let created = create(counter, definition, jump.unwrap_or(first_mark)).await?;
                if created && jump.is_some() {
                    log_jump(counter);
                }
                was_missing = true;
                continue;
            }
        };
        counter.set_vanished(false);
        if reached.has_other_run_than(&snapshot.seen) {
            let revision = (!was_missing).then_some(snapshot.revision);
            if let Some(mark) = reached.jump(snapshot.definition.kind, revision, snapshot.mark) {
                let raise = counter.request(&snapshot, 0, 0).floor(mark);
                if counter.reserve(raise).await?.is_none() {
                    continue;
                }
                log_jump(counter);
            }
            high_water.enter_run(&reached, &snapshot.seen);
            continue;
        }
        if let Some(doubt) = reached.unrecorded_loss(&snapshot) {
            record_doubt(counter, &snapshot, doubt).await?;
            continue;
        }
        if snapshot.is_settled() {
            high_water.note_reading(&snapshot);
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

fn log_jump(counter: &Counter) {
    tracing::warn!(
        counter = counter.name(),
        "the database has lost some of this counter's grants, so it has skipped past them"
    );
}

/// Reads the record. One that only its creator can finish gets half of the timeout for that.
async fn read_once_created(counter: &Counter) -> Result<Result<Snapshot, Seen>> {
    let awaits_creator = |Snapshot { definition, .. }: &Snapshot| {
        definition.doubt == Some(Doubt::BeingCreated) && !definition.recovers_alone()
    };
    let deadline = Instant::now() + counter.timeout() / 2;
    let mut backoff = Backoff::new(counter.timeout());
    loop {
        let found = counter.look().await?;
        if !found.as_ref().is_ok_and(awaits_creator) || Instant::now() >= deadline {
            return Ok(found);
        }
        backoff.pause().await;
    }
}
