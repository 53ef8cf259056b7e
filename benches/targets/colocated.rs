//! What it costs to check the server's run.

use std::time::Duration;

use id_core::{HiLo, HiLoConfig, Refill, Snowflake};
use integration_tests::{Postgres, Proxy, connect_any};

use crate::external::{count_waits, open};
use crate::harness::{Bench, multi_thread, repeat};
use crate::report::Target::AtMost;
use crate::snowflake::{BURST, bursts};

pub fn run(bench: &mut Bench) {
    let server = Postgres::start("");
    server.sql("CREATE TABLE orders (id bigserial PRIMARY KEY)");
    let proxy = Proxy::start(server.port(), Duration::from_millis(10));
    let url = format!(
        "postgres://admin@127.0.0.1:{}/postgres?durability=colocated",
        proxy.port()
    );
    let runtime = multi_thread(1);
    let store = runtime.block_on(connect_any(&url)).unwrap();

    let config = HiLoConfig::new("bursts").refill(Refill::adaptive().at_least(10_000_000));
    let hilo = runtime
        .block_on(HiLo::create(store.clone(), config))
        .unwrap();
    let snowflake = runtime
        .block_on(Snowflake::create(store.clone(), "events"))
        .unwrap();
    let from_hilo =
        |count| runtime.block_on(async { repeat!(count, hilo.next_id().await.unwrap()) });
    let from_snowflake =
        |count| runtime.block_on(async { repeat!(count, snowflake.next_id().await.unwrap()) });
    let work = "Colocated HiLo::next_id in bursts";
    let (ours, theirs) = bench.race(
        work,
        |count| bursts(1, count, from_hilo),
        |count| bursts(1, count, from_snowflake),
    );
    let times = (ours / BURST as f64, theirs / BURST as f64);
    bench.report.cost(work, times, "a Snowflake's", AtMost(1.2));
    bench.report.bar("HiLo::next_id, colocated", times.0, true);

    let hilo = runtime.block_on(HiLo::create(store, "orders")).unwrap();
    count_waits(bench, &runtime, "Colocated HiLo", &hilo);
    let shared = runtime.block_on(open(&url, Refill::adaptive()));
    count_waits(bench, &runtime, "Colocated ExternalIds", &shared);
}
