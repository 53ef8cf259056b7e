//! One machine: its process draws, pauses, closes, crashes and starts again.

use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use id_core::{Error, ErrorKind, Field, HiLo, Layout, Result, Sequence, Snowflake};
use tokio::time::{sleep, timeout, timeout_at};

use super::ledger::Ledger;
use super::network::{Link, Weather};
use super::{one_in, up_to};
use crate::support::{ForgetfulStore, TokioClock, ms, secs, start_time};

/// Longer than a lease, so that a draw after it proves a renewal.
const PAST_A_LEASE: Duration = secs(11);

/// Four workers and a long tick, so that two holders of one slot soon issue the same ID.
pub fn coarse_layout() -> Layout {
    let fields = [
        (Field::Timestamp, 40),
        (Field::Worker, 2),
        (Field::Sequence, 2),
    ];
    Layout::custom(start_time() - secs(3600), ms(100), &fields).unwrap()
}

pub enum Generator {
    /// With the size of its largest range.
    HiLo(HiLo, usize),
    Sequence(Sequence),
    Snowflake(Snowflake),
}

impl Generator {
    /// The first and last ID of each span drawn. `past_held` draws more than is in memory.
    async fn draw(&self, past_held: bool) -> Result<Vec<(i64, i64)>> {
        let count = |held: u64, most| match past_held {
            true => held as usize + 1,
            false if one_in(2) => 1,
            false => fastrand::usize(1..=most),
        };
        let single = |id| (id, id);
        Ok(match self {
            Self::HiLo(ids, most) => match count(ids.stats().held, *most) {
                1 => vec![single(ids.next_id().await?)],
                count => {
                    let range = ids.next_range(count).await?;
                    Vec::from_iter(range.first().zip(range.last()))
                }
            },
            Self::Sequence(values) => {
                let range = values.next_range(count(values.stats().held, 20)).await?;
                Vec::from_iter(range.first().zip(range.last()))
            }
            Self::Snowflake(ids) if one_in(8) => {
                ids.next_ids(6).await?.into_iter().map(single).collect()
            }
            Self::Snowflake(ids) => vec![single(ids.next_id().await?)],
        })
    }
}

/// Starts a process's generator. A Snowflake is pinned to the worker number, if there is one.
pub type Open = fn(Link, TokioClock, Option<u32>) -> BoxFuture<'static, Result<Generator>>;

pub struct Client {
    pub store: ForgetfulStore,
    pub weather: Weather,
    pub ledger: Ledger,
    pub open: Open,
    pub worker: Option<u32>,
    /// How far its wall clock can be off, either way.
    pub skew_ms: i64,
    /// How long after the storm it may take to get IDs again.
    pub patience: Duration,
    /// The errors that the scenario's faults can explain.
    pub expected: &'static [ErrorKind],
}

struct Process {
    generator: Generator,
    link: Link,
    clock: TokioClock,
    last_id: i64,
}

/// Runs the clients through the storm and the calm.
pub async fn run_all(clients: impl Iterator<Item = Client>) {
    // Each process lives until all are done, so that nobody succeeds only by taking its slot.
    let tasks = clients.map(|client| tokio::spawn(client.run()));
    for outcome in join_all(tasks).await {
        outcome.unwrap();
    }
}

impl Client {
    async fn run(self) -> Option<Process> {
        let mut process = None;
        while !self.weather.is_calm() {
            process = match process {
                Some(process) => self.step(process).await,
                None => self.start().await.map_err(|it| self.note(&it)).ok(),
            };
            sleep(up_to(400)).await;
        }
        let mut last_error = None;
        let deadline = self.weather.calm_at + self.patience + PAST_A_LEASE;
        let resumed = timeout_at(deadline, async {
            for pause in [PAST_A_LEASE, Duration::ZERO] {
                while let Err(error) = self.resume(&mut process).await {
                    self.note(&error);
                    last_error = Some(error);
                    sleep(ms(500)).await;
                }
                sleep(pause).await;
            }
        });
        if resumed.await.is_err() {
            let stall = format!("a client stalled; its last error: {last_error:?}");
            self.ledger.problem(stall);
        }
        process
    }

    async fn start(&self) -> Result<Process> {
        let link = Link::new(self.store.clone(), self.weather);
        let clock = self.store.clock.skewed(self.skew());
        Ok(Process {
            generator: (self.open)(link.clone(), clock.clone(), self.worker).await?,
            link,
            clock,
            last_id: 0,
        })
    }

    /// Does one thing. `None` if that ended the process.
    async fn step(&self, mut process: Process) -> Option<Process> {
        match fastrand::u8(..60) {
            0..2 => return None,
            2..4 => {
                if let Generator::Snowflake(ids) = process.generator {
                    tokio::spawn(close(ids, self.ledger.clone()));
                }
                return None;
            }
            4..6 => process.clock.set_skew(self.skew()),
            6 => process.link.cut(up_to(12_000)),
            7 => {
                let length = up_to(12_000);
                process.link.hold(length);
                if one_in(2) {
                    process.clock.suspend(length);
                }
                sleep(length).await;
            }
            action => {
                // Some callers give up early.
                let patience = if action < 12 { up_to(20) } else { secs(60) };
                if let Ok(Err(error)) = timeout(patience, self.draw(&mut process, false)).await {
                    self.note(&error);
                }
            }
        }
        Some(process)
    }

    async fn resume(&self, process: &mut Option<Process>) -> Result<()> {
        let process = match process {
            Some(process) => process,
            None => process.insert(self.start().await?),
        };
        self.draw(process, true).await
    }

    async fn draw(&self, process: &mut Process, past_held: bool) -> Result<()> {
        for (first, last) in process.generator.draw(past_held).await? {
            self.ledger.issued(first, last);
            let before = std::mem::replace(&mut process.last_id, last);
            if first <= before {
                self.ledger.problem(format!("{first} came after {before}"));
            }
        }
        Ok(())
    }

    fn note(&self, error: &Error) {
        self.ledger.refused();
        if !self.expected.contains(&error.kind()) {
            self.ledger.problem(format!("unexpected error: {error}"));
        }
    }

    fn skew(&self) -> i64 {
        fastrand::i64(-self.skew_ms..=self.skew_ms)
    }
}

/// In the background, so that the hand-back races with the next process's claim.
async fn close(ids: Snowflake, ledger: Ledger) {
    if ids.close().await.is_err() {
        ledger.refused();
    }
    if let Ok(id) = ids.next_id().await {
        ledger.problem(format!("{id} came after close"));
    }
}
