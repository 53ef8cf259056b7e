//! What a handle remembers of its own grants, so that it notices a store that has gone back.
//!
//! This is the only guard on a trusted store, and the last one on a guarded store.

use std::sync::Mutex;

use crate::counter::{Grant, Snapshot};
use crate::lock::lock;
use crate::model::{Doubt, Kind};
use crate::store::Revision;

/// How many of a sequence's earlier revisions are remembered. Each alter or restart adds one.
const MAX_REPLACED_REVISIONS: usize = 16;

/// The furthest that one handle has seen its counter go.
#[derive(Debug, Default)]
pub(crate) struct HighWater(Mutex<Reached>);

/// A copy of the high water. It is taken before a request is sent, and compared with the reply, so
/// that a grant which overtakes the request raises no alarm.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reached {
    /// A HiLo's highest ID, or the last value of a sequence's latest grant.
    pub value: Option<i64>,
    /// Where a sequence's latest grant left its record. A restart lowers the mark, so marks can be
    /// compared only within one revision.
    position: Option<Position>,
    /// Revisions of a sequence that were seen to be replaced. Only a loss brings one back.
    replaced: Vec<Revision>,
    /// A revision whose mark was seen too low. Discarded grants may since have raised that mark.
    rolled_back: Option<Revision>,
}

#[derive(Clone, Copy, Debug)]
struct Position {
    revision: Revision,
    mark: i64,
}

impl HighWater {
    pub fn reached(&self) -> Reached {
        lock(&self.0).clone()
    }

    /// Notes that a HiLo was granted IDs up to `last_id`, from a mark that stood at `found_id`.
    ///
    /// Returns false if the mark had gone back. The caller must then discard the grant, and the
    /// next [`settle`](super::settle) puts the doubt on record.
    pub fn accept_ids(
        &self,
        before: &Reached,
        revision: Revision,
        found_id: i64,
        last_id: i64,
    ) -> bool {
        let mut now = lock(&self.0);
        if before.value.is_some_and(|highest| found_id < highest) {
            now.rolled_back = Some(revision);
        } else {
            now.value = now.value.max(Some(last_id));
        }
        now.rolled_back != Some(revision)
    }

    /// As [`accept_ids`](Self::accept_ids), for a sequence's grant that ends at `last_value`.
    pub fn accept_positions(
        &self,
        before: &Reached,
        revision: Revision,
        grant: &Grant,
        last_value: Option<i64>,
    ) -> bool {
        let mut now = lock(&self.0);
        if before.is_beyond(revision, grant.found) {
            now.rolled_back = Some(revision);
        }
        if now.rolled_back == Some(revision) {
            return false;
        }
        if let Some(earlier) = before.position.filter(|it| it.revision != revision) {
            now.replaced.insert(0, earlier.revision);
            now.replaced.truncate(MAX_REPLACED_REVISIONS);
        }
        // Replies can arrive out of order.
        if !now.is_beyond(revision, grant.to) {
            let mark = grant.to;
            now.position = Some(Position { revision, mark });
            now.value = last_value;
        }
        true
    }
}

impl Reached {
    /// Whether a sequence was seen to go further than `mark` at `revision`.
    fn is_beyond(&self, revision: Revision, mark: i64) -> bool {
        self.replaced.contains(&revision) || self.mark_at(revision) > Some(mark)
    }

    fn mark_at(&self, revision: Revision) -> Option<i64> {
        let position = self.position.filter(|it| it.revision == revision)?;
        Some(position.mark)
    }

    /// The doubt to put on record, if the record has gone back and does not yet say how far.
    pub(super) fn unrecorded_loss(&self, snapshot: &Snapshot) -> Option<Doubt> {
        let (revision, mark) = (snapshot.revision, snapshot.mark);
        let seen_too_low = self.rolled_back == Some(revision);
        match snapshot.definition.kind {
            Kind::HiLo(formula) => {
                let highest = self.value?;
                let lost = seen_too_low || formula.end_of(mark) < highest;
                let doubt = Doubt::of_a_seen_loss(Some(highest));
                (lost && snapshot.definition.doubt < Some(doubt)).then_some(doubt)
            }
            // Recording the doubt changes the revision, so this happens only once.
            Kind::Sequence(_) if seen_too_low || self.is_beyond(revision, mark) => {
                Some(Doubt::of_a_seen_loss(self.mark_at(revision)))
            }
            Kind::Sequence(_) | Kind::Snowflake(_) | Kind::Slot => None,
        }
    }
}
