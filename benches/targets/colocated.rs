//! What the default durability costs on PostgreSQL, for busy, steady, quiet and idle handles.

use std::thread::sleep;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use id_core::{HiLo, IdGenerator, Refill, Snowflake};
use integration_tests::{Postgres, Proxy, connect_any};
use tokio::runtime::Runtime;
use tokio::time::sleep_until;

use crate::external::open;
use crate::harness::{Bench, median, multi_thread, postgres_client, repeat};
use crate::report::Target::{self, AtMost};
use crate::snowflake::{BURST, bursts};

const STEADY_DRAWS: usize = 6000;
const STEADY_RATE: f64 = 200.0;
const QUIET_DRAWS: usize = 15;
/// Longer than a confirmation lasts.
const QUIET_PAUSE: Duration = Duration::from_millis(600);

pub fn run(bench: &mut Bench) {
    let server = Postgres::start("");
    server.sql("CREATE TABLE orders (id bigserial PRIMARY KEY)");
    let proxy = Proxy::start(server.port(), Duration::from_millis(10));
    let far_url = format!("postgres://admin@127.0.0.1:{}/postgres", proxy.port());
    let runtime = &multi_thread(1);
    busy(bench, runtime, &far_url);
    quiet(bench, runtime, "on loopback", &server.url());
    quiet(bench, runtime, "10 ms away", &far_url);

    let store = runtime.block_on(connect_any(&far_url)).unwrap();
    let hilo = runtime.block_on(HiLo::create(store, "steady")).unwrap();
    let column = runtime.block_on(open(&far_url, Refill::default()));
    let position = || -> f64 {
        let last_value = server.sql("SELECT last_value FROM orders_id_seq");
        last_value.parse().unwrap()
    };
    let before = position();
    steady(bench, runtime, "HiLo", &hilo);
    steady(bench, runtime, "ExternalIds", &column);
    let burnt = (position() - before) / STEADY_DRAWS as f64;
    let work = "Values of a shared sequence at 200 draws a second";
    (bench.report).row(work, "", burnt, " for each ID", AtMost(1.1));
    count_waits(bench, runtime, "HiLo", &hilo);
    count_waits(bench, runtime, "ExternalIds", &column);

    sleep(Duration::from_secs(1));
    server.set("log_statement", "all");
    let statements = || server.log().matches("LOG:  statement").count();
    let before = statements();
    sleep(Duration::from_secs(10));
    let sent = statements() - before;
    runtime.block_on(column.next_id()).unwrap();
    assert!(statements() > before + sent, "a request would not show");
    let work = "A HiLo and an ExternalIds that are idle for 10 s";
    (bench.report).row(work, "", sent as f64, " requests", AtMost(0.0));
}

fn busy(bench: &mut Bench, runtime: &Runtime, url: &str) {
    let store = runtime.block_on(connect_any(url)).unwrap();
    let hilo = runtime.block_on(HiLo::create(store.clone(), "busy"));
    let snowflake = runtime.block_on(Snowflake::create(store, "events"));
    let (hilo, snowflake) = (hilo.unwrap(), snowflake.unwrap());
    let column = runtime.block_on(open(url, Refill::default()));
    let mut race = |name: &str, ours: &(dyn Fn(u64) -> Duration + Sync)| {
        let work = format!("{name}::next_id on PostgreSQL, in bursts");
        let theirs =
            |count| runtime.block_on(async { repeat!(count, snowflake.next_id().await.unwrap()) });
        // Until the blocks have grown.
        bursts(1, 1000, ours);
        let (ours, theirs) = bench.race(
            &work,
            |count| bursts(1, count, ours),
            |count| bursts(1, count, theirs),
        );
        let times = (ours / BURST as f64, theirs / BURST as f64);
        (bench.report).cost(&work, times, "a Snowflake's", AtMost(1.25));
        times.0
    };
    let ns = race("HiLo", &|count| {
        runtime.block_on(async { repeat!(count, hilo.next_id().await.unwrap()) })
    });
    race("ExternalIds", &|count| {
        runtime.block_on(async { repeat!(count, column.next_id().await.unwrap()) })
    });
    bench.report.bar("HiLo::next_id, colocated", ns, true);
}

/// Callers arrive at random, and none waits for another.
fn steady(bench: &mut Bench, runtime: &Runtime, name: &str, ids: &dyn IdGenerator) {
    let (mut random, mut due) = (fastrand::Rng::with_seed(1), Instant::now());
    let callers = (0..STEADY_DRAWS).map(|_| {
        due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / STEADY_RATE);
        async move {
            sleep_until(due.into()).await;
            ids.next_id().await.unwrap();
        }
    });
    runtime.block_on(join_all(callers));
    let waits = ids.stats().waits;
    let work = format!("{name} at 200 draws a second from a PostgreSQL 10 ms away");
    let share = 100.0 * waits as f64 / STEADY_DRAWS as f64;
    let measured = format!("{waits} of {STEADY_DRAWS}");
    (bench.report).row(&work, &measured, share, "% wait", AtMost(1.0));
}

fn quiet(bench: &mut Bench, runtime: &Runtime, place: &str, url: &str) {
    let store = runtime.block_on(connect_any(url)).unwrap();
    let hilo = runtime.block_on(HiLo::create(store, place)).unwrap();
    let column = runtime.block_on(open(url, Refill::default()));
    let client = runtime.block_on(postgres_client(url));
    let nextval = client.prepare("SELECT nextval('orders_id_seq')");
    let nextval = runtime.block_on(nextval).unwrap();
    let turn = async || {
        let pause = || tokio::time::sleep(QUIET_PAUSE / 3);
        pause().await;
        let from_hilo = repeat!(1, hilo.next_id().await.unwrap());
        pause().await;
        let from_column = repeat!(1, column.next_id().await.unwrap());
        pause().await;
        let from_nextval = repeat!(1, client.query_one(&nextval, &[]).await.unwrap());
        [from_hilo, from_column, from_nextval]
    };
    let turns = Vec::from_iter((0..QUIET_DRAWS).map(|_| runtime.block_on(turn())));
    let [hilo, column, nextval] = std::array::from_fn(|index| {
        median(turns.iter().map(|it| it[index].as_nanos() as f64).collect())
    });
    for (name, ns) in [("HiLo", hilo), ("ExternalIds", column)] {
        let work = format!("A quiet {name}'s draw from a PostgreSQL {place}");
        (bench.report).cost(&work, (ns, nextval), "nextval", Target::None);
    }
}

/// How often a caller waits at a steady pace, once the blocks have grown.
fn count_waits(bench: &mut Bench, runtime: &Runtime, generator: &str, ids: &dyn IdGenerator) {
    runtime.block_on(draw_steadily(ids, 2));
    let before = ids.stats();
    runtime.block_on(draw_steadily(ids, 8));
    let after = ids.stats();
    let work = format!("{generator} at 50,000 IDs a second from a PostgreSQL 10 ms away");
    let refills = format!("{} refills", after.refills - before.refills);
    let waits = (after.waits - before.waits) as f64;
    (bench.report).row(&work, &refills, waits, " waits", AtMost(0.0));
}

async fn draw_steadily(ids: &dyn IdGenerator, seconds: u64) {
    let began = Instant::now();
    for millisecond in 0..seconds * 1000 {
        sleep_until((began + Duration::from_millis(millisecond)).into()).await;
        for _ in 0..50 {
            ids.next_id().await.unwrap();
        }
    }
}
