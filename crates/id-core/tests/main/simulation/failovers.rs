//! Colocated generators whose callers insert rows, on a database that fails over at any moment.

use std::time::Duration;

use futures_util::future::join_all;
use id_core::{ExternalConfig, ExternalIds, HiLo, HiLoConfig, IdGenerator, LocalHiLo};
use id_core::{Refill, Result, Scheme, Sequence, SequenceConfig};
use tokio::time::{Instant, sleep};

use super::ledger::Ledger;
use super::{one_in, up_to};
use crate::support::{ReplicatedDatabase, TokioClock, ms, secs};

const STORM: Duration = secs(15);
/// Within this of the storm's end, every caller must have inserted a row again.
const PATIENCE: Duration = secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    HiLo,
    Sequence,
    External,
}

#[derive(Clone)]
struct World {
    database: ReplicatedDatabase,
    ledger: Ledger,
    kind: Kind,
    calm_at: Instant,
}

pub async fn scenario(ledger: Ledger) {
    let world = World {
        database: ReplicatedDatabase::default(),
        ledger,
        kind: fastrand::choice([Kind::HiLo, Kind::Sequence, Kind::External]).unwrap(),
        calm_at: Instant::now() + STORM,
    };
    world
        .database
        .set_delay(|| up_to(if one_in(30) { 3000 } else { 10 }));
    tokio::spawn(world.clone().fail_over());
    if world.kind == Kind::External {
        tokio::spawn(world.clone().insert_plainly());
    }
    join_all((0..3).map(|_| world.run_process())).await;
}

impl World {
    async fn fail_over(self) {
        loop {
            sleep(up_to(fastrand::choice([300, 3000, 8000]).unwrap())).await;
            if Instant::now() >= self.calm_at {
                return self.database.set_delay(|| up_to(10));
            }
            let lost = fastrand::usize(..fastrand::choice([1, 10, 100, 10_000]).unwrap());
            self.database
                .fail_over(self.database.commits().saturating_sub(lost));
        }
    }

    async fn insert_plainly(self) {
        loop {
            sleep(up_to(200)).await;
            if let Some(transaction) = self.database.begin() {
                let key = self.database.next_value();
                self.ledger
                    .inserted(self.database.insert(&transaction, key));
            }
        }
    }

    async fn open(&self, clock: TokioClock) -> Result<(Box<dyn IdGenerator>, Option<HiLo>)> {
        let database = self.database.clone();
        let refill =
            fastrand::choice([Refill::adaptive(), Refill::fixed(1), Refill::fixed(50)]).unwrap();
        Ok(match self.kind {
            Kind::HiLo => {
                let config = HiLoConfig::new("ids")
                    .start(1000)
                    .increment_size(3)
                    .refill(refill);
                let hilo =
                    HiLo::open(database, config.clock(clock).create_if_missing(true)).await?;
                (Box::new(hilo.clone()), Some(hilo))
            }
            Kind::Sequence => {
                let config = SequenceConfig::new("ids").cache(fastrand::choice([1, 30]).unwrap());
                let config = config.clock(clock).create_if_missing(true);
                (Box::new(Sequence::open(database, config).await?), None)
            }
            Kind::External => {
                let config = ExternalConfig::new(Scheme::Plain)
                    .refill(refill)
                    .clock(clock);
                (Box::new(ExternalIds::open(database, config).await?), None)
            }
        })
    }

    async fn run_process(&self) {
        let clock = TokioClock::new();
        let (generator, hilo) = loop {
            match self.open(clock.clone()).await {
                Ok(opened) => break opened,
                Err(error) if error.is_retryable() => self.ledger.refused(),
                Err(error) => return self.ledger.problem(error.to_string()),
            }
        };
        let longest_pause_ms = fastrand::choice([100, 1500, 6000]).unwrap();
        let local = hilo.map(|hilo| hilo.local());
        tokio::join!(
            self.run_caller(&*generator, None, longest_pause_ms),
            self.run_caller(&*generator, local, longest_pause_ms),
            self.disturb(clock),
        );
    }

    /// Each process has one kind of fault. A suspend that a step hides exactly cannot be noticed.
    async fn disturb(&self, clock: TokioClock) {
        let suspends = one_in(2);
        while Instant::now() < self.calm_at {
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
        while Instant::now() < self.calm_at + PATIENCE {
            sleep(ms(1) + up_to(longest_pause_ms)).await;
            let Some(transaction) = self.database.begin() else {
                continue;
            };
            let drawn = match (&mut local, fastrand::u8(..4)) {
                (Some(local), 0) => Ok(Vec::from_iter(local.try_next_id())),
                (Some(local), _) => local.next_id().await.map(|id| vec![id]),
                (None, 0) => Ok(Vec::from_iter(generator.try_next_id())),
                (None, 1) => generator.next_ids(fastrand::usize(1..8)).await,
                (None, _) => generator.next_id().await.map(|id| vec![id]),
            };
            let ids = match drawn {
                Ok(ids) => ids,
                Err(error) if error.is_retryable() => {
                    self.ledger.refused();
                    continue;
                }
                Err(error) => return self.ledger.problem(error.to_string()),
            };
            sleep(up_to(if one_in(20) { 4000 } else { 2 })).await;
            for id in ids {
                let outcome = self.database.insert(&transaction, id);
                self.ledger.inserted(outcome);
                if outcome == Ok(true) && Instant::now() > self.calm_at {
                    return;
                }
            }
        }
        self.ledger
            .problem("a caller was not served in the calm".into());
    }
}
