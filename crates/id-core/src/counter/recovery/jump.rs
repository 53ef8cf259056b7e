//! How far a counter jumps when a colocated server has lost some of its grants. Pure.
//!
//! The promise does not need a jump, since the rows were lost with the grants. But a lost ID may be
//! in an email or a queue by now. Other handles may have been granted more since this one last
//! looked, so the jump goes well past all that it has seen.

use crate::counter::Snapshot;
use crate::model::Kind;
use crate::store::Revision;

/// The jump allows for this many blocks that the handle has not seen.
const UNSEEN_BLOCKS: u64 = 1000;
/// That allowance takes at most one part in this many of what the counter has left.
const PARTS_OF_ROOM: u64 = 1000;

/// The highest mark that a handle has seen, in a reading or in a grant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Furthest {
    revision: Revision,
    mark: i64,
    /// The last value reserved at that mark. It still means something in a record that is new.
    value: Option<i64>,
    /// How far the handle's latest grant raised the mark.
    last_block: u64,
}

impl Furthest {
    /// What is known after `earlier`, once `record` was seen at `mark`. `block` is 0 for a reading.
    pub fn after(earlier: Option<Self>, record: &Snapshot, mark: i64, block: u64) -> Self {
        let is_comparable = |earlier: &Self| earlier.revision == record.revision;
        let mark = (earlier.filter(is_comparable)).map_or(mark, |it| it.mark.max(mark));
        Self {
            revision: record.revision,
            mark,
            value: match record.definition.kind {
                Kind::HiLo(formula) => formula.last_id(mark),
                Kind::Sequence(spec) => spec.series.last(mark),
                Kind::Snowflake(_) | Kind::Slot => None,
            },
            last_block: match block {
                0 => earlier.map_or(1, |earlier| earlier.last_block),
                block => block,
            },
        }
    }

    /// The mark to go on from, if finding a record at `found` proves a loss. `revision` is `None` for
    /// one that takes the place of a missing or a later record.
    pub fn jump(self, kind: Kind, revision: Option<Revision>, found: i64) -> Option<i64> {
        let (end, cycles) = match kind {
            Kind::HiLo(formula) => (formula.hi_of(formula.max), false),
            Kind::Sequence(spec) => (spec.series.capacity(), spec.series.shape.cycle),
            Kind::Snowflake(_) | Kind::Slot => return None,
        };
        let seen = match kind {
            _ if revision == Some(self.revision) => self.mark,
            Kind::HiLo(formula) => formula.hi_of(self.value?).min(end),
            Kind::Sequence(spec) if revision.is_none() => {
                spec.series.mark_past(0, self.value?).ok()?
            }
            // Someone may have restarted the sequence, which lowers its mark on purpose.
            _ => return None,
        };
        if found >= seen {
            return None;
        }
        // Its values come round again anyway.
        if cycles {
            return Some(seen);
        }
        let unseen = self.last_block.saturating_mul(UNSEEN_BLOCKS);
        let allowance = unseen.saturating_add(seen.abs_diff(found));
        let most = end.max(seen).abs_diff(seen) / PARTS_OF_ROOM;
        Some(seen.saturating_add_unsigned(allowance.min(most)))
    }
}
