//! What a handle remembers of its own grants, so that it notices a store that has gone back.
//!
//! This is the only guard on a trusted store, and the last one on a guarded store. On a colocated
//! store it holds within one run of the server, and from one run to the next it decides the jump.

use std::borrow::Cow;
use std::iter;
use std::sync::Mutex;

use super::jump::Furthest;
use crate::counter::{Grant, Seen, Snapshot};
use crate::lock::lock;
use crate::model::{Doubt, Kind};
use crate::store::{Revision, ServerRun};

/// How many of a sequence's earlier revisions are remembered. Each alter or restart adds one.
const MAX_REPLACED_REVISIONS: usize = 16;

/// The furthest that one handle has seen its counter go.
#[derive(Debug, Default)]
pub(crate) struct HighWater(Mutex<Reached>);

/// A copy of the high water. It is taken before a request is sent, and compared with the reply, so
/// that a grant which overtakes the request raises no alarm.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reached {
    /// Boxed, so that a handle on any other store does not pay for it.
    colocated: Option<Box<Colocated>>,
    /// A HiLo's highest ID, or the last value of a sequence's latest grant.
    pub value: Option<i64>,
    /// Where the latest grant left the record. A restart lowers a sequence's mark, so marks can be
    /// compared only within one revision.
    position: Option<Position>,
    /// Revisions of a sequence that were seen to be replaced. Only a loss brings one back.
    replaced: Box<[Revision]>,
    /// A revision whose mark was seen too low. Discarded grants may since have raised that mark.
    rolled_back: Option<Revision>,
}

#[derive(Clone, Debug)]
struct Colocated {
    /// The run that all the rest was seen under.
    run: ServerRun,
    /// The only part that outlasts the run.
    furthest: Furthest,
    /// Where the next run stood when it first answered. The grant that was discarded for showing a
    /// loss has raised that mark since.
    next_run_at: Option<Position>,
}

#[derive(Clone, Copy, Debug)]
struct Position {
    revision: Revision,
    mark: i64,
}

impl HighWater {
    /// For a handle that has just found its record. A guarded counter keeps its own rules, and
    /// follows no run.
    pub fn at_open(snapshot: &Snapshot) -> Self {
        let run = snapshot.seen.run.filter(|_| !snapshot.definition.guarded);
        let furthest = Furthest::after(None, snapshot, snapshot.mark, 0);
        Self(Mutex::new(Reached::new(run.map(|run| (run, furthest)))))
    }

    /// The run that a reply named, if this handle follows runs.
    pub fn run_of(&self, seen: &Seen) -> Option<ServerRun> {
        seen.run.filter(|_| lock(&self.0).run().is_some())
    }

    /// Leaves the run of `before`, unless that has been done already.
    pub(super) fn enter_run(&self, before: &Reached, seen: &Seen) {
        let mut now = lock(&self.0);
        if now.run() == before.run() {
            now.enter_run(seen);
        }
    }

    pub(super) fn note_reading(&self, snapshot: &Snapshot) {
        lock(&self.0).see(snapshot, snapshot.mark, 0);
    }

    pub fn reached(&self) -> Reached {
        lock(&self.0).clone()
    }

    /// Notes that a HiLo was granted IDs up to `last_id`, from a mark that stood at `found_id`.
    ///
    /// Returns false if the mark had gone back. The caller must then discard the grant, and the next
    /// [`settle`](super::settle) puts the doubt on record or jumps.
    pub fn accept_ids(
        &self,
        before: &Reached,
        snapshot: &Snapshot,
        grant: &Grant,
        found_id: i64,
        last_id: i64,
    ) -> bool {
        let mut now = lock(&self.0);
        let revision = snapshot.revision;
        let Some(before) = now.follow(before, snapshot, grant) else {
            return false;
        };
        if before.value.is_some_and(|highest| found_id < highest) {
            now.rolled_back = Some(revision);
        } else {
            now.value = now.value.max(Some(last_id));
            let mark = now.mark_at(revision).unwrap_or(0).max(grant.to);
            now.position = Some(Position { revision, mark });
        }
        now.rolled_back != Some(revision)
    }

