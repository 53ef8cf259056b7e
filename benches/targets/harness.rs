//! Timing through criterion, and ways to run a loop.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use id_core::MemoryStore;
use id_core::testing::{Faults, FaultyStore};
use tokio::runtime::{Builder, Runtime};

use crate::report::Report;

const SAMPLES: usize = 30;
pub const LATENCY: Duration = Duration::from_millis(1);

pub struct Bench {
    criterion: Criterion,
    pub report: Report,
}

impl Bench {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(500))
            .measurement_time(Duration::from_secs(2));
        let report = Report::default();
        Self { criterion, report }
    }

    /// Nanoseconds per iteration: the median of criterion's samples. Each sample is long enough to
    /// include its share of refills.
    pub fn time(&mut self, name: &str, mut run: impl FnMut(u64) -> Duration) -> f64 {
        let mut samples = Vec::new();
        let mut group = self.criterion.benchmark_group("time");
        group
            .sampling_mode(SamplingMode::Flat)
            .bench_function(name, |bencher| {
                bencher.iter_custom(|count| {
                    let elapsed = run(count);
                    samples.push(elapsed.as_nanos() as f64 / count as f64);
                    elapsed
                });
            });
        group.finish();
        // The earlier ones were the warm-up.
        median(samples.split_off(samples.len() - SAMPLES))
    }

    /// As `time`, for two loops that take turns, so that a disk's changing mood hits both.
    pub fn race(
        &mut self,
        name: &str,
        mut ours: impl FnMut(u64) -> Duration,
        mut baseline: impl FnMut(u64) -> Duration,
    ) -> (f64, f64) {
        let mut theirs = Vec::new();
        let ours = self.time(name, |count| {
            theirs.push(baseline(count).as_nanos() as f64 / count as f64);
            ours(count)
        });
        (ours, median(theirs.split_off(theirs.len() - SAMPLES)))
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// How long `$step` takes `$count` times, with each result passed through `black_box`.
macro_rules! repeat {
    ($count:expr, $step:expr) => {{
        let began = std::time::Instant::now();
        for _ in 0..$count {
            std::hint::black_box($step);
        }
        began.elapsed()
    }};
}
pub(crate) use repeat;

/// Shares `count` among threads that start together, and gives the slowest one's time.
pub fn on_threads(threads: u64, count: u64, work: impl Fn(u64) -> Duration + Sync) -> Duration {
    let start = Barrier::new(threads as usize);
    let work = || {
        start.wait();
        work(count.div_ceil(threads))
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        running
            .into_iter()
            .map(|it| it.join().unwrap())
            .max()
            .unwrap()
    })
}

/// Shares `count` among tasks, and gives the time until all have ended.
pub fn on_tasks<F>(runtime: &Runtime, tasks: u64, count: u64, work: impl Fn(u64) -> F) -> Duration
where
    F: Future<Output: Send> + Send + 'static,
{
    let began = Instant::now();
    let running: Vec<_> = (0..tasks)
        .map(|_| runtime.spawn(work(count.div_ceil(tasks))))
        .collect();
    for task in running {
        runtime.block_on(task).unwrap();
    }
    began.elapsed()
}

pub fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn multi_thread(workers: u64) -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(workers as usize)
        .enable_all()
        .build()
        .unwrap()
}

pub fn slow_store() -> FaultyStore {
    let store = FaultyStore::new(MemoryStore::new(), 0);
    store.set_faults(Faults::none().delay(LATENCY));
    store
}

pub async fn postgres_client(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    client
}
