//! A network partition that leaves a Sentinel group with two primaries, and clients on both sides.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use id_core::ErrorKind::Unavailable;
use id_core::HiLo;
use id_core::store::Get;
use integration_tests::{Partition, wait_until};
use tokio::task::JoinSet;

use crate::support::{connect, fails, orders};

/// A quarter of what a paced counter grants in a second, so that a client keeps up with that pace.
const RANGE: usize = 250_000;

/// Draws as fast as it can, through errors, until it is dropped.
struct Client {
    ranges: Arc<Mutex<Vec<RangeInclusive<i64>>>>,
    _task: JoinSet<()>,
}

impl Client {
    async fn start(url: String) -> Self {
        let config = orders(1).timeout(Duration::from_secs(60));
        let hilo = HiLo::open(connect(&url).await, config).await.unwrap();
        let ranges: Arc<Mutex<Vec<_>>> = Arc::default();
        let (mut task, drawn) = (JoinSet::new(), Arc::clone(&ranges));
        task.spawn(async move {
            loop {
                if let Ok(range) = hilo.next_range(RANGE).await {
                    let first = range.first().unwrap();
                    drawn.lock().unwrap().push(first..=first + RANGE as i64 - 1);
                }
            }
        });
        Self {
            ranges,
            _task: task,
        }
    }

    fn ranges(&self) -> Vec<RangeInclusive<i64>> {
        self.ranges.lock().unwrap().clone()
    }

    fn wait_for(&self, count: usize) {
        let wanted = self.ranges().len() + count;
        wait_until("the client draws", || self.ranges().len() >= wanted);
    }

    fn ids_shared_with(&self, other: &Self) -> i64 {
        let theirs = other.ranges();
        let overlap = |a: &RangeInclusive<i64>, b: &RangeInclusive<i64>| {
            (a.end().min(b.end()) - a.start().max(b.start()) + 1).max(0)
        };
        let shared = |ours| theirs.iter().map(|it| overlap(ours, it)).sum::<i64>();
        self.ranges().iter().map(shared).sum()
    }
}

/// Two counters go through the same partition. The clients of one believe any sentinel, which
/// shows that the fault and the load are enough to repeat IDs.
#[tokio::test(flavor = "multi_thread")]
async fn only_the_side_with_most_sentinels_is_granted_ids() {
    let group = Partition::start(3000);
    let both_sides = async |options: &str| {
        let start = |url| Client::start(format!("{url}?{options}"));
        tokio::join!(start(group.minority_url()), start(group.majority_url()))
    };
    let (minority, majority) = both_sides("prefix=safe:").await;
    let (risky_minority, risky_majority) = both_sides("prefix=risky:&accept_risk=true").await;
    for client in [&minority, &majority, &risky_minority, &risky_majority] {
        client.wait_for(1);
    }
    let cut_off_store = connect(&group.minority_url()).await;

    group.split();
    let drawn_at_failover = minority.ranges();
    majority.wait_for(1);
    wait_until("the risky clients repeat IDs", || {
        risky_minority.ids_shared_with(&risky_majority) > 0
    });
    majority.wait_for(8);

    let repeated = risky_minority.ids_shared_with(&risky_majority);
    println!("on the word of one sentinel, {repeated} IDs were repeated");
    assert_eq!(minority.ids_shared_with(&majority), 0);
    assert_eq!(minority.ranges(), drawn_at_failover);
    let words = ["2 of its 3 sentinels", "no answer", "accept_risk=true"];
    fails(
        cut_off_store.get(Get::new("orders")).await,
        Unavailable,
        &words,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn with_one_sentinel_listed_on_each_side_no_id_repeats_at_the_default_timeout() {
    let group = Partition::start(30_000);
    let [minority, majority] = group.urls_of_one_sentinel().map(Client::start);
    let (minority, majority) = tokio::join!(minority, majority);
    minority.wait_for(1);
    group.split();
    let drawn_at_failover = minority.ranges();
    majority.wait_for(12);
    assert_eq!(minority.ids_shared_with(&majority), 0);
    assert_eq!(minority.ranges(), drawn_at_failover);
}
