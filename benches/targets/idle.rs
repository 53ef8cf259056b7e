//! What open, idle handles cost.

use std::alloc::System;
use std::time::Instant;

use id_core::{HiLo, MemoryStore};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

use crate::harness::{Bench, current_thread};
use crate::report::Target::AtMost;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Opens `count` counters and draws from each. Returns nanoseconds and bytes for each, and tasks.
async fn open(count: usize) -> (f64, f64, usize) {
    let store = MemoryStore::new();
    let names: Vec<String> = (0..count)
        .map(|it| format!("tenant/{it:06}/orders"))
        .collect();
    for name in &names {
        HiLo::create(store.clone(), name).await.unwrap();
    }
    let (region, began) = (Region::new(ALLOCATOR), Instant::now());
    let mut handles = Vec::with_capacity(count);
    for name in &names {
        handles.push(HiLo::open(store.clone(), name).await.unwrap());
        handles[handles.len() - 1].next_id().await.unwrap();
    }
    let (ns, change) = (began.elapsed().as_nanos(), region.change());
    let bytes = change.bytes_allocated - change.bytes_deallocated;
    let tasks = tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks();
    (ns as f64 / count as f64, bytes as f64 / count as f64, tasks)
}

pub fn run(bench: &mut Bench) {
    let [few, many] = [10_000, 100_000].map(|count| current_thread().block_on(open(count)));
    for (count, (_, bytes, tasks)) in [("10,000", few), ("100,000", many)] {
        let work = format!("{count} idle HiLo handles");
        bench.report.row(
            &work,
            &format!("{bytes:.0} bytes"),
            bytes / 1024.0,
            " KiB each",
            AtMost(1.5),
        );
        bench
            .report
            .row(&work, "", tasks as f64, " tasks", AtMost(0.0));
    }
    bench.report.cost(
        "Open and first draw, among 100,000",
        (many.0, few.0),
        "among 10,000",
        AtMost(1.5),
    );
}
