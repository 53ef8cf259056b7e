//! One guarded counter, on a store that rolls back, is flushed and changes its clock.

use futures_util::future::BoxFuture;
use id_core::ErrorKind::{InDoubt, NoFreeWorker, NotFound, RateLimited, Unavailable};
use id_core::admin::{self, State};
use id_core::{Durability, HiSource, Recovery, Refill, Result};
use id_core::{HiLo, HiLoConfig, Sequence, SequenceConfig, Snowflake, SnowflakeConfig};
use tokio::time::sleep;

use super::client::{Client, Generator, Open, coarse_layout, run_all};
use super::ledger::Ledger;
use super::network::{Link, Weather};
use super::{one_in, up_to};
use crate::support::{ForgetfulStore, TokioClock, ms, secs};

const NAME: &str = "ids";

/// Any two of the servers' clocks are then less than the margin of 1 s apart.
const STORE_SKEW_MS: i64 = 499;

/// More than the clients of a manual counter draw in a whole run.
const FAR: i64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Paced,
    Snowflake,
    Manual,
    Sequence,
}

pub async fn scenario(ledger: Ledger) {
    let (kind, open, storm, patience): (_, Open, _, _) = match fastrand::u8(..8) {
        0..3 => (Kind::Paced, open_paced, secs(12), secs(20)),
        3..6 => (Kind::Snowflake, open_snowflake, secs(45), secs(40)),
        6 => (Kind::Manual, open_manual, secs(12), secs(20)),
        _ => (Kind::Sequence, open_sequence, secs(12), secs(20)),
    };
    let (store, weather) = (ForgetfulStore::new(), Weather::storm(storm));
    let longest_gap_ms = storm.as_millis() as u64 / 2;
    tokio::spawn(lose_data(store.clone(), weather, longest_gap_ms));
    if matches!(kind, Kind::Manual | Kind::Sequence) {
        tokio::spawn(operate(store.clone(), weather, kind));
    }
    let pinned = one_in(4);
    let client = |index| Client {
        store: match index > 0 && one_in(3) {
            true => store.trusted(),
            false => store.clone(),
        },
        weather,
        ledger: ledger.clone(),
        open,
        worker: pinned.then_some(index),
        skew_ms: 30 * 24 * 3600 * 1000,
        patience,
        expected: match kind {
            Kind::Paced => &[Unavailable, NotFound, RateLimited],
            Kind::Snowflake => &[Unavailable, NotFound, NoFreeWorker],
            Kind::Manual | Kind::Sequence => &[Unavailable, NotFound, InDoubt],
        },
    };
    run_all((0..fastrand::u32(3..=4)).map(client)).await;
}

async fn lose_data(store: ForgetfulStore, weather: Weather, longest_gap_ms: u64) {
    loop {
        // A short gap makes the next loss fall within the recovery from this one.
        let gaps_ms = [100, 1500, longest_gap_ms, longest_gap_ms];
        sleep(up_to(fastrand::choice(gaps_ms).unwrap())).await;
        if weather.is_calm() {
            return;
        }
        let now = store.version();
        match fastrand::u8(..7) {
            0..2 => {
                store.flush();
                continue;
            }
            2 => store.restart(),
            3 => store.roll_back(fastrand::usize(..=now)),
            4 => store.restore(now.saturating_sub(fastrand::usize(..10))),
            _ => store.roll_back(now.saturating_sub(fastrand::usize(1..10))),
        }
        let skew_ms = fastrand::i64(-STORE_SKEW_MS..=STORE_SKEW_MS);
        store.clock.set_skew(skew_ms);
    }
}

/// Applies the documented remedies, each time with a value far past all earlier ones.
async fn operate(store: ForgetfulStore, weather: Weather, kind: Kind) {
    let weather = Weather {
        // A manual counter has no margin to cover a create that arrives twice.
        repeat_create_ms: None,
        ..weather
    };
    let link = Link::new(store, weather);
    for past in (0..).map(|round| round * FAR) {
        let state = admin::describe(link.clone(), NAME).await;
        // A remedy that fails is tried again in the next round.
        let _ = match state.map(|it| it.state).map_err(|error| error.kind()) {
            Ok(State::InDoubt) => admin::recover(link.clone(), NAME, past).await,
            Err(NotFound) if kind == Kind::Manual => {
                let config = HiLoConfig::new(NAME).recovery(Recovery::Manual);
                let config = config.increment_size(3).start(past + 1);
                HiLo::create(link.clone(), config).await.map(drop)
            }
            Err(NotFound) => {
                let config = SequenceConfig::new(NAME).start(past + 1);
                Sequence::create(link.clone(), config).await.map(drop)
            }
            _ => Ok(()),
        };
        sleep(ms(700)).await;
    }
}

/// Through a trusted client, a lost counter would come back as a new and unprotected one.
fn may_create(link: &Link) -> bool {
    link.durability() == Durability::Guarded
}

fn hilo_config(link: &Link, clock: TokioClock) -> HiLoConfig {
    let refills = [Refill::adaptive(), Refill::fixed(1), Refill::fixed(50)];
    HiLoConfig::new(NAME)
        .increment_size(3)
        .refill(fastrand::choice(refills).unwrap())
        .timeout(secs(3))
        .clock(clock)
        .create_if_missing(may_create(link))
}

fn open_paced(
    link: Link,
    clock: TokioClock,
    _: Option<u32>,
) -> BoxFuture<'static, Result<Generator>> {
    let config = hilo_config(&link, clock);
    // Ranges this large keep the counter at its ceiling, where the margin matters.
    Box::pin(async { Ok(Generator::HiLo(HiLo::open(link, config).await?, 600_000)) })
}

fn open_manual(
    link: Link,
    clock: TokioClock,
    _: Option<u32>,
) -> BoxFuture<'static, Result<Generator>> {
    let config = hilo_config(&link, clock).recovery(Recovery::Manual);
    Box::pin(async { Ok(Generator::HiLo(HiLo::open(link, config).await?, 100)) })
}

fn open_sequence(
    link: Link,
    clock: TokioClock,
    _: Option<u32>,
) -> BoxFuture<'static, Result<Generator>> {
    let config = SequenceConfig::new(NAME)
        .cache(fastrand::choice([1, 30]).unwrap())
        .timeout(secs(3))
        .clock(clock)
        .create_if_missing(may_create(&link));
    Box::pin(async { Sequence::open(link, config).await.map(Generator::Sequence) })
}

fn open_snowflake(
    link: Link,
    clock: TokioClock,
    worker: Option<u32>,
) -> BoxFuture<'static, Result<Generator>> {
    let config = SnowflakeConfig::new(NAME)
        .layout(coarse_layout())
        .lease(secs(fastrand::choice([4, 10, 60]).unwrap()))
        .timeout(secs(3))
        .clock(clock)
        .create_if_missing(may_create(&link));
    let config = worker.into_iter().fold(config, SnowflakeConfig::worker);
    Box::pin(async {
        Snowflake::open(link, config)
            .await
            .map(Generator::Snowflake)
    })
}
