//! A draw against one atomic add.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use id_core::{HiLo, HiLoConfig, HiSource};
use integration_tests::Backend;
use tokio::runtime::Runtime;

use crate::harness::{
    Bench, current_thread, multi_thread, on_tasks, on_threads, repeat, slow_store,
};
use crate::report::Target::{self, AtLeast, AtMost};

fn orders() -> HiLoConfig {
    HiLoConfig::new("orders").create_if_missing(true)
}

pub fn atomic_add(threads: u64, count: u64) -> Duration {
    let counter = AtomicU64::new(0);
    on_threads(threads, count, |count| {
        let counter = black_box(&counter);
        repeat!(count, counter.fetch_add(1, Ordering::Relaxed))
    })
}

/// The least that an async draw can cost: a loop that may await keeps its variables in the task's
/// memory, where a blocking one keeps them in registers.
fn atomic_add_that_may_await(runtime: &Runtime, tasks: u64, count: u64) -> Duration {
    let counter = Arc::new(AtomicU64::new(0));
    on_tasks(runtime, tasks, count, |count| {
        let counter = black_box(Arc::clone(&counter));
        async move {
            repeat!(count, {
                let value = counter.fetch_add(1, Ordering::Relaxed);
                if value == u64::MAX {
                    tokio::task::yield_now().await;
                }
                value
            })
        }
    })
}

fn against_atomic(
    bench: &mut Bench,
    work: &str,
    threads: u64,
    target: Target,
    ours: impl FnMut(u64) -> Duration,
) -> (f64, f64) {
    let work = format!(
        "{work}, {threads} thread{}",
        if threads > 1 { "s" } else { "" }
    );
    let times = bench.race(&work, ours, |count| atomic_add(threads, count));
    bench.report.cost(&work, times, "fetch_add", target);
    times
}

pub fn run(bench: &mut Bench) {
    let (place, runtime) = (Backend::Sqlite.place(), current_thread());
    let sqlite = runtime.block_on(place.connect());
    let (ours, atomic) = next_id(bench, "SQLite", &sqlite);
    bench.report.bar("HiLo::next_id", ours, true);
    bench.report.bar("AtomicU64::fetch_add", atomic, false);
    next_id(bench, "a store 1 ms away", &(Arc::new(slow_store()) as _));
    local(bench, &sqlite);
    ranges(bench, &sqlite);
    others(bench);
}

fn next_id(bench: &mut Bench, name: &str, store: &Arc<dyn HiSource>) -> (f64, f64) {
    let mut first = None;
    let mut most_held = 0;
    let runtimes = [
        ("current-thread runtime, 1 thread", current_thread(), 1),
        ("multi-thread runtime, 1 thread", multi_thread(1), 1),
        ("multi-thread runtime, 2 threads", multi_thread(2), 2),
    ];
    for (kind, runtime, threads) in runtimes {
        let hilo = runtime
            .block_on(HiLo::open(store.clone(), orders()))
            .unwrap();
        let work = format!("HiLo::next_id on {name}, {kind}");
        let draw = |count| {
            most_held = most_held.max(hilo.stats().held);
            on_tasks(&runtime, threads, count, |count| {
                let hilo = hilo.clone();
                async move { repeat!(count, hilo.next_id().await.unwrap()) }
            })
        };
        let times = bench.race(&work, draw, |count| {
            atomic_add_that_may_await(&runtime, threads, count)
        });
        bench
            .report
            .cost(&work, times, "a fetch_add that may await", AtMost(1.3));
        first.get_or_insert(times);
    }
    for (threads, limit) in [(1, 1.15), (2, 1.4)] {
        let hilo = id_sync::HiLo::open(id_sync::Store::new(store.clone()).unwrap(), orders());
        let (hilo, work) = (hilo.unwrap(), format!("HiLo::next_id on {name}, blocking"));
        against_atomic(bench, &work, threads, AtMost(limit), |count| {
            most_held = most_held.max(hilo.stats().held);
            on_threads(threads, count, |count| {
                repeat!(count, hilo.next_id().unwrap())
            })
        });
    }
    let (work, share) = (
        format!("Most IDs that a HiLo held at full speed on {name}"),
        most_held as f64 / f64::from(1 << 25),
    );
    bench.report.row(
        &work,
        &most_held.to_string(),
        share,
        "× the cap",
        AtMost(1.0),
    );
    first.unwrap()
}

