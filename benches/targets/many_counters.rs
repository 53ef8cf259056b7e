//! A sequence for each of 10,000 tenants, against one upsert for each value.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join_all};
use id_core::admin::Bulk;
use id_core::{Keyed, MemoryStore, SequenceConfig};
use integration_tests::{MySql, Postgres, Proxy, Redis, SQLX, connect_any};
use tokio::sync::Semaphore;

use crate::child::Conversation;
use crate::harness::{Bench, current_thread, median, multi_thread, postgres_client, repeat};
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::nanos;

const COUNTERS: usize = 10_000;
const TASKS: usize = 1000;
const POOL: usize = 10;
const ROUNDS: usize = 5;
const ROUND_MS: u64 = 700;
/// In front of a URL, it picks the baseline.
const UPSERT: &str = "upsert+";

type Draw = Arc<dyn Fn(usize) -> BoxFuture<'static, ()> + Send + Sync>;

fn config() -> SequenceConfig {
    SequenceConfig::new("no").create_if_missing(true)
}

async fn ours(url: &str) -> Draw {
    let numbers = Keyed::new(connect_any(url).await.unwrap(), config());
    Arc::new(move |key| {
        let numbers = numbers.clone();
        Box::pin(async move {
            let counter = numbers.get(&key.to_string()).await.unwrap();
            counter.next_value().await.unwrap();
        })
    })
}

async fn postgres_upsert(url: &str) -> Draw {
    let upsert = "INSERT INTO plain VALUES ($1, 1) ON CONFLICT (name) DO UPDATE SET n = plain.n + 1 RETURNING n";
    let mut clients = Vec::new();
    for _ in 0..POOL {
        let client = postgres_client(url).await;
        clients.push((client.prepare(upsert).await.unwrap(), client));
    }
    let pool = Arc::new((Semaphore::new(POOL), Mutex::new(clients)));
    Arc::new(move |key| {
        let pool = Arc::clone(&pool);
        Box::pin(async move {
            let _turn = pool.0.acquire().await;
            let (upsert, client) = pool.1.lock().unwrap().pop().unwrap();
            client
                .query_one(&upsert, &[&format!("no/{key}")])
                .await
                .unwrap();
            pool.1.lock().unwrap().push((upsert, client));
        })
    })
}

async fn mysql_upsert(url: &str) -> Draw {
    let options = sqlx::mysql::MySqlPoolOptions::new().test_before_acquire(false);
    let pool = options
        .max_connections(POOL as u32)
        .connect(url)
        .await
        .unwrap();
    Arc::new(move |key| {
        let pool = pool.clone();
        Box::pin(async move {
            let upsert = sqlx::query(
                "INSERT INTO plain VALUES (?, 1) ON DUPLICATE KEY UPDATE n = n + 1 RETURNING n",
            );
            upsert
                .bind(format!("no/{key}"))
                .fetch_one(&pool)
                .await
                .unwrap();
        })
    })
}

/// SQLite has one writer, so a pool would not help.
fn sqlite_upsert(path: &str) -> Draw {
    let connection = rusqlite::Connection::open(path).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                 CREATE TABLE plain (name TEXT PRIMARY KEY, n INTEGER) WITHOUT ROWID";
    connection.execute_batch(setup).unwrap();
    let connection = Arc::new(tokio::sync::Mutex::new(connection));
    Arc::new(move |key| {
        let connection = Arc::clone(&connection);
        Box::pin(async move {
            let connection = connection.lock().await;
            let upsert =
                "INSERT INTO plain VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1 RETURNING n";
            let mut upsert = connection.prepare_cached(upsert).unwrap();
            upsert
                .query_one([format!("no/{key}")], |row| row.get::<_, i64>(0))
                .unwrap();
        })
    })
}

async fn redis_increment(url: &str) -> Draw {
    let client = redis::Client::open(url).unwrap();
    let config = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    let connection = client
        .get_multiplexed_async_connection_with_config(&config)
        .await
        .unwrap();
    Arc::new(move |key| {
        let mut connection = connection.clone();
        Box::pin(async move {
            redis::Cmd::incr(format!("no/{key}"), 1)
                .query_async::<i64>(&mut connection)
                .await
                .unwrap();
        })
    })
}