    /// As [`accept_ids`](Self::accept_ids), for a sequence's grant that ends at `last_value`.
    pub fn accept_positions(
        &self,
        before: &Reached,
        snapshot: &Snapshot,
        grant: &Grant,
        last_value: Option<i64>,
    ) -> bool {
        let mut now = lock(&self.0);
        let revision = snapshot.revision;
        let Some(before) = now.follow(before, snapshot, grant) else {
            return false;
        };
        if before.is_beyond(revision, grant.found) {
            now.rolled_back = Some(revision);
        }
        if now.rolled_back == Some(revision) {
            return false;
        }
        if let Some(earlier) = before
            .position
            .filter(|position| position.revision != revision)
        {
            let replaced = iter::once(&earlier.revision).chain(&now.replaced);
            now.replaced = replaced.take(MAX_REPLACED_REVISIONS).copied().collect();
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
    fn new(colocated: Option<(ServerRun, Furthest)>) -> Self {
        let colocated = colocated.map(|(run, furthest)| Colocated {
            run,
            furthest,
            next_run_at: None,
        });
        Self {
            colocated: colocated.map(Box::new),
            ..Self::default()
        }
    }

    fn run(&self) -> Option<ServerRun> {
        Some(self.colocated.as_ref()?.run)
    }

    fn enter_run(&mut self, seen: &Seen) {
        let furthest = self.colocated.as_ref().map(|it| it.furthest);
        *self = Self::new(seen.run.zip(furthest));
    }

    fn see(&mut self, record: &Snapshot, mark: i64, block: u64) {
        if let Some(colocated) = &mut self.colocated {
            colocated.furthest = Furthest::after(Some(colocated.furthest), record, mark, block);
        }
    }

    /// What to check a grant against, or `None` if it is to be discarded. A grant from the next run
    /// is used if it shows no loss, so that a clean restart skips no number.
    fn follow<'a>(
        &mut self,
        before: &'a Self,
        record: &Snapshot,
        grant: &Grant,
    ) -> Option<Cow<'a, Self>> {
        if self.run() != before.run() {
            return None;
        }
        let mut before = Cow::Borrowed(before);
        if self.has_other_run_than(&grant.seen) {
            let revision = record.revision;
            let mark = grant.found;
            if self
                .jump(record.definition.kind, Some(revision), mark)
                .is_some()
            {
                let next_run_at = &mut self.colocated.as_mut()?.next_run_at;
                next_run_at.get_or_insert(Position { revision, mark });
                return None;
            }
            self.enter_run(&grant.seen);
            before = Cow::Owned(self.clone());
        }
        self.see(record, grant.to, grant.to.abs_diff(grant.from));
        Some(before)
    }

    /// See [`Furthest::jump`].
    pub(super) fn jump(&self, kind: Kind, revision: Option<Revision>, found: i64) -> Option<i64> {
        let colocated = self.colocated.as_ref()?;
        let first_answer = colocated
            .next_run_at
            .filter(|it| Some(it.revision) == revision);
        let found = first_answer.map_or(found, |it| it.mark.min(found));
        // Only a loss brings back a replaced revision, whose marks say nothing of the later one's.
        let revision = revision.filter(|it| !self.replaced.contains(it));
        colocated.furthest.jump(kind, revision, found)
    }

    pub(super) fn has_other_run_than(&self, seen: &Seen) -> bool {
        self.run().is_some_and(|run| Some(run) != seen.run)
    }

    /// Whether a sequence was seen to go further than `mark` at `revision`.
    fn is_beyond(&self, revision: Revision, mark: i64) -> bool {
        self.replaced.contains(&revision) || self.mark_at(revision) > Some(mark)
    }

    fn mark_at(&self, revision: Revision) -> Option<i64> {
        let position = self
            .position
            .filter(|position| position.revision == revision)?;
        Some(position.mark)
    }

    /// The doubt to put on record, if the record has gone back and does not yet say how far.
    pub(super) fn unrecorded_loss(&self, snapshot: &Snapshot) -> Option<Doubt> {
        let revision = snapshot.revision;
        let mark = snapshot.mark;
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
