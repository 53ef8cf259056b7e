//! `idctl` as a process, on many counters and many tables.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, iter};

use integration_tests::{Postgres, Proxy};

use crate::harness::{Bench, current_thread, median, postgres_client};
use crate::report::Target::AtMost;

const RUNS: usize = 3;

pub fn run(bench: &mut Bench) {
    let idctl = Idctl::build();
    seeding(bench, &idctl);
    listing_on_sqlite(bench, &idctl);
    endless_input(bench, &idctl);
    keys(bench, &idctl);
}

struct Idctl(PathBuf);

#[derive(Clone, Copy)]
struct Cost {
    nanoseconds: f64,
    mebibytes: f64,
}

impl Idctl {
    fn build() -> Self {
        let built = Command::new(env!("CARGO"))
            .args([
                "build",
                "--release",
                "-p",
                "id-cli",
                "--message-format=json",
            ])
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(built.status.success());
        let executable = |line: std::io::Result<String>| {
            let message: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
            message["executable"].as_str().map(PathBuf::from)
        };
        Self(built.stdout.lines().find_map(executable).unwrap())
    }

    /// The command must succeed, and print this many lines.
    fn measure(&self, url: &str, arguments: &[&str], lines: usize) -> Cost {
        let began = Instant::now();
        let mut command = Command::new(&self.0);
        command.args(arguments).env("ID_STORE", url);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        // Its work is done when it prints, and it cannot end while more than a pipe's worth is unread.
        output.fill_buf().unwrap();
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes: f64 = peak.unwrap().replace("kB", "").trim().parse().unwrap();
        let mut printed = String::new();
        output.read_to_string(&mut printed).unwrap();
        assert!(child.wait().unwrap().success());
        let nanoseconds = began.elapsed().as_nanos() as f64;
        assert_eq!(printed.lines().count(), lines);
        Cost {
            nanoseconds,
            mebibytes: kibibytes / 1024.0,
        }
    }
}

/// The median time, and the most memory.
fn typical(costs: &[Cost]) -> Cost {
    Cost {
        nanoseconds: median(costs.iter().map(|cost| cost.nanoseconds).collect()),
        mebibytes: costs.iter().map(|cost| cost.mebibytes).fold(0.0, f64::max),
    }
}

fn seeding(bench: &mut Bench, idctl: &Idctl) {
    const COUNTERS: usize = 100_000;
    let server = Postgres::start("");
    let file = tempfile::NamedTempFile::new().unwrap();
    let rows = (0..COUNTERS).map(|tenant| format!("order-no/2026/{tenant},{tenant}\n"));
    fs::write(&file, String::from_iter(rows)).unwrap();
    let path = file.path().to_str().unwrap();
    let mut seeds = Vec::new();
    let mut lists = Vec::new();
    for run in 0..RUNS {
        let url = format!("{}?table=seeded_{run}", server.url());
        let seed = ["advance", "--from", path, "--create", "sequence", "--yes"];
        seeds.push(idctl.measure(&url, &seed, COUNTERS));
        lists.push(idctl.measure(&url, &["list"], COUNTERS + 1));
    }
    let seed = typical(&seeds);
    let work = "Seeding 100,000 counters on PostgreSQL with `idctl advance --from`";
    let times = (seed.nanoseconds, typical(&lists).nanoseconds);
    bench.report.cost(work, times, "`idctl list`", AtMost(4.0));
    (bench.report).row(
        "The memory of that",
        "",
        seed.mebibytes,
        " MiB",
        AtMost(100.0),
    );
}

fn listing_on_sqlite(bench: &mut Bench, idctl: &Idctl) {
    let folder = tempfile::TempDir::new().unwrap();
    let stores = [20_000, 200_000].map(|counters| {
        let file = folder.path().join("rows.csv");
        let rows = (0..counters).map(|tenant| format!("order-no/2026/{tenant},{tenant}\n"));
        fs::write(&file, String::from_iter(rows)).unwrap();
        let url = format!("sqlite:{}/{counters}.db", folder.path().display());
        let seed = [
            "advance",
            "--from",
            file.to_str().unwrap(),
            "--create",
            "sequence",
            "--yes",
        ];
        idctl.measure(&url, &seed, counters);
        (url, counters)
    });
    // The two take turns, so that a busy moment of the machine's slows both.
    let turn =
        || (stores.each_ref()).map(|(url, counters)| idctl.measure(url, &["list"], counters + 1));
    let turns = Vec::from_iter(iter::repeat_with(turn).take(7));
    let [few, many] =
        [0, 1].map(|size| median(turns.iter().map(|it| it[size].nanoseconds).collect()));
    let work = "`idctl list` of 200,000 counters on SQLite";
    (bench.report).cost(work, (many, few), "20,000", AtMost(12.0));
}

/// The time is from the first byte, so it bounds that from the limit.
fn endless_input(bench: &mut Bench, idctl: &Idctl) {
    let folder = tempfile::TempDir::new().unwrap();
    for (rows, name) in [("short", "a".into()), ("long", "n".repeat(250))] {
        let script =
            format!("ulimit -v 1048576; yes {name},1 | \"$0\" advance --from - --create sequence");
        let mut command = Command::new("sh");
        command
            .args(["-c", &script])
            .arg(&idctl.0)
            .current_dir(&folder)
            .env_remove("ID_STORE");
        let began = Instant::now();
        let output = command.output().unwrap();
        let seconds = began.elapsed().as_secs_f64();
        assert!(String::from_utf8_lossy(&output.stderr).contains("in parts"));
        let work = format!("Refusing endless {rows} rows, within 1 GiB");
        (bench.report).row(&work, "", seconds, " s", AtMost(1.0));
    }
}

fn keys(bench: &mut Bench, idctl: &Idctl) {
    let server = Postgres::start("fsync = off");
    let proxy = Proxy::start(server.port(), Duration::from_millis(5));
    let url = format!("postgres://admin@127.0.0.1:{}/postgres", proxy.port());
    let check = |tables: usize| {
        let runs = iter::repeat_with(|| idctl.measure(&url, &["keys"], tables + 1));
        typical(&Vec::from_iter(runs.take(RUNS)))
    };

    create_tables(&server, 1, 2000);
    let few = check(2000);
    let round_trips = current_thread().block_on(async {
        let client = postgres_client(&url).await;
        let began = Instant::now();
        for _ in 0..2000 {
            client.simple_query("SELECT 1").await.unwrap();
        }
        began.elapsed().as_nanos() as f64
    });
    let work = "`idctl keys` on 2,000 tables of a PostgreSQL 5 ms away";
    let times = (few.nanoseconds, round_trips);
    (bench.report).cost(work, times, "a round trip for each", AtMost(0.333));

    create_tables(&server, 2001, 20_000);
    let many = check(20_000);
    let times = (many.nanoseconds, few.nanoseconds);
    (bench.report).cost(
        "`idctl keys` on 20,000 tables",
        times,
        "2,000",
        AtMost(12.0),
    );
    (bench.report).row(
        "The memory of that",
        "",
        many.mebibytes,
        " MiB",
        AtMost(100.0),
    );
}

fn create_tables(server: &Postgres, first: usize, last: usize) {
    server.sql(&format!(
        "DO $$ BEGIN FOR n IN {first}..{last} LOOP \
             EXECUTE format('CREATE TABLE t%s (id serial PRIMARY KEY); INSERT INTO t%1$s DEFAULT VALUES', n); \
             COMMIT; \
         END LOOP; END $$"
    ));
}
