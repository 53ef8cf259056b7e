//! Latency at a steady million IDs a second.

use std::hint::black_box;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use id_core::HiLo;

use crate::harness::{Bench, LATENCY, current_thread, multi_thread, slow_store};
use crate::report::Target::AtMost;
use crate::report::nanos;

/// One draw each microsecond. The latencies include one reading of the clock.
async fn draw_for(hilo: &HiLo, seconds: u64) -> Histogram<u64> {
    let (mut latencies, began) = (Histogram::new(3).unwrap(), Instant::now());
    for due in (0..seconds * 1_000_000).map(|us| began + Duration::from_micros(us)) {
        let asked = std::iter::repeat_with(Instant::now)
            .find(|&now| now >= due)
            .unwrap();
        black_box(hilo.next_id().await.unwrap());
        latencies.record(asked.elapsed().as_nanos() as u64).unwrap();
    }
    latencies
}

pub fn run(bench: &mut Bench) {
    for (kind, runtime) in [
        ("current-thread", current_thread()),
        ("multi-thread", multi_thread(1)),
    ] {
        let measure = runtime.spawn(async {
            let hilo = HiLo::create(slow_store(), "orders").await.unwrap();
            draw_for(&hilo, 2).await;
            let before = hilo.stats();
            (draw_for(&hilo, 10).await, before, hilo.stats())
        });
        let (latencies, before, after) = runtime.block_on(measure).unwrap();
        let work = format!("HiLo at a million IDs a second from a store 1 ms away, {kind} runtime");
        let (waits, refills) = (after.waits - before.waits, after.refills - before.refills);
        bench.report.row(
            &work,
            &format!("{refills} refills"),
            waits as f64,
            " waits",
            AtMost(0.0),
        );
        let (tail, latency) = (
            latencies.value_at_quantile(0.9999) as f64,
            LATENCY.as_nanos() as f64,
        );
        bench.report.row(
            &format!("p99.99 of {work}"),
            &nanos(tail),
            100.0 * tail / latency,
            "% of a round trip",
            AtMost(1.0),
        );
    }
}
