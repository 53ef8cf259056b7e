//! Colocated generators whose callers insert rows, on a database that goes back at any moment.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use id_core::{Error, ErrorKind, ExternalConfig, ExternalIds, HiLo, HiLoConfig, IdGenerator};
use id_core::{
    LocalHiLo, Refill, Result, Scheme, Sequence, SequenceConfig, Snowflake, SnowflakeConfig,
};
use tokio::time::{Instant, sleep};

use super::client::coarse_layout;
use super::ledger::Ledger;
use super::{one_in, up_to};
use crate::support::{ReplicatedDatabase, TokioClock, Transaction, ms, secs};

const STORM: Duration = secs(15);
/// Within this of the storm's end, every caller must have inserted a row again.
const PATIENCE: Duration = secs(30);
const EXPIRY: Duration = ms(500);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    HiLo,
    Sequence,
    Snowflake,
    External,
}

#[derive(Clone, Copy, PartialEq)]
enum Storm {
    /// No key may collide.
    Failovers,
    /// Also `setval`, `TRUNCATE` and instant promotions, on a sequence with the default refill. A key
    /// that was given just then may collide once.
    SetBacks,
    /// All those on any generator, and draws before the transaction. Keys may collide.
    OutsideTheConditions,
}

#[derive(Clone)]
struct World {
    database: ReplicatedDatabase,
    ledger: Ledger,
    kind: Kind,
    storm: Storm,
    calm_at: Instant,
    risks: Arc<Mutex<Risks>>,
}

#[derive(Default)]
struct Risks {
    last_set_back: Option<Instant>,
    /// How often each key may still collide.
    keys: HashMap<i64, u32>,
    /// The keys that have collided, and how many commits there were by then.
    collided: Vec<(i64, usize)>,
}

impl Risks {
    /// A sequence that goes back to before a collision meets that key again, as with `nextval`.
    fn go_back_to(&mut self, kept: usize) {
        for (key, _) in self.collided.extract_if(.., |(_, commits)| *commits > kept) {
            *self.keys.entry(key).or_default() += 1;
        }
    }
}

/// A process's handles, which share a store and a clock.
struct Process {
    generators: [Box<dyn IdGenerator>; 2],
    local: Option<LocalHiLo>,
}

fn any_kind() -> Kind {
    fastrand::choice([Kind::HiLo, Kind::Sequence, Kind::Snowflake, Kind::External]).unwrap()
}

pub async fn scenario(ledger: Ledger) {
    run(ledger, any_kind(), Storm::Failovers).await;
}

pub async fn with_set_backs(ledger: Ledger) {
    run(ledger, Kind::External, Storm::SetBacks).await;
}

pub async fn outside_the_conditions(ledger: Ledger) {
    run(ledger, any_kind(), Storm::OutsideTheConditions).await;
}

async fn run(ledger: Ledger, kind: Kind, storm: Storm) {
    let world = World {
        database: ReplicatedDatabase::default(),
        ledger,
        kind,
        storm,
        calm_at: Instant::now() + STORM,
        risks: Arc::default(),
    };
    let database = &world.database;
    database.set_delay(|| up_to(if one_in(30) { 3000 } else { 10 }));
    database.set_queue(|| if one_in(30) { up_to(1500) } else { ms(0) });
    tokio::spawn(world.clone().go_back());
    if world.kind == Kind::External {
        tokio::spawn(world.clone().insert_plainly());
    }
    join_all((0..3).map(|_| world.run_process())).await;
}

fn may_pass(error: &Error) -> bool {
    error.is_retryable() || error.kind() == ErrorKind::NoFreeWorker
}

impl World {
    async fn go_back(self) {
        let database = &self.database;
        loop {
            sleep(up_to(fastrand::choice([300, 3000, 8000]).unwrap())).await;
            if Instant::now() >= self.calm_at {
                database.set_queue(Duration::default);
                return database.set_delay(|| up_to(10));
            }
            let lost = fastrand::usize(..fastrand::choice([1, 10, 100, 10_000]).unwrap());
            let kept = database.commits().saturating_sub(lost);
            if self.storm == Storm::Failovers || one_in(4) {
                database.fail_over(kept);
                self.risks.lock().unwrap().go_back_to(kept);
                continue;
            }
            match fastrand::u8(..3) {
                0 if self.kind == Kind::External => database.set_to_largest_key(),
                1 if self.kind == Kind::External => database.truncate(),
                _ if database.begin().is_some() => {
                    database.fail_over_within(ms(0), kept);
                    self.risks.lock().unwrap().go_back_to(kept);
                }
                _ => continue,
            }
            self.risks.lock().unwrap().last_set_back = Some(Instant::now());
        }
    }

    async fn insert_plainly(self) {
        let longest_pause_ms = fastrand::choice([20, 200]).unwrap();
        loop {
            sleep(ms(1) + up_to(longest_pause_ms)).await;
            if let Some(transaction) = self.database.begin() {
                self.insert(&transaction, self.database.next_value(), None);
            }
        }
    }

    /// `asked_at` is when a generator was asked for the key. Returns whether the row is kept.
    fn insert(&self, transaction: &Transaction, key: i64, asked_at: Option<Instant>) -> bool {
        let outcome = self.database.insert(transaction, key);
        let risks = &mut *self.risks.lock().unwrap();
        let is_at_risk = asked_at
            .zip(risks.last_set_back)
            .is_some_and(|(asked_at, set_back)| asked_at < set_back + EXPIRY);
        let collisions = risks.keys.entry(key).or_default();
        *collisions += u32::from(is_at_risk);
        match outcome {
            Err(_) if self.storm == Storm::OutsideTheConditions => {}
            Err(_) if *collisions > 0 => {
                *collisions -= 1;
                risks.collided.push((key, self.database.commits()));
            }
            outcome => self.ledger.inserted(outcome),
        }
        outcome == Ok(true)
    }

