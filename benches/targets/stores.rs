//! Each store against its bare driver.

use std::time::{Duration, Instant};

use id_core::store::{Record, Reserve, Revision, Swap};
use id_core::{Durability, HiLo, HiLoConfig, Refill, Sequence, SequenceConfig};
use integration_tests::{Postgres, Redis};
use rusqlite::{Connection, TransactionBehavior};
use tokio::runtime::Runtime;

use crate::harness::{Bench, current_thread, on_tasks, postgres_client, repeat};
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::nanos;

pub fn run(bench: &mut Bench) {
    let runtime = current_thread();
    sqlite(bench, &runtime);
    redis(bench, &runtime);
    postgres(bench, &runtime);
}

/// Returns the baseline's time.
fn reservation(
    bench: &mut Bench,
    runtime: &Runtime,
    (name, url): (&str, &str),
    (baseline, bare): (&str, impl FnMut(u64) -> Duration),
) -> f64 {
    let (store, revision) = (
        runtime.block_on(id_store_any::connect(url)).unwrap(),
        Revision::new(1),
    );
    let definition = "format=1&kind=hilo&start=1&max=9223372036854775807&increment_size=1";
    runtime
        .block_on(store.swap(Swap::create("a", Record::new(0, definition, revision))))
        .unwrap();
    let request =
        Reserve::new("a", revision, 1, 1000).witness(store.durability() == Durability::Guarded);
    let ours = |count| {
        runtime.block_on(async { repeat!(count, store.reserve(request.clone()).await.unwrap()) })
    };
    let work = format!("One lone reservation on {name}");
    let times = bench.race(&work, ours, bare);
    // PostgreSQL parses and plans each statement anew, so that PgBouncer works. A guarded Redis runs
    // a script that calls INFO twice, against one command that waits for no disk.
    let target = if name.contains("PostgreSQL") || store.durability() == Durability::Guarded {
        Target::None
    } else {
        AtMost(1.5)
    };
    bench.report.cost(&work, times, baseline, target);
    times.1
}

fn sqlite(bench: &mut Bench, runtime: &Runtime) {
    let folder = tempfile::tempdir().unwrap();
    let mut bare = Connection::open(folder.path().join("bare.db")).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 CREATE TABLE t AS SELECT 0 AS n";
    bare.execute_batch(setup).unwrap();
    let mut increment = move || {
        let sql = bare.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let n: i64 = (sql.prepare_cached("UPDATE t SET n = n + 1000 RETURNING n")?)
            .query_row([], |row| row.get(0))?;
        sql.commit().map(|()| n)
    };
    let inline = |count| repeat!(count, increment().unwrap());
    let url = format!("sqlite:{}?mode=rwc", folder.path().join("ids.db").display());
    reservation(bench, runtime, ("SQLite", &url), ("UPDATE", inline));
}

fn redis(bench: &mut Bench, runtime: &Runtime) {
    let mut measure = |name, server: &Redis, options| {
        let client = redis::Client::open(server.url()).unwrap();
        let mut bare = runtime
            .block_on(client.get_multiplexed_async_connection())
            .unwrap();
        let incrby = redis::Cmd::incr("n", 1000);
        let bare = |count| {
            runtime.block_on(async {
                repeat!(count, incrby.query_async::<i64>(&mut bare).await.unwrap())
            })
        };
        reservation(
            bench,
            runtime,
            (name, &format!("{}?{options}", server.url())),
            ("INCRBY", bare),
        )
    };
    measure(
        "trusted Redis, fsync always",
        &Redis::durable(),
        "durability=trusted",
    );
    let mut forgetful = Redis::start("");
    let incrby = measure("guarded Redis, no fsync", &forgetful, "");
    bench
        .report
        .bar("Redis INCRBY per ID, no fsync", incrby, false);

    let slowest = runtime.block_on(async {
        let store = id_store_any::connect(&forgetful.url()).await.unwrap();
        let config = HiLoConfig::new("paced")
            .refill(Refill::fixed(1))
            .create_if_missing(true);
        let (hilo, mut slowest) = (HiLo::open(store, config).await.unwrap(), Duration::ZERO);
        for _ in 0..5 {
            forgetful.restart();
            let back = Instant::now();
            hilo.next_id().await.unwrap();
            slowest = slowest.max(back.elapsed());
        }
        slowest
    });
    let work = "Paced HiLo grants again after Redis lost all, slowest of 5";
    bench.report.row(
        work,
        &nanos(slowest.as_nanos() as f64),
        slowest.as_secs_f64(),
        " s",
        AtMost(2.0),
    );
}

fn postgres(bench: &mut Bench, runtime: &Runtime) {
    let server = Postgres::start("");
    server.sql("CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY, n bigint); INSERT INTO t VALUES (1, 0)");
    let client = &runtime.block_on(postgres_client(&server.url()));
    let bare = |sql| {
        let prepared = runtime.block_on(client.prepare(sql)).unwrap();
        move |count| {
            runtime
                .block_on(async { repeat!(count, client.query_one(&prepared, &[]).await.unwrap()) })
        }
    };
    for (name, durability) in [("PostgreSQL", "trusted"), ("guarded PostgreSQL", "guarded")] {
        let url = format!(
            "{}?durability={durability}&table={durability}",
            server.url()
        );
        let update = bare("UPDATE t SET n = n + 1000 WHERE id = 1 RETURNING n");
        reservation(bench, runtime, (name, &url), ("prepared UPDATE", update));
    }

    let store = runtime
        .block_on(id_store_any::connect(&server.url()))
        .unwrap();
    let open = |cache: u64| {
        let config = SequenceConfig::new(cache.to_string()).cache(cache);
        runtime
            .block_on(Sequence::create(store.clone(), config))
            .unwrap()
    };
    let draw = |sequence: &Sequence, tasks, count| {
        on_tasks(runtime, tasks, count, |count| {
            let sequence = sequence.clone();
            async move { repeat!(count, sequence.next_value().await.unwrap()) }
        })
    };
    let (cached, work) = (open(1000), "Sequence on PostgreSQL, cache 1,000");
    let ours = bench.time(work, |count| draw(&cached, 1, count));
    let nextval = bench.time("nextval", bare("SELECT nextval('s')"));
    bench
        .report
        .gain(work, (ours, nextval), "nextval", AtLeast(50.0));
    bench.report.bar("Sequence, cache 1,000", ours, true);
    bench
        .report
        .bar("PostgreSQL nextval per ID", nextval, false);

    let (uncached, work) = (open(1), "Sequence on PostgreSQL, cache 1, 64 tasks");
    let many = bench.time(work, |count| draw(&uncached, 64, count));
    let one = bench.time("Sequence, cache 1, one task", |count| {
        draw(&uncached, 1, count)
    });
    bench
        .report
        .gain(work, (many, one), "one task", AtLeast(10.0));
}
