//! A HiLo's record: opening it, and turning reservations of hi values into blocks of IDs.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use super::config::Wanted;
use super::pacing::{Pacer, check_above_ceiling, check_below_ceiling};
use super::{HiLoConfig, Recovery};
use crate::counter::open::{Blueprint, Creation};
use crate::counter::recovery::{self, HighWater};
use crate::counter::{Counter, CountingRecord, Reservation, Snapshot};
use crate::model::time_bounds::ceiling;
use crate::model::{Definition, Formula, Kind, Room};
use crate::refill::{Block, Identity};
use crate::retry::{ROUNDS, contended, retry};
use crate::{Error, ErrorKind, Result};

pub(super) struct HiLoRecord {
    counter: Counter,
    wanted: Wanted,
    /// Present if the counter was paced when this handle was opened.
    pacer: Option<Box<Pacer>>,
    recreate: Option<Box<Definition>>,
    high_water: HighWater,
    /// The highest ID that this handle was advanced past.
    floor: AtomicI64,
}

impl Blueprint for HiLoConfig {
    fn prepare(&self, counter: &Counter, _: Creation) -> Result<()> {
        self.refill.check()?;
        let formula = self.formula(false);
        formula.check()?;
        // So that a refill which cannot work creates no counter.
        self.refill.sizing(formula.increment_size, 0)?;
        if self.wanted.recovery == Recovery::Clock {
            counter.ask_for_witnesses();
        }
        Ok(())
    }

    fn new_record(&self, counter: &Counter) -> Result<(Definition, i64)> {
        let guarded = counter.store_is_guarded();
        let formula = self.formula(guarded);
        formula.check()?;
        if formula.paced {
            let now_us = counter.store_now_us();
            check_below_ceiling("start", formula.start, now_us)?;
            check_above_ceiling(formula.max, now_us)?;
        }
        let definition = Definition::new(Kind::HiLo(formula), guarded);
        Ok((definition, formula.first_mark()))
    }
}

impl HiLoRecord {
    pub async fn open(
        counter: Counter,
        config: &HiLoConfig,
        mut snapshot: Snapshot,
    ) -> Result<(Self, Snapshot)> {
        let recreate = config.base.create_if_missing;
        let record = Self {
            counter,
            wanted: config.wanted,
            pacer: formula_of(&snapshot)?.paced.then(Box::default),
            recreate: recreate.then(|| Box::new(snapshot.definition.clone())),
            high_water: HighWater::at_open(&snapshot),
            floor: AtomicI64::new(0),
        };
        if record.formula(&snapshot)?.paced && config.wanted.recovery == Recovery::Auto {
            tracing::info!(
                counter = record.counter.name(),
                "IDs are large because this counter is paced by the store's clock, which lets it \
                 recover alone if the store loses data. For IDs from 1, create it with \
                 Recovery::Manual, or on a store with durability=trusted"
            );
        }
        if !snapshot.is_settled() {
            snapshot = retry(record.counter.timeout(), || record.load()).await?;
        }
        let stored = record.formula(&snapshot)?;
        config.warn_if_start_is_ignored(&stored, snapshot.mark);
        if record.counter.store_is_guarded() {
            config.warn_if_not_recreated_alike(&stored);
        }
        Ok((record, snapshot))
    }

    pub fn formula(&self, snapshot: &Snapshot) -> Result<Formula> {
        let formula = formula_of(snapshot)?;
        self.wanted.check(&formula)?;
        // The two kinds of ID differ by trillions, so a column that holds one may not hold the other.
        if formula.paced != self.pacer.is_some() {
            let recovery = Recovery::of(&formula);
            let problem = format!("it was created again, with the recovery {recovery}");
            return Err(Error::new(ErrorKind::Mismatch, problem).with_remedy(
                "if that was meant, open it again. If not, drop it, and create it with its old \
                 settings and a start past every ID that it gave out",
            ));
        }
        Ok(formula)
    }

