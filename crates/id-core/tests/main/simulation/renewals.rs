//! Snowflakes on a healthy store, whose only fault is that single messages are lost. A lease leaves
//! ample time to repeat a renewal, so any draw that waits is a stall.

use futures_util::future::join_all;
use id_core::testing::{Faults, FaultyStore};
use id_core::{Snowflake, SnowflakeConfig};
use tokio::time::{Instant, sleep};

use super::client::coarse_layout;
use super::ledger::Ledger;
use super::one_in;
use crate::support::{ForgetfulStore, ms, secs};

pub async fn scenario(ledger: Ledger) {
    let guarded = ForgetfulStore::new();
    let store = if one_in(2) {
        guarded.trusted()
    } else {
        guarded
    };
    let pinned = !one_in(4);
    let clients = (0..2).map(|worker| run(store.clone(), pinned.then_some(worker), &ledger));
    join_all(clients).await;
}

async fn run(store: ForgetfulStore, worker: Option<u32>, ledger: &Ledger) {
    let config = SnowflakeConfig::new("ids")
        .layout(coarse_layout())
        .lease(secs(fastrand::choice([4, 10, 60]).unwrap()))
        .clock(store.clock.clone())
        .create_if_missing(true);
    let config = worker.into_iter().fold(config, SnowflakeConfig::worker);
    let link = FaultyStore::new(store, fastrand::u64(..));
    let ids = Snowflake::open(link.clone(), config).await.unwrap();
    link.set_faults(Faults::none().lose_reply(0.05).fail_before_commit(0.02));
    for _ in 0..100 {
        sleep(ms(fastrand::u64(500..1500))).await;
        let asked = Instant::now();
        match ids.next_id().await {
            Ok(id) if asked.elapsed().is_zero() => ledger.issued(id, id),
            drawn => ledger.problem(format!("a stall of {:?}: {drawn:?}", asked.elapsed())),
        }
    }
    (0..ids.stats().failures).for_each(|_| ledger.refused());
}