/// A client process. It creates every counter. Then, for each number of milliseconds that it reads,
/// it draws from random counters, and prints the values a second and the slowest call's nanoseconds.
pub fn client(url: &str, tasks: usize) {
    let runtime = multi_thread(2);
    let draw = runtime.block_on(async {
        match url.strip_prefix(UPSERT) {
            None => ours(url).await,
            Some(url) if url.starts_with("postgres") => postgres_upsert(url).await,
            Some(url) if url.starts_with("mysql") => mysql_upsert(url).await,
            Some(url) if url.starts_with("redis") => redis_increment(url).await,
            Some(path) => sqlite_upsert(path),
        }
    });
    for keys in Vec::from_iter(0..COUNTERS).chunks(tasks) {
        runtime.block_on(join_all(keys.iter().map(|&key| draw(key))));
    }
    for milliseconds in std::io::stdin().lines() {
        let began = Instant::now();
        let end = began + Duration::from_millis(milliseconds.unwrap().parse().unwrap());
        let task = |draw: Draw| async move {
            let (mut count, mut slowest, mut asked) = (0_u32, Duration::ZERO, Instant::now());
            while asked < end {
                draw(fastrand::usize(..COUNTERS)).await;
                (count, slowest, asked) = (count + 1, slowest.max(asked.elapsed()), Instant::now());
            }
            (count, slowest)
        };
        let running = (0..tasks).map(|_| runtime.spawn(task(Arc::clone(&draw))));
        let done = Vec::from_iter(
            runtime
                .block_on(join_all(running))
                .into_iter()
                .map(Result::unwrap),
        );
        let count: u32 = done.iter().map(|it| it.0).sum();
        let slowest = done.iter().map(|it| it.1).max().unwrap();
        println!(
            "{} {}",
            f64::from(count) / began.elapsed().as_secs_f64(),
            slowest.as_nanos()
        );
    }
}

/// The processes of one side, which share the tasks.
struct Clients(Vec<Conversation>);

impl Clients {
    fn start(url: &str, processes: usize) -> Self {
        let start = |_| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let mut process = Conversation::start(command.args([
                "--client",
                url,
                &(TASKS / processes).to_string(),
            ]));
            process.ask(100);
            process.answer();
            process
        };
        Self((0..processes).map(start).collect())
    }

    /// Values a second, and the slowest call.
    fn round(&mut self) -> (f64, f64) {
        self.0.iter_mut().for_each(|it| it.ask(ROUND_MS));
        let answers = self.0.iter_mut().map(Conversation::answer);
        answers.fold((0.0, 0.0), |(rate, slowest), it| {
            (rate + it[0], it[1].max(slowest))
        })
    }
}

/// Returns our slowest call.
fn compare(
    bench: &mut Bench,
    work: &str,
    (ours, theirs): (&mut Clients, &mut Clients),
    baseline: &str,
    target: Target,
) -> f64 {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| (ours.round(), theirs.round().0)));
    let rate = median(rounds.iter().map(|it| it.0.0).collect());
    let their_rate = median(rounds.iter().map(|it| it.1).collect());
    let (work, measured) = (
        format!("10,000 Sequences {work}"),
        format!("{rate:.0} : {their_rate:.0} values a second"),
    );
    (bench.report).row(
        &work,
        &measured,
        rate / their_rate,
        &format!("× as fast as {baseline}"),
        target,
    );
    rounds.iter().map(|it| it.0.1).fold(0.0, f64::max)
}

fn compare_urls(
    bench: &mut Bench,
    work: &str,
    (ours, theirs): (&str, &str),
    baseline: &str,
    target: Target,
) {
    let sides = (
        &mut Clients::start(ours, 1),
        &mut Clients::start(&format!("{UPSERT}{theirs}"), 1),
    );
    compare(bench, work, sides, baseline, target);
}

pub fn run(bench: &mut Bench) {
    postgres(bench);
    let mysql = MySql::start("");
    mysql.sql("CREATE TABLE plain (name VARBINARY(300) PRIMARY KEY, n BIGINT)");
    compare_urls(
        bench,
        "on MariaDB",
        (&mysql.url(), &mysql.url()),
        "an upsert pool",
        AtLeast(2.0),
    );

    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display();
    let urls = (
        &*format!("sqlite:{folder}/ids.db?mode=rwc"),
        &*format!("{folder}/plain.db"),
    );
    compare_urls(
        bench,
        "on SQLite",
        urls,
        "one commit for each upsert",
        AtLeast(10.0),
    );

    let redis = Redis::durable();
    let urls = (
        &*format!("{}?durability=trusted", redis.url()),
        &*redis.url(),
    );
    compare_urls(
        bench,
        "on trusted Redis",
        urls,
        "pipelined INCR",
        AtLeast(0.333),
    );
    open_handle(bench);
}