fn local(bench: &mut Bench, store: &Arc<dyn HiSource>) {
    let runtime = multi_thread(2);
    let hilo = runtime
        .block_on(HiLo::open(store.clone(), orders()))
        .unwrap();
    let draw = |tasks, count| {
        on_tasks(&runtime, tasks, count, |count| {
            let mut local = hilo.local();
            async move { repeat!(count, local.next_id().await.unwrap()) }
        })
    };
    let (ours, _) = against_atomic(
        bench,
        "LocalHiLo::next_id, async",
        1,
        Target::None,
        |count| draw(1, count),
    );
    bench.report.bar("HiLo::local", ours, true);
    // A loop that may await keeps its variables in the task's memory, not in registers.
    let work = "Baseline: a plain increment that may await";
    against_atomic(bench, work, 1, Target::None, |count| {
        on_tasks(&runtime, 1, count, |count| async move {
            let (mut last, end) = black_box((0_u64, u64::MAX));
            repeat!(count, {
                if last == end {
                    tokio::task::yield_now().await;
                }
                last += 1;
                last
            })
        })
    });
    let times = bench.race(
        "LocalHiLo::next_id, async, 2 threads",
        |count| draw(2, count),
        |count| draw(1, count),
    );
    bench.report.gain(
        "LocalHiLo::next_id, async, 2 threads",
        times,
        "one thread",
        AtLeast(1.8),
    );

    let hilo = id_sync::HiLo::open(id_sync::Store::new(store.clone()).unwrap(), orders()).unwrap();
    let draw = |threads, count| {
        on_threads(threads, count, |count| {
            let mut local = hilo.local();
            repeat!(count, local.next_id().unwrap())
        })
    };
    // The loop is four instructions, so its time varies with its alignment in the program.
    against_atomic(
        bench,
        "LocalHiLo::next_id, blocking",
        1,
        Target::None,
        |count| draw(1, count),
    );
    let before = hilo.stats();
    let times = bench.race(
        "LocalHiLo::next_id, blocking, 2 threads",
        |count| draw(2, count),
        |count| draw(1, count),
    );
    bench.report.gain(
        "LocalHiLo::next_id, blocking, 2 threads",
        times,
        "one thread",
        Target::None,
    );
    let (waits, refills) = (
        hilo.stats().waits - before.waits,
        hilo.stats().refills - before.refills,
    );
    let (measured, each) = (format!("{refills} refills"), waits as f64 / refills as f64);
    bench.report.row(
        "Waits of two blocking LocalHiLo at full speed",
        &measured,
        each,
        " per refill",
        Target::None,
    );

    // How far this machine lets any such loop scale.
    let add = |threads, count| {
        on_threads(threads, count, |count| {
            let mut counter = black_box(0_u64..);
            repeat!(count, counter.next().unwrap())
        })
    };
    let work = "Baseline: a plain increment, 2 threads";
    let times = bench.race(work, |count| add(2, count), |count| add(1, count));
    bench.report.gain(work, times, "one thread", Target::None);
}

/// With nothing held, so that each range takes its one reservation.
fn ranges(bench: &mut Bench, store: &Arc<dyn HiSource>) {
    let (runtime, config) = (current_thread(), orders().refill(id_core::Refill::fixed(1)));
    let hilo = runtime.block_on(HiLo::open(store.clone(), config)).unwrap();
    let calls = AtomicU64::new(0);
    let draw = |size, count| {
        calls.fetch_add(count, Ordering::Relaxed);
        runtime.block_on(async { repeat!(count, hilo.next_range(size).await.unwrap()) })
    };
    let work = "HiLo::next_range of a million on SQLite";
    let times = bench.race(
        work,
        |count| draw(1_000_000, count),
        |count| draw(1000, count),
    );
    bench
        .report
        .cost(work, times, "a range of a thousand", AtMost(1.1));
    let each = hilo.stats().refills as f64 / calls.into_inner() as f64;
    bench.report.row(
        "Reservations for each HiLo::next_range with nothing held",
        "",
        each,
        "",
        AtMost(1.0),
    );
}

fn others(bench: &mut Bench) {
    // Its refill costs nothing, which flatters it.
    let block = Mutex::new((0_i64, 0_i64));
    let locked = || {
        let mut block = block.lock().unwrap();
        if block.0 == block.1 {
            block.1 += 1000;
        }
        block.0 += 1;
        block.0
    };
    for threads in [1, 2] {
        let draw = |count| on_threads(threads, count, |count| repeat!(count, locked()));
        let (ns, _) = against_atomic(bench, "Baseline: mutex hi/lo", threads, Target::None, draw);
        if threads == 1 {
            bench.report.bar("Mutex hi/lo", ns, false);
        }
    }
    let draw = |count| repeat!(count, uuid::Uuid::now_v7());
    let (ns, _) = against_atomic(bench, "Baseline: UUIDv7", 1, Target::None, draw);
    bench.report.bar("UUIDv7", ns, false);
}
