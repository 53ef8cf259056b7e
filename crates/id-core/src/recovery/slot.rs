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

use super::bounds::cannot_have_lapsed;
use super::{create, stamp};
use crate::clock::duration;
use crate::counter::{Counter, Snapshot};
use crate::definition::{Definition, Kind};
use crate::retry::{ROUNDS, contended};
use crate::{Layout, Result};

pub(crate) enum Slot {
    /// Not in doubt. On a guarded counter, its time is the store's latest.
    Ready(Snapshot),
    /// Leases from before a loss may last this much longer.
    Blocked(Duration),
}

/// Gets a slot into a state that can grant. `settle_name` settles the name's own record.
/// `lease_end` is where the caller's lease on this slot ends, if it has one.
pub(crate) async fn settle_slot<F>(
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
            return Ok(Slot::Ready(found));
        }
        found.definition.guarded = true;
        if found.seen.incarnation != name.seen.incarnation {
            continue;
        }
        found.seen.time_us = name.seen.time_us;
        let now_us = name.seen.time_us;
        let bound = match lease_end {
            Some(end) if cannot_have_lapsed(layout, end, now_us) => end,
            _ if name.mark <= layout.tick_at(now_us) => name.mark,
            Some(end) if layout.tick_at(now_us) < end && !found.in_doubt() => end,
            _ => return Ok(Slot::Blocked(duration(layout.start_of(name.mark) - now_us))),
        };
        if !found.in_doubt() {
            return Ok(Slot::Ready(found));
        }
        stamp(slot, &found, bound).await?;
    }
    Err(contended())
}
