//! How a handle refills, mostly on paused time.

mod adaptive;
mod outage;
mod runtimes;
mod stats;
mod waiters;

use id_core::testing::FaultyStore;
use id_core::{HiLo, HiLoConfig, Refill};

use crate::support::{TokioClock, faulty_store};

fn adaptive() -> HiLoConfig {
    HiLoConfig::new("ids").clock(TokioClock::new())
}

fn fixed(block: u64) -> HiLoConfig {
    adaptive().refill(Refill::fixed(block))
}

async fn create(config: HiLoConfig) -> (FaultyStore, HiLo) {
    let store = faulty_store();
    (store.clone(), HiLo::create(store, config).await.unwrap())
}
