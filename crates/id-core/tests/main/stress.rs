//! Many threads on one handle.

use std::sync::Barrier;
use std::thread;

use id_core::{HiLo, HiLoConfig, MemoryStore, Refill, Sequence, SequenceConfig};
use id_core::{Snowflake, SnowflakeConfig, Stats};
use tokio::runtime::{Builder, Runtime};

use crate::support::{assert_distinct, assert_increasing, draw, secs};

const THREADS: usize = 16;

fn runtime() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).enable_time().build().unwrap()
}

/// Runs `caller` on every thread at once. Returns each one's IDs, which it has checked.
fn race(runtime: &Runtime, caller: impl AsyncFn(usize) -> Vec<i64> + Sync) -> Vec<Vec<i64>> {
    let (barrier, caller) = (&Barrier::new(THREADS), &caller);
    let drawn: Vec<Vec<i64>> = thread::scope(|scope| {
        let spawn = |index| {
            scope.spawn(move || {
                barrier.wait();
                runtime.block_on(caller(index))
            })
        };
        let threads: Vec<_> = (0..THREADS).map(spawn).collect();
        threads.into_iter().map(|it| it.join().unwrap()).collect()
    });
    drawn.iter().for_each(|ids| assert_increasing(ids));
    assert_distinct(&drawn.concat());
    drawn
}

/// Callers that ran one after another would hand over only `THREADS - 1` times.
#[track_caller]
fn assert_contended(drawn: &[Vec<i64>]) {
    let owners = drawn.iter().enumerate();
    let mut owned: Vec<(i64, usize)> = owners
        .flat_map(|(owner, ids)| ids.iter().map(move |&id| (id, owner)))
        .collect();
    owned.sort_unstable();
    let handovers = owned.windows(2).filter(|it| it[0].1 != it[1].1).count();
    assert!(handovers > 2 * THREADS, "only {handovers} handovers");
}

fn race_on_hilo(refill: Refill, rounds: usize) -> (Stats, Vec<Vec<i64>>) {
    let runtime = runtime();
    let config = HiLoConfig::new("ids").refill(refill).timeout(secs(60));
    let created = runtime.block_on(HiLo::create(MemoryStore::new(), config));
    let handle = created.unwrap();
    let drawn = race(&runtime, async |index| {
        let (mut ids, mut local) = (Vec::new(), handle.local());
        for round in 0..rounds {
            match (index % 4, round % 3) {
                (0, _) => ids.push(local.next_id().await.unwrap()),
                (1, 0) | (2, _) => ids.extend(handle.next_range(1 + round % 5).await.unwrap()),
                _ => ids.push(handle.next_id().await.unwrap()),
            }
        }
        ids
    });
    (handle.stats(), drawn)
}

#[test]
fn sixteen_threads_share_blocks_of_three() {
    let (stats, drawn) = race_on_hilo(Refill::fixed(3), 2000);
    assert_contended(&drawn);
    assert!(stats.waits > stats.refills, "no shared refill: {stats:?}");
    assert_eq!(stats.failures, 0);
}

#[test]
fn sixteen_threads_share_an_adaptive_refill() {
    let (stats, _) = race_on_hilo(Refill::adaptive(), 10_000);
    assert_eq!(stats.failures, 0);
}

#[test]
fn sixteen_threads_share_a_sequence() {
    let runtime = runtime();
    let config = SequenceConfig::new("ids").increment(7).cache(3);
    let created = Sequence::create(MemoryStore::new(), config.timeout(secs(60)));
    let handle = runtime.block_on(created).unwrap();
    let drawn = race(&runtime, async |_| draw(1000, || handle.next_value()).await);
    assert_contended(&drawn);
    assert!(drawn.concat().iter().all(|value| value % 7 == 1));
}

#[test]
fn sixteen_threads_share_a_snowflake() {
    let runtime = runtime();
    // Few sequence numbers, so that every thread must often wait for the next tick.
    let layout = "timestamp:41,worker:5,sequence:5,epoch_ms:0"
        .parse()
        .unwrap();
    let config = SnowflakeConfig::new("ids").layout(layout).timeout(secs(60));
    let created = runtime.block_on(Snowflake::create(MemoryStore::new(), config));
    let handle = created.unwrap();
    let drawn = race(&runtime, async |_| {
        let mut ids = Vec::new();
        for _ in 0..50 {
            ids.extend(draw(10, || handle.next_id()).await);
            ids.extend(handle.next_ids(10).await.unwrap());
        }
        ids
    });
    assert_contended(&drawn);
}
