//! A sequence's side of the store: reserving positions, and changing the definition.

use std::sync::Mutex;

use futures_util::FutureExt;

use crate::Result;
use crate::counter::recovery::{self, HighWater};
use crate::counter::{Counter, CountingRecord, Grant, Mark, Reservation, Snapshot};
use crate::lock::lock;
use crate::model::{Alteration, Definition, Kind, Room, Run, Series, Spec};
use crate::refill::{Block, Scale};
use crate::retry::{ROUNDS, contended, once, retry};
use crate::store::{Reserve, Revision};

/// The series that a block was granted under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Granted {
    pub series: Series,
    revision: Revision,
    /// How many changes this handle had made when it asked for the block.
    changes: u64,
}

impl Scale for Granted {
    fn run(&self, position: i64) -> Run {
        self.series.run(position)
    }
}

/// The last change made through this handle. Of the blocks asked for before it, only positions
/// above `floor` at `revision` are still good.
#[derive(Clone, Copy)]
struct Cut {
    changes: u64,
    revision: Revision,
    floor: i64,
}

pub(super) struct SequenceRecord {
    counter: Counter,
    /// What to create if a colocated server has lost the record.
    recreate: Option<Box<Definition>>,
    high_water: HighWater,
    cut: Mutex<Cut>,
}

pub(super) fn spec(snapshot: &Snapshot) -> Result<Spec> {
    match snapshot.definition.kind {
        Kind::Sequence(spec) => Ok(spec),
        other => Err(other.is_not("sequence")),
    }
}

impl SequenceRecord {
    pub fn new(counter: Counter, snapshot: &Snapshot, recreate: Option<Definition>) -> Self {
        let cut = Cut {
            changes: 0,
            revision: snapshot.revision,
            floor: 0,
        };
        Self {
            counter,
            recreate: recreate.map(Box::new),
            high_water: HighWater::at_open(snapshot),
            cut: Mutex::new(cut),
        }
    }

    pub async fn restart(&self, value: Option<i64>) -> Result<()> {
        let timeout = self.counter.timeout();
        for _ in 0..ROUNDS {
            let snapshot = retry(timeout, || self.load()).await?;
            let mut spec = spec(&snapshot)?;
            let origin = value.unwrap_or(spec.start);
            let shape = spec.series.shape;
            shape.check_within("the restart value", origin)?;
            spec.series = Series::starting_at(origin, shape);
            // Sent once: a second restart would repeat what others drew after the first.
            let replace = self.replace(&snapshot, spec, Mark::Set(0));
            if let Some(revision) = once(timeout, replace).await? {
                self.cut(revision, 0);
                return Ok(());
            }
        }
        Err(contended())
    }

    /// The new series starts from the mark, but a swap that compares the mark would starve under
    /// traffic. So this only makes the alteration pending. That changes the revision, which freezes
    /// the mark, and whoever loads the record next finishes the job.
    pub async fn alter(&self, alteration: Alteration) -> Result<()> {
        for _ in 0..ROUNDS {
            let snapshot = self.load().await?;
            let Some(step) = alteration.next_step(spec(&snapshot)?, snapshot.mark)? else {
                // Nothing to do, or done by an attempt whose reply was lost.
                self.cut(snapshot.revision, 0);
                return Ok(());
            };
            let replaced = self.replace(&snapshot, step.spec, Mark::Keep).await?;
            if replaced.is_some() && step.is_last {
                self.cut(self.load().await?.revision, 0);
                return Ok(());
            }
        }
        Err(contended())
    }

