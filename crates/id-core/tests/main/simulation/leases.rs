//! Snowflakes whose clocks disagree compete for four slots of a store that loses nothing.

use futures_util::future::BoxFuture;
use id_core::{ErrorKind, Result, Snowflake, SnowflakeConfig};

use super::client::{Client, Generator, coarse_layout, run_all};
use super::ledger::Ledger;
use super::network::{Link, Weather};
use super::one_in;
use crate::support::{ForgetfulStore, TokioClock, ms, secs};

pub async fn scenario(ledger: Ledger) {
    let (store, weather) = (ForgetfulStore::new().trusted(), Weather::storm(secs(20)));
    let skew_ms = fastrand::choice([0, 300, 3000, 10_000]).unwrap();
    let pinned = one_in(4);
    let client = |index| Client {
        store: store.clone(),
        weather,
        ledger: ledger.clone(),
        open,
        worker: pinned.then_some(index),
        skew_ms,
        // A slot's mark can be a lease ahead of the fastest clock, and a renewal can come late.
        patience: secs(30) + 2 * ms(skew_ms.unsigned_abs()),
        expected: &[ErrorKind::Unavailable, ErrorKind::NoFreeWorker],
    };
    run_all((0..fastrand::u32(3..=4)).map(client)).await;
}

fn open(
    link: Link,
    clock: TokioClock,
    worker: Option<u32>,
) -> BoxFuture<'static, Result<Generator>> {
    let config = SnowflakeConfig::new("ids")
        .layout(coarse_layout())
        .lease(secs(fastrand::choice([2, 5, 10]).unwrap()))
        .timeout(secs(2))
        .clock(clock)
        .create_if_missing(true);
    let config = worker.into_iter().fold(config, SnowflakeConfig::worker);
    Box::pin(async {
        Snowflake::open(link, config)
            .await
            .map(Generator::Snowflake)
    })
}
