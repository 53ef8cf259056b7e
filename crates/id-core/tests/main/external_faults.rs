//! Sources that are slow or broken, and what is measured of them.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::Mutex;

use id_core::ErrorKind::{Corrupt, InDoubt, Unavailable};
use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::store::async_trait;
use id_core::{Error, ExternalConfig, ExternalIds, ExternalSource, Refill, Result, Scheme};

use crate::support::{TokioClock, assert_fails, secs};

/// A source that answers each request as a function says.
struct Scripted<F> {
    opening: CounterState,
    take: Mutex<F>,
}

#[async_trait]
impl<F: FnMut(Take) -> Result<Taken> + Send> ExternalSource for Scripted<F> {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn inspect(&self) -> Result<Inspection> {
        Ok(Inspection::new(self.opening))
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        self.take.lock().unwrap()(request)
    }
}

async fn open(
    opening: CounterState,
    take: impl FnMut(Take) -> Result<Taken> + Send + 'static,
) -> ExternalIds {
    let take = Mutex::new(take);
    let config = ExternalConfig::new(Scheme::Plain).refill(Refill::fixed(4));
    let config = config.clock(TokioClock::new());
    ExternalIds::open(Scripted { opening, take }, config)
        .await
        .unwrap()
}

fn sequence(last: Option<i64>, increment: i64, cache: i64) -> CounterState {
    CounterState::sequence(last, i64::MAX, increment, cache)
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_does_not_fit_its_request_is_refused() {
    let cases = [
        (sequence(Some(10), 1, 1), &[(11, 15)][..], "5 values"),
        (sequence(Some(10), 1, 1), &[(12, 11)], "no run"),
        (sequence(Some(10), 2, 1), &[(12, 15)], "2 apart"),
        (sequence(Some(10), 1, 5), &[(7, 8), (6, 7)], "twice"),
        (
            CounterState::table(10, i64::MAX),
            &[(10, 13)],
            "stood at 10",
        ),
    ];
    for (counter, runs, words) in cases {
        let runs = Vec::from_iter(
            runs.iter()
                .map(|&(first, last)| RangeInclusive::new(first, last)),
        );
        let ids = open(counter, move |_| Ok(Taken::new(counter, runs.clone()))).await;
        assert_fails(ids.next_id().await, Corrupt, &[words, "conformance suite"]);
    }
    let counter = sequence(Some(10), 1, 1);
    let ids = open(counter, move |_| Ok(Taken::new(counter, vec![9..=12]))).await;
    assert_fails(ids.next_id().await, InDoubt, &["gone back"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_timed_out_is_repeated_smaller_and_grows_again() {
    let counts = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&counts);
    let mut last = 0;
    let ids = open(sequence(Some(0), 1, 1), move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(request.count);
        if seen.len() <= 2 {
            return Err(Error::new(Unavailable, "statement timeout"));
        }
        let before = last;
        last += request.count as i64;
        Ok(Taken::new(
            sequence(Some(before), 1, 1),
            vec![before + 1..=last],
        ))
    })
    .await;
    ids.next_ids(100_000).await.unwrap();
    assert_eq!(counts.lock().unwrap()[..4], [100_000, 25_000, 6250, 6250]);
    tokio::time::sleep(secs(60)).await;
    ids.next_ids(100_000).await.unwrap();
    assert_eq!(counts.lock().unwrap().last(), Some(&100_000));
}

#[tokio::test(start_paused = true)]
async fn a_value_from_a_connections_cache_is_no_sign_of_going_back() {
    for (last_after_the_cache, goes_on) in [(1_000_019, true), (20, false)] {
        let mut replies = [
            Taken::new(sequence(Some(40), 1, 20), vec![21..=24]),
            Taken::new(sequence(None, 1, 20), vec![5..=5]),
            Taken::new(
                sequence(Some(last_after_the_cache), 1, 20),
                vec![last_after_the_cache + 1..=last_after_the_cache + 4],
            ),
        ]
        .into_iter();
        let ids = open(sequence(Some(40), 1, 20), move |_| {
            Ok(replies.next().unwrap())
        })
        .await;
        ids.next_ids(4).await.unwrap();
        if goes_on {
            assert_eq!(ids.next_id().await.unwrap(), 1_000_020);
        } else {
            assert_fails(ids.next_id().await, InDoubt, &["gone back"]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cached_sequence_that_goes_back_by_less_than_its_cache_repeats_nothing() {
    // In the second case, another connection fills its cache before the next reading.
    for (last, stops) in [(100, true), (200, false)] {
        let mut replies = [
            Taken::new(sequence(Some(100), 1, 100), vec![30..=33]),
            Taken::new(sequence(None, 1, 100), vec![1..=1]),
            Taken::new(sequence(Some(last), 1, 100), vec![30..=33]),
            Taken::new(sequence(Some(last), 1, 100), vec![34..=37]),
        ]
        .into_iter();
        let ids = open(sequence(Some(100), 1, 100), move |_| {
            Ok(replies.next().unwrap())
        })
        .await;
        ids.next_ids(4).await.unwrap();
        if stops {
            assert_fails(ids.next_id().await, InDoubt, &["gone back to 0"]);
        } else {
            assert_eq!(ids.next_id().await.unwrap(), 34);
        }
    }
}
