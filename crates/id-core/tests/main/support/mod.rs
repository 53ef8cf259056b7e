//! What the tests share.

pub mod broken;
mod clock;
mod forgetful;
mod logs;
mod replicated;
mod seeds;

use std::fmt::Debug;
use std::time::Duration;

use id_core::store::{Get, Record, Swap};
use id_core::testing::{Faults, FaultyStore};
use id_core::{ErrorKind, HiSource, MemoryStore, Result};

pub use self::clock::{TokioClock, start_time};
pub use self::forgetful::ForgetfulStore;
pub use self::logs::Logs;
pub use self::replicated::{ReplicatedDatabase, Transaction};
pub use self::seeds::{Seed, paused_runtime, seeds};

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// An empty store that has no faults yet.
pub fn faulty_store() -> FaultyStore {
    FaultyStore::new(MemoryStore::new(), 0)
}

pub fn outage() -> Faults {
    Faults::none().fail_before_commit(1.0)
}

pub fn live_tasks() -> usize {
    tokio::runtime::Handle::current()
        .metrics()
        .num_alive_tasks()
}

pub async fn record(store: &impl HiSource, name: &str) -> Option<Record> {
    store.get(Get::new(name)).await.unwrap().value
}

/// Changes a record behind the library's back, keeping its revision. Returns the result.
pub async fn tamper(store: &impl HiSource, name: &str, edit: impl FnOnce(&mut Record)) -> Record {
    let mut record = record(store, name).await.unwrap();
    edit(&mut record);
    let swap = Swap::replace(name, record.revision, record.clone());
    assert!(store.swap(swap).await.unwrap().value);
    record
}

/// Calls `next` `count` times. Every call must succeed.
pub async fn draw<F>(count: usize, mut next: impl FnMut() -> F) -> Vec<i64>
where
    F: Future<Output = Result<i64>>,
{
    let mut ids = Vec::with_capacity(count);
    for _ in 0..count {
        ids.push(next().await.unwrap());
    }
    ids
}

/// Asserts an error of `kind` whose message has all of `words`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.expect_err(&format!("expected {kind:?} with {words:?}"));
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

#[track_caller]
pub fn assert_increasing(ids: &[i64]) {
    let pair = ids.windows(2).find(|pair| pair[0] >= pair[1]);
    assert_eq!(pair, None, "IDs do not increase");
}

#[track_caller]
pub fn assert_distinct(ids: &[i64]) {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    let pair = ids.windows(2).find(|pair| pair[0] == pair[1]);
    assert_eq!(pair, None, "duplicate ID");
}
