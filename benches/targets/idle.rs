//! What open, idle handles cost.

use std::alloc::System;
use std::time::Instant;

use id_core::{HiLo, Keyed, MemoryStore, Sequence, SequenceConfig};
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

/// The bytes that a `Keyed` of the default capacity holds after 100,000 keys, and after a million.
async fn keyed() -> [f64; 2] {
    let store = MemoryStore::new();
    for key in 0..1_000_000 {
        Sequence::create(store.clone(), format!("no/{key}"))
            .await
            .unwrap();
    }
    let (region, mut bytes) = (Region::new(ALLOCATOR), [0.0; 2]);
    let numbers = Keyed::new(store.clone(), SequenceConfig::new("no"));
    for (keys, bytes) in [0..100_000, 100_000..1_000_000].into_iter().zip(&mut bytes) {
        for key in keys {
            numbers
                .get(&key.to_string())
                .await
                .unwrap()
                .next_value()
                .await
                .unwrap();
        }
        *bytes = (region.change().bytes_allocated - region.change().bytes_deallocated) as f64;
    }
    bytes
}

pub fn run(bench: &mut Bench) {
    let [early, late] = current_thread().block_on(keyed());
    let measured = format!("{:.1} MB : {:.1} MB", late / 1e6, early / 1e6);
    let work = "Memory of a Keyed of capacity 10,000 after a million keys";
    bench.report.row(
        work,
        &measured,
        late / early,
        "× that after 100,000",
        AtMost(1.1),
    );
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
        "Opening a HiLo and drawing once, among 100,000 handles",
        (many.0, few.0),
        "among 10,000",
        AtMost(1.5),
    );
}
