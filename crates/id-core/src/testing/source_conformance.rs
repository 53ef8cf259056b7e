//! The conformance suite for an `ExternalSource`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;

use crate::external::{CounterState, ExternalSource, Take, Taken};
use crate::retry::retry;
use crate::{ExternalConfig, ExternalIds, Scheme};

const TIMEOUT: Duration = Duration::from_secs(60);

type Source = Arc<dyn ExternalSource>;

/// Checks that a source keeps the contract of [`ExternalSource`].
///
/// Give it a counter that nobody else draws from, with at least 10,000 values left, and no cache
/// for each connection. It needs a tokio runtime. It cannot see whether a draw survives a crash:
/// test that yourself.
///
/// ```
/// use id_core::testing::{MemorySource, check_source};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// check_source(MemorySource::sequence("orders.id", 1)).await;
/// # }
/// ```
///
/// # Panics
/// If the source fails a check. The message names the rule.
pub async fn check_source(source: impl ExternalSource + 'static) {
    let source: Source = Arc::new(source);
    looking_changes_nothing(&source).await;
    // This goes first, because a new sequence does not show where it stands.
    takes_by_the_rule(&source, Take::new(5, 1, i64::MAX)).await;
    takes_what_is_asked_and_allowed(&source).await;
    concurrent_takes_are_disjoint(&source).await;
    carries_a_generator(&source).await;
}

async fn state_of(source: &Source) -> CounterState {
    let inspection = retry(TIMEOUT, || source.inspect()).await;
    inspection.expect("inspect must succeed").counter
}

fn values_of(taken: &Taken) -> Vec<i64> {
    let increment = taken.before.increment.unwrap_or(1) as usize;
    let runs = taken.runs.iter().cloned();
    runs.flat_map(|run| run.step_by(increment)).collect()
}

async fn looking_changes_nothing(source: &Source) {
    let first = state_of(source).await;
    assert_eq!(state_of(source).await, first, "inspect must change nothing");
    takes_by_the_rule(source, Take::new(0, 0, i64::MAX)).await;
}

async fn takes_by_the_rule(source: &Source, request: Take) {
    let before = state_of(source).await;
    let taken = source.take(request).await;
    let taken = taken.expect("take must succeed, also with too few values left");
    assert_eq!(taken.before, before, "take must report the state before it");

    let values = values_of(&taken);
    assert_eq!(
        values.len() as u64,
        request.allowed(&before),
        "take must give as many values as {request:?} allows of {before:?}"
    );
    let mut reached = before.last;
    for value in values {
        assert!(Some(value) > reached, "values must only go forward");
        assert!(value <= request.limit, "no value may be above the limit");
        reached = Some(value);
    }
    let after = state_of(source).await.last;
    assert_eq!(after, reached, "the counter must stand at its last value");
}

async fn takes_what_is_asked_and_allowed(source: &Source) {
    // A count, how many are needed, and how many the limit leaves.
    for (count, needed, left) in [
        (1, 1, 100),
        (50, 1, 100),
        (0, 1, 100),
        (5, 20, 100),
        (10, 3, 3),
        (10, 4, 3),
        (2, 4, 3),
        (1, 1, 0),
    ] {
        let state = state_of(source).await;
        let last = state
            .last
            .expect("a counter that was drawn from must show it");
        let limit = last + left * state.increment.unwrap_or(1);
        takes_by_the_rule(source, Take::new(count, needed, limit)).await;
    }
    takes_by_the_rule(source, Take::new(1, u64::MAX, i64::MAX)).await;
}

async fn concurrent_takes_are_disjoint(source: &Source) {
    let tasks = (1..=32).map(|count| {
        let source = source.clone();
        let request = Take::new(count, count, i64::MAX);
        tokio::spawn(async move { retry(TIMEOUT, || source.take(request)).await })
    });
    let mut seen = BTreeSet::new();
    for reply in join_all(tasks).await {
        for value in values_of(&reply.unwrap().expect("concurrent takes must succeed")) {
            assert!(seen.insert(value), "no value may be given twice");
        }
    }
    assert_eq!(
        seen.len(),
        (1..=32).sum::<usize>(),
        "every take must get its count"
    );
}

async fn carries_a_generator(source: &Source) {
    let scheme = match state_of(source).await.increment {
        None | Some(1) => Scheme::Plain,
        Some(increment) => Scheme::Pooled(increment.unsigned_abs()),
    };
    let mut seen = BTreeSet::new();
    for _ in 0..2 {
        let config = ExternalConfig::new(scheme).timeout(TIMEOUT);
        let handle = ExternalIds::open(source.clone(), config).await.unwrap();
        seen.extend(handle.next_ids(200).await.unwrap());
    }
    assert_eq!(seen.len(), 400, "two handles must get different IDs");
}
