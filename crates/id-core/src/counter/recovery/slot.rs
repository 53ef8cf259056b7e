//! Recovery of a Snowflake's worker slots.
//!
//! Raising each slot to its own bound would make every newcomer wait the longest lease. Two
//! shortcuts avoid that:
//!
//! 1. The name's own record is recovered like any counter, so its mark bounds every lease from
//!    before the last loss. A slot in doubt may take that bound, if the name was read *after* the
//!    slot and under the same incarnation: any loss that hit the slot had then hit the name too.
//!    It does so only once the bound has passed, so as not to evict a slot's live holder.
//! 2. A slot can be claimed only once its mark has passed. So if a holder's lease has more than the
//!    margin left, nobody was granted a later tick, and the end of that lease is the bound.

use std::time::Duration;

use super::stamps::{adopt_long_stamp, create, record_doubt, stamp};
use crate::clock::duration;
use crate::counter::{Counter, Seen, Snapshot};
use crate::model::time_bounds::cannot_have_lapsed;
use crate::model::{Definition, Kind};
use crate::retry::{ROUNDS, contended};
use crate::{Layout, Result};

pub(crate) enum Slot {
    /// Not in doubt. On a guarded counter, its time is the store's latest.
    Ready(Box<Snapshot>),
    /// Leases from before a loss may last this much longer.
    Blocked(Duration),
}

/// Gets a slot of the Snowflake `name_counter` into a state that can grant. `settle_name` settles
/// the name's own record. `lease_end` is where the caller's lease on this slot ends, if it has one.
pub(crate) async fn settle_slot<F>(
    name_counter: &Counter,
    slot: &Counter,
    layout: &Layout,
    lease_end: Option<i64>,
    settle_name: impl Fn() -> F,
) -> Result<Slot>
where
    F: Future<Output = Result<Snapshot>>,
{
    for _ in 0..ROUNDS {
        let found = slot.read().await?;
        let name = settle_name().await?;
        let plain = Definition::new(Kind::Slot, name.definition.guarded);
        let Some(mut found) = found else {
            create(slot, &plain, 0).await?;
            continue;
        };
        // The name decides, in case the slot is left over from an earlier counter of that name.
        if !plain.guarded {
            found.definition = plain;
            return Ok(Slot::Ready(Box::new(found)));
        }
        found.definition.guarded = true;
        if !found.seen.has_incarnation_of(&name.seen) {
            continue;
        }
        if let Some(doubt) = found.doubt_of_long_stamp_alone() {
            // The name first, because a slot whose doubt is on record takes the name's bound.
            if has_seen_every_loss(&name) || record_doubt(name_counter, &name, doubt).await? {
                record_doubt(slot, &found, doubt).await?;
            }
            continue;
        }
        found.seen.time_us = name.seen.time_us;
        let now_us = name.seen.time_us;
        let bound = match lease_end {
            // Our lease is still running by every store's clock, so nobody else has claimed the slot.
            Some(end) if cannot_have_lapsed(layout, end, now_us) => end,
            // Every lease from before the last loss is over.
            _ if name.mark <= layout.tick_at(now_us) => name.mark,
            // Our lease is about to end, but the slot has lost nothing since it was last recovered.
            // So its mark shows whether anyone else has claimed it.
            Some(end) if layout.tick_at(now_us) < end && !found.in_doubt() => end,
            // A lease that the store has forgotten may still be running.
            _ => return Ok(Slot::Blocked(duration(layout.start_of(name.mark) - now_us))),
        };
        if found.is_settled() {
            return Ok(Slot::Ready(Box::new(found)));
        }
        if found.in_doubt() {
            stamp(slot, &found, bound).await?;
        } else {
            adopt_long_stamp(slot, &found).await?;
        }
    }
    Err(contended())
}

/// Whether the name was recovered under the present long incarnation. Without this test, each slot
/// that was idle during one loss would start another recovery, and another wait.
fn has_seen_every_loss(name: &Snapshot) -> bool {
    let long_stamp = name.definition.long_stamp.as_ref();
    long_stamp.is_some_and(|stamp| !stamp.adopted)
}

/// Takes the ticks between the marks of the two records, by writing the second. Returns `None` if
/// the slot has changed or is now in doubt.
pub(crate) async fn grant_by_swap(
    slot: &Counter,
    ready: &Snapshot,
    after: &Snapshot,
) -> Result<Option<Seen>> {
    let seen = slot.advance(ready, after).await?;
    Ok(seen.filter(|seen| !after.definition.in_doubt(seen)))
}
