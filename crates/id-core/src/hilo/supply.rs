//! Turns reservations of hi values into blocks of IDs, at the pace if the counter has one.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::config::Wanted;
use super::{Formula, HiLoConfig, Recovery};
use crate::clock::{duration, micros};
use crate::counter::{Counter, Snapshot};
use crate::definition::{Definition, Kind};
use crate::open::{Creation, find};
use crate::recovery::{self, Memory, ceiling};
use crate::refill::{Block, Fetched, Identity, Supply};
use crate::retry::{ROUNDS, contended, retry};
use crate::{Error, ErrorKind, Result};

/// At the ceiling, wait until this many IDs are earned (10 ms), so as not to hammer the store.
const PACED_BATCH: u64 = 10_000;

pub(super) struct HiLoSupply {
    counter: Counter,
    wanted: Wanted,
    recreate: Option<Box<Definition>>,
    memory: Memory,
    /// The highest ID that this handle was advanced past.
    floor: AtomicI64,
}

impl HiLoSupply {
    pub async fn open(
        counter: Counter,
        config: &HiLoConfig,
        creation: Creation,
    ) -> Result<(Self, Snapshot)> {
        let guarded = counter.store_is_guarded();
        if config.wanted.recovery == Recovery::Clock {
            counter.ask_for_witnesses();
        }
        let blueprint = || {
            let formula = config.formula(guarded);
            formula.check()?;
            if formula.paced {
                let now_us = counter.store_now_us();
                check_below_ceiling("start", formula.start, now_us)?;
                check_above_ceiling(formula.max, now_us)?;
            }
            Ok((
                Definition::new(Kind::HiLo(formula), guarded),
                formula.first_mark(),
            ))
        };
        let mut snapshot = find(&counter, creation, blueprint).await?;
        let recreate = config.common.create_if_missing;
        let supply = Self {
            counter,
            wanted: config.wanted,
            recreate: recreate.then(|| Box::new(snapshot.definition.clone())),
            memory: Memory::default(),
            floor: AtomicI64::new(0),
        };
        if supply.formula(&snapshot)?.paced && config.wanted.recovery == Recovery::Auto {
            tracing::info!(
                counter = supply.counter.name(),
                "IDs are large because this counter is paced by the store's clock, which lets it \
                 recover alone if the store loses data. For IDs from 1, create it with \
                 Recovery::Manual, or on a store with durability=trusted"
            );
        }
        if snapshot.in_doubt() {
            snapshot = retry(supply.counter.timeout(), || supply.load()).await?;
        }
        Ok((supply, snapshot))
    }

    pub fn formula(&self, snapshot: &Snapshot) -> Result<Formula> {
        match snapshot.definition.kind {
            Kind::HiLo(formula) => self.wanted.check(&formula).map(|()| formula),
            other => Err(other.is_not("hilo")),
        }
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
            let recalled = self.memory.recall();
            if let Some(grant) = recovery::grant(&self.counter, &snapshot, request).await? {
                let (found, last) = (formula.end_of(grant.found), formula.end_of(floor));
                if self
                    .memory
                    .vet(recalled, snapshot.revision, found, last.min(formula.max))
                {
                    self.floor.fetch_max(id, SeqCst);
                    return Ok(());
                }
            }
        }
        Err(contended())
    }

    /// Waits until the ceiling allows a grant above `mark`. Returns the highest hi value it allows.
    async fn pace(&self, formula: &Formula, mark: i64, least: u64, most: u64) -> Result<i64> {
        let wait_us = |ids: u64| {
            let last_id = formula.end_of(mark.saturating_add_unsigned(formula.hi_count(ids)));
            last_id.saturating_sub(ceiling(self.counter.store_now_us()))
        };
        let (needed_us, timeout) = (wait_us(least), self.counter.timeout());
        if needed_us > micros(timeout) {
            return Err(Error::new(
                ErrorKind::RateLimited,
                format!(
                    "it is paced at a million IDs a second, so {least} more would take {:.1?}, \
                     longer than the timeout of {timeout:?}; ask for fewer, or raise the timeout",
                    duration(needed_us)
                ),
            ));
        }
        let batch_us = wait_us(least.max(most.min(PACED_BATCH)));
        if batch_us > 0 {
            // In steps, so that a second loss is seen without waiting out the first.
            let step = (timeout / 8).max(Duration::from_millis(500));
            tokio::time::sleep(duration(batch_us).min(step)).await;
        }
        Ok(formula.hi_within(ceiling(self.counter.store_now_us())))
    }
}

impl Supply for HiLoSupply {
    type Scale = Identity;

    fn counter(&self) -> &Counter {
        &self.counter
    }

    async fn load(&self) -> Result<Snapshot> {
        recovery::settle(&self.counter, self.recreate.as_deref(), &self.memory).await
    }

    async fn reserve(
        &self,
        snapshot: &Snapshot,
        least: u64,
        most: u64,
    ) -> Result<Option<Fetched<Self>>> {
        let formula = self.formula(snapshot)?;
        let room = formula.room(snapshot.mark);
        if room.left < least {
            return Err(room.exhausted(least, "move to a new counter with a higher max"));
        }
        let mut limit = formula.hi_of(formula.max);
        if formula.paced {
            limit = limit.min(self.pace(&formula, snapshot.mark, least, most).await?);
        }
        let (least, most) = (formula.hi_count(least), formula.hi_count(most));
        let request = self.counter.request(snapshot, least, most).limit(limit);
        let recalled = self.memory.recall();
        let Some(grant) = recovery::grant(&self.counter, snapshot, request).await? else {
            return Ok(None);
        };
        // The limit came from our estimate of the store's time, which can run ahead of it.
        let usable = match formula.paced {
            true => grant.to.min(formula.hi_within(ceiling(grant.seen.time_us))),
            false => grant.to,
        };
        let block = Block {
            from: formula.bounded_end_of(grant.from),
            to: formula.bounded_end_of(usable),
            scale: Identity,
        };
        let found_id = formula.end_of(grant.found);
        let sound = self
            .memory
            .vet(recalled, snapshot.revision, found_id, block.to);
        let enough = usable >= grant.from.saturating_add_unsigned(least);
        Ok((sound && enough).then(|| Fetched {
            block,
            mark: grant.to,
            room: formula.room(grant.to),
        }))
    }

    fn admit(&self, block: Block<Identity>) -> Option<Block<Identity>> {
        block.above(self.floor.load(SeqCst))
    }
}

fn check_below_ceiling(what: &str, id: i64, now_us: i64) -> Result<()> {
    match ceiling(now_us) {
        ceiling if id > ceiling => Err(off_pace(format!("{what} {id} is above"), ceiling)),
        _ => Ok(()),
    }
}

fn check_above_ceiling(max: i64, now_us: i64) -> Result<()> {
    match ceiling(now_us) {
        ceiling if max < ceiling => Err(off_pace(format!("max {max} is below"), ceiling)),
        _ => Ok(()),
    }
}

fn off_pace(problem: String, ceiling: i64) -> Error {
    Error::invalid(format!(
        "{problem} {ceiling}, where a paced counter's IDs are now (the microseconds since 2025); \
         create the counter with manual recovery, or on a store with durability=trusted"
    ))
}