    /// `cached` is the first block that the handle holds.
    pub async fn advance_past(&self, value: i64, cached: Option<Block<Granted>>) -> Result<()> {
        for _ in 0..ROUNDS {
            let snapshot = self.load().await?;
            let mut spec = spec(&snapshot)?;
            // Our own cache may reach into a lap that no caller has begun.
            let latest = cached.filter(|block| self.ends_at(&snapshot, block));
            let drawn = latest.map_or(snapshot.mark, |block| block.from);
            let floor = spec.series.mark_past(drawn, value)?;
            let request = self.counter.request(&snapshot, 0, 0).floor(floor);
            let Some(Grant { to: mark, .. }) = self.grant(&snapshot, request).await? else {
                continue;
            };
            self.cut(snapshot.revision, floor);
            let rebased = spec.series.rebased_past(mark, value);
            let Some(series) = rebased.filter(|_| mark == floor) else {
                return Ok(());
            };
            spec.series = series;
            let advanced = Snapshot { mark, ..snapshot };
            let replaced = self.replace(&advanced, spec, Mark::SetIfUnchanged(0));
            if replaced.await?.is_some() {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// `None` if the request is refused, or the record is in doubt or has gone back.
    fn grant(
        &self,
        snapshot: &Snapshot,
        request: Reserve,
    ) -> impl Future<Output = Result<Option<Grant>>> + Send {
        let before = self.high_water.reached();
        recovery::grant(&self.counter, snapshot, request).map(move |grant| {
            let series = spec(snapshot)?.series;
            Ok(grant?.filter(|grant| {
                let last_value = series.last(grant.to);
                (self.high_water).accept_positions(&before, snapshot, grant, last_value)
            }))
        })
    }

    async fn replace(
        &self,
        snapshot: &Snapshot,
        spec: Spec,
        mark: Mark,
    ) -> Result<Option<Revision>> {
        let definition = snapshot.definition.with_kind(Kind::Sequence(spec));
        self.counter.replace(snapshot, &definition, mark).await
    }

    fn cut(&self, revision: Revision, floor: i64) {
        let mut cut = lock(&self.cut);
        let earlier = if cut.revision == revision {
            cut.floor
        } else {
            0
        };
        *cut = Cut {
            changes: cut.changes + 1,
            revision,
            floor: floor.max(earlier),
        };
    }
}

impl CountingRecord for SequenceRecord {
    type Scale = Granted;

    fn counter(&self) -> &Counter {
        &self.counter
    }

    fn high_water(&self) -> &HighWater {
        &self.high_water
    }

    fn room(&self, snapshot: &Snapshot) -> Result<Room> {
        Ok(spec(snapshot)?.room(snapshot.mark))
    }

    async fn load(&self) -> Result<Snapshot> {
        for _ in 0..ROUNDS {
            let snapshot =
                recovery::settle(&self.counter, self.recreate.as_deref(), &self.high_water).await?;
            let spec = spec(&snapshot)?;
            if spec.pending.is_none() {
                return Ok(snapshot);
            }
            let (spec, mark) = spec.finished(snapshot.mark);
            self.replace(&snapshot, spec, Mark::SetIfUnchanged(mark))
                .await?;
        }
        Err(contended())
    }

    async fn reserve(
        &self,
        snapshot: &Snapshot,
        least: u64,
        most: u64,
    ) -> Result<Option<Reservation<Self::Scale>>> {
        let room = self.room(snapshot)?;
        if room.left < least.max(1) {
            return Err(room.exhausted(least, "restart it, or alter its bounds or cycle"));
        }
        let changes = lock(&self.cut).changes;
        let limit = spec(snapshot)?.series.capacity();
        let request = self.counter.request(snapshot, least, most).limit(limit);
        let Some(Grant { from, to, seen, .. }) = self.grant(snapshot, request).await? else {
            return Ok(None);
        };
        let spec = spec(snapshot)?;
        let scale = Granted {
            series: spec.series,
            revision: snapshot.revision,
            changes,
        };
        Ok(Some(Reservation {
            block: Block { from, to, scale },
            mark: to,
            room: spec.room(to),
            run: seen.run,
        }))
    }

    fn ends_at(&self, snapshot: &Snapshot, block: &Block<Granted>) -> bool {
        block.scale.revision == snapshot.revision && block.to == snapshot.mark
    }

    fn still_valid(&self, mut block: Block<Granted>) -> Option<Block<Granted>> {
        let cut = *lock(&self.cut);
        if block.scale.changes == cut.changes {
            return Some(block);
        }
        block.scale.changes = cut.changes;
        block
            .above(cut.floor)
            .filter(|_| block.scale.revision == cut.revision)
    }
}
