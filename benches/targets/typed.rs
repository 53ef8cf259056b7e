//! Typed and public IDs.

use id_core::{HiLo, MemoryStore};
use id_types::{HiddenId, Id, Key, Secret};

use crate::harness::{Bench, current_thread, repeat};
use crate::report::Target::{AtLeast, AtMost};

id_types::entity!(Order, "ord");

const SECRET: &[u8] = b"0123456789abcdef";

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

    let key = Key::<Order>::new(SECRET).unwrap();
    let sqids = sqids::Sqids::default();
    let id = || fastrand::i64(1..1_000_000_000);
    let work = "Hiding and printing a public ID";
    let times = bench.race(
        work,
        |count| repeat!(count, key.hide(Id::new(id())).to_string()),
        |count| repeat!(count, sqids.encode(&[id() as u64]).unwrap()),
    );
    bench.report.gain(work, times, "sqids", AtLeast(10.0));

    Secret::new(SECRET).unwrap().install().unwrap();
    let work = "Printing a HiddenId";
    let times = bench.race(
        work,
        |count| repeat!(count, HiddenId::<Order>::new(id()).to_string()),
        |count| repeat!(count, key.hide(Id::new(id())).to_string()),
    );
    let baseline = "hiding and printing with a Key";
    bench.report.cost(work, times, baseline, AtMost(1.25));
}
