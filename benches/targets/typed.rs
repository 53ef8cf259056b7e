//! Typed and public IDs.

use id_core::{HiLo, MemoryStore};
use id_types::{Id, Key, Prefix};

use crate::harness::{Bench, current_thread, repeat};
use crate::report::Target::{AtLeast, AtMost};

struct Order;

impl Prefix for Order {
    const PREFIX: &'static str = "ord";
}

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

    let (key, sqids) = (
        Key::<Order>::new(b"0123456789abcdef").unwrap(),
        sqids::Sqids::default(),
    );
    let id = || fastrand::i64(1..1_000_000_000);
    let work = "Hiding and printing a public ID";
    let times = bench.race(
        work,
        |count| repeat!(count, key.hide(Id::new(id())).to_string()),
        |count| repeat!(count, sqids.encode(&[id() as u64]).unwrap()),
    );
    bench.report.gain(work, times, "sqids", AtLeast(10.0));
}