    pub async fn advance_past(&self, id: i64) -> Result<()> {
        for _ in 0..ROUNDS {
            let snapshot = self.load().await?;
            let formula = self.formula(&snapshot)?;
            let floor = formula.mark_past(id)?;
            if formula.paced && floor > snapshot.mark {
                check_below_ceiling("the value", id, snapshot.seen.time_us)?;
            }
            let request = self.counter.request(&snapshot, 0, 0).floor(floor);
            let before = self.high_water.reached();
            if let Some(grant) = recovery::grant(&self.counter, &snapshot, request).await? {
                let found = formula.end_of(grant.found);
                let last = formula.end_of(floor);
                if self.high_water.accept_ids(
                    &before,
                    &snapshot,
                    &grant,
                    found,
                    last.min(formula.max),
                ) {
                    self.floor.fetch_max(id, SeqCst);
                    return Ok(());
                }
            }
        }
        Err(contended())
    }
}

impl CountingRecord for HiLoRecord {
    type Scale = Identity;

    fn counter(&self) -> &Counter {
        &self.counter
    }

    fn high_water(&self) -> &HighWater {
        &self.high_water
    }

    fn room(&self, snapshot: &Snapshot) -> Result<Room> {
        Ok(self.formula(snapshot)?.room(snapshot.mark))
    }

    async fn load(&self) -> Result<Snapshot> {
        recovery::settle(&self.counter, self.recreate.as_deref(), &self.high_water).await
    }

    async fn reserve(
        &self,
        snapshot: &Snapshot,
        least: u64,
        most: u64,
    ) -> Result<Option<Reservation<Self::Scale>>> {
        let formula = self.formula(snapshot)?;
        let mark = snapshot.mark;
        let room = formula.room(mark);
        if room.left < least.max(1) {
            return Err(room.exhausted(least, "raise its max with `idctl alter NAME --max N`"));
        }
        let mut limit = formula.hi_of(formula.max);
        if let Some(pacer) = &self.pacer {
            let paced_limit = pacer.wait(&self.counter, &formula, mark, least, most);
            limit = limit.min(paced_limit.await?);
        }
        let least = formula.hi_count(least);
        let most = formula.hi_count(most);
        let request = self.counter.request(snapshot, least, most);
        let request = request.limit(limit);
        let before = self.high_water.reached();
        let Some(grant) = recovery::grant(&self.counter, snapshot, request).await? else {
            return Ok(None);
        };
        // The limit came from our estimate of the store's time, which can run ahead of it.
        let usable = if formula.paced {
            grant.to.min(formula.hi_within(ceiling(grant.seen.time_us)))
        } else {
            grant.to
        };
        let block = Block {
            from: formula.bounded_end_of(grant.from),
            to: formula.bounded_end_of(usable),
            scale: Identity,
        };
        let found_id = formula.end_of(grant.found);
        // Before the first grant, an empty block ends just below the start, and so above the mark.
        let last_id = block.to.min(formula.end_of(usable));
        let sound = (self.high_water).accept_ids(&before, snapshot, &grant, found_id, last_id);
        let enough = usable >= grant.from.saturating_add_unsigned(least);
        Ok((sound && enough).then(|| Reservation {
            block,
            mark: grant.to,
            room: formula.room(grant.to),
            run: grant.seen.run,
        }))
    }

    fn ends_at(&self, snapshot: &Snapshot, block: &Block<Identity>) -> bool {
        formula_of(snapshot).is_ok_and(|formula| formula.bounded_end_of(snapshot.mark) == block.to)
    }

    fn cause_of_delay(&self) -> Option<Error> {
        self.pacer.as_ref()?.cause_of_delay(&self.counter)
    }

    fn still_valid(&self, block: Block<Identity>) -> Option<Block<Identity>> {
        block.above(self.floor.load(SeqCst))
    }
}

fn formula_of(snapshot: &Snapshot) -> Result<Formula> {
    match snapshot.definition.kind {
        Kind::HiLo(formula) => Ok(formula),
        other => Err(other.is_not("hilo")),
    }
}