    async fn open(&self, clock: TokioClock) -> Result<Process> {
        let store = self.database.connect();
        let refills = [Refill::adaptive(), Refill::fixed(1), Refill::fixed(50)];
        let refill = match self.storm {
            Storm::SetBacks => Refill::default(),
            _ => fastrand::choice(refills).unwrap(),
        };
        let mut local = None;
        let generators: [Box<dyn IdGenerator>; 2] = match self.kind {
            Kind::HiLo => {
                let config = HiLoConfig::new("ids")
                    .start(1000)
                    .increment_size(3)
                    .refill(refill);
                let config = config.clock(clock).create_if_missing(true);
                let first = HiLo::open(store.clone(), config.clone()).await?;
                local = Some(first.local());
                [Box::new(first), Box::new(HiLo::open(store, config).await?)]
            }
            Kind::Sequence => {
                let config = SequenceConfig::new("ids").cache(fastrand::choice([1, 30]).unwrap());
                let config = config.clock(clock).create_if_missing(true);
                let first = Sequence::open(store.clone(), config.clone()).await?;
                [
                    Box::new(first),
                    Box::new(Sequence::open(store, config).await?),
                ]
            }
            Kind::Snowflake => {
                let config = SnowflakeConfig::new("ids").layout(coarse_layout());
                let only =
                    Snowflake::open(store, config.clock(clock).create_if_missing(true)).await?;
                [Box::new(only.clone()), Box::new(only)]
            }
            Kind::External => {
                let config = ExternalConfig::new(Scheme::Plain)
                    .refill(refill)
                    .clock(clock);
                let only = ExternalIds::open(store, config).await?;
                [Box::new(only.clone()), Box::new(only)]
            }
        };
        Ok(Process { generators, local })
    }

    async fn run_process(&self) {
        // Every process's clock shows the true time at first, whenever it starts.
        let clock = TokioClock::new();
        sleep(up_to(fastrand::choice([0, 10_000]).unwrap())).await;
        let Process { generators, local } = loop {
            match self.open(clock.clone()).await {
                Ok(process) => break process,
                Err(error) if may_pass(&error) => self.ledger.refused(),
                Err(error) => return self.ledger.problem(error.to_string()),
            }
        };
        let longest_pause_ms = fastrand::choice([100, 1500, 6000]).unwrap();
        tokio::join!(
            self.run_caller(&*generators[0], local, longest_pause_ms),
            self.run_caller(&*generators[1], None, longest_pause_ms),
            self.disturb(clock),
        );
    }

    /// Each process has one kind of fault. A suspend that a step hides exactly cannot be noticed.
    async fn disturb(&self, clock: TokioClock) {
        let suspends = one_in(2);
        // A Snowflake's clock decides when it can serve, which `leases` covers.
        while Instant::now() < self.calm_at && self.kind != Kind::Snowflake {
            sleep(up_to(5000)).await;
            if suspends {
                clock.suspend(up_to(5000));
            } else {
                clock.set_skew(fastrand::i64(-5000..5000));
            }
        }
    }

    async fn run_caller(
        &self,
        generator: &dyn IdGenerator,
        mut local: Option<LocalHiLo>,
        longest_pause_ms: u64,
    ) {
        let mut highest = 0;
        let patience = match self.storm {
            // A quiet caller may first have to use up a fixed block whose keys are all taken.
            Storm::OutsideTheConditions => 20 * PATIENCE,
            _ => PATIENCE,
        };
        while Instant::now() < self.calm_at + patience {
            sleep(ms(1) + up_to(longest_pause_ms)).await;
            let Some(mut transaction) = self.database.begin() else {
                continue;
            };
            let asked_at = Instant::now();
            let drawn = match (&mut local, fastrand::u8(..8)) {
                (Some(local), 0) => Ok(Vec::from_iter(local.try_next_id())),
                (Some(local), 1..4) => local.next_id().await.map(|id| vec![id]),
                (_, 0 | 4) => Ok(Vec::from_iter(generator.try_next_id())),
                (_, 1 | 5) => generator.next_ids(fastrand::usize(1..8)).await,
                _ => generator.next_id().await.map(|id| vec![id]),
            };
            let ids = match drawn {
                Ok(ids) => ids,
                Err(error) if may_pass(&error) => {
                    self.ledger.refused();
                    continue;
                }
                Err(error) => return self.ledger.problem(error.to_string()),
            };
            sleep(up_to(if one_in(20) { 4000 } else { 2 })).await;
            if self.storm == Storm::OutsideTheConditions {
                transaction = self.database.begin().unwrap_or(transaction);
            }
            for id in ids {
                // Whatever is lost, the jump keeps a HiLo past all that it has given.
                if self.kind == Kind::HiLo && id <= std::mem::replace(&mut highest, id) {
                    return self.ledger.problem(format!("a handle went back to {id}"));
                }
                if self.insert(&transaction, id, Some(asked_at)) && Instant::now() > self.calm_at {
                    return;
                }
            }
        }
        self.ledger
            .problem("a caller was not served in the calm".into());
    }
}
