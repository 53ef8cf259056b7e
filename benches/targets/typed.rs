//! Typed and public IDs.

use std::time::Instant;

use id_core::{HiLo, MemoryStore};
use id_types::{HiddenId, Id, Key, Secret};
use integration_tests::Postgres;

use crate::harness::{Bench, current_thread, median, postgres_client, repeat};
use crate::report::Target::{self, AtLeast, AtMost};

id_types::entity!(Order, "ord");

const SECRET: &[u8] = b"0123456789abcdef";

pub fn run(bench: &mut Bench) {
    let runtime = current_thread();
    let plain = runtime
        .block_on(HiLo::create(MemoryStore::new(), "orders"))
        .unwrap();
    let typed = plain.clone().typed::<Order>();
    let work = "next_id of a typed HiLo";
    let times = bench.race(
        work,
        |count| runtime.block_on(async { repeat!(count, typed.next_id().await.unwrap()) }),
        |count| runtime.block_on(async { repeat!(count, plain.next_id().await.unwrap()) }),
    );
    bench
        .report
        .cost(work, times, "the untyped one", AtMost(1.1));

    let key = Key::<Order>::new(SECRET).unwrap();
    let sqids = sqids::Sqids::default();
    let id = || fastrand::i64(1..1_000_000_000);
    let work = "Hiding and printing a public ID";
    let times = bench.race(
        work,
        |count| repeat!(count, key.hide(Id::new(id())).to_string()),
        |count| repeat!(count, sqids.encode(&[id() as u64]).unwrap()),
    );
    bench.report.gain(work, times, "sqids", AtLeast(10.0));

    Secret::new(SECRET).unwrap().install().unwrap();
    let work = "Printing a HiddenId";
    let times = bench.race(
        work,
        |count| repeat!(count, HiddenId::<Order>::new(id()).to_string()),
        |count| repeat!(count, key.hide(Id::new(id())).to_string()),
    );
    let baseline = "hiding and printing with a Key";
    bench.report.cost(work, times, baseline, AtMost(1.25));
    in_sql(bench);
}

fn in_sql(bench: &mut Bench) {
    let server = Postgres::start("max_parallel_workers_per_gather = 0");
    server.sql(include_str!("../../ports/public_ids.sql"));
    server.sql(
        "SELECT public_ids.set_secret('0123456789abcdef');
         CREATE TABLE orders AS SELECT id, public_ids.hide('ord', id) AS text FROM generate_series(1, 100000) AS id",
    );
    let runtime = current_thread();
    let client = runtime.block_on(postgres_client(&server.url()));
    let time = |call: &str| {
        let select = format!("SELECT count({call}) FROM orders");
        let turn = |_| {
            let began = Instant::now();
            runtime.block_on(client.batch_execute(&select)).unwrap();
            began.elapsed().as_nanos() as f64
        };
        median((0..5).map(turn).collect())
    };
    let baseline = time("md5(id::text)");
    for (work, call) in [
        ("Hiding 100,000 rows in SQL", "public_ids.hide('ord', id)"),
        (
            "Revealing 100,000 rows in SQL",
            "public_ids.reveal('ord', text)",
        ),
    ] {
        (bench.report).cost(work, (time(call), baseline), "`md5`", Target::None);
    }
}