fn postgres(bench: &mut Bench) {
    let (server, baseline) = (Postgres::start("commit_siblings = 0"), "an upsert pool");
    server.sql("CREATE TABLE plain (name text COLLATE \"C\" PRIMARY KEY, n bigint)");
    let (url, upsert_url) = (server.url(), format!("{UPSERT}{}", server.url()));
    new_counters(bench, &server);
    let mut theirs = Clients::start(&upsert_url, 1);
    let mut sides = [("tokio-postgres", ""), ("sqlx", SQLX)]
        .map(|(driver, prefix)| (driver, Clients::start(&format!("{prefix}{url}"), 1)));
    for (delay_us, when, target) in [("0", "", 3.0), ("5000", ", when a commit takes 5 ms", 10.0)] {
        server.set("commit_delay", delay_us);
        for (driver, ours) in &mut sides {
            let work = format!("on PostgreSQL through {driver}{when}");
            compare(bench, &work, (ours, &mut theirs), baseline, AtLeast(target));
        }
    }
    drop((sides, theirs));
    server.set("commit_delay", "0");
    let (work, sides) = (
        "on PostgreSQL from four processes",
        (
            &mut Clients::start(&url, 4),
            &mut Clients::start(&upsert_url, 4),
        ),
    );
    let slowest = compare(bench, work, sides, baseline, AtLeast(1.0));
    (bench.report).row(
        &format!("Slowest call to 10,000 Sequences {work}"),
        &nanos(slowest),
        slowest / 1e9,
        " s",
        AtMost(1.0),
    );
}

/// With the default timeouts.
fn new_counters(bench: &mut Bench, server: &Postgres) {
    let proxy = Proxy::start(server.port(), Duration::from_millis(5));
    let url = |port| format!("postgres://admin@127.0.0.1:{port}/postgres?table=new");
    let (opening, listing) = multi_thread(2).block_on(async {
        let draw = ours(&url(server.port())).await;
        let began = Instant::now();
        join_all((0..5000).map(|key| tokio::spawn(draw(key))))
            .await
            .into_iter()
            .for_each(Result::unwrap);
        let (opening, began) = (began.elapsed(), Instant::now());
        assert_eq!(server.sql("SELECT count(*), max(mark) FROM new"), "5000|1");
        let bulk = Bulk::new(connect_any(&url(proxy.port())).await.unwrap());
        assert_eq!(bulk.describe("").await.unwrap().len(), 5000);
        (opening, began.elapsed())
    });
    for (work, time, most) in [
        (
            "Creating 5,000 Sequences at once on PostgreSQL, and drawing from each",
            opening,
            3.0,
        ),
        (
            "Describing 5,000 counters on a PostgreSQL 5 ms away",
            listing,
            1.0,
        ),
    ] {
        (bench.report).row(
            work,
            &nanos(time.as_nanos() as f64),
            time.as_secs_f64(),
            " s",
            AtMost(most),
        );
    }
}

fn open_handle(bench: &mut Bench) {
    let (runtime, numbers) = (current_thread(), Keyed::new(MemoryStore::new(), config()));
    let keys = Vec::from_iter((0..COUNTERS).map(|it| format!("2026/tenant-{it}")));
    let open = |key: &String| (key.clone(), runtime.block_on(numbers.get(key)).unwrap());
    let map: RwLock<HashMap<_, _>> = RwLock::new(keys.iter().map(open).collect());
    let key = || keys[fastrand::usize(..COUNTERS)].as_str();
    let work = "Keyed::get of an open handle, among 10,000";
    let times = bench.race(
        work,
        |count| runtime.block_on(async { repeat!(count, numbers.get(key()).await.unwrap()) }),
        |count| repeat!(count, map.read().unwrap().get(key()).cloned()),
    );
    bench
        .report
        .cost(work, times, "a clone out of a RwLock<HashMap>", AtMost(3.0));
}
