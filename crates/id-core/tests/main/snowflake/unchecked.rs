//! The generator that has no store.

use std::time::SystemTime;

use futures_util::FutureExt;
use id_core::ErrorKind::{Exhausted, InvalidInput};
use id_core::{Layout, UncheckedSnowflake};

use crate::support::{TokioClock, assert_fails, assert_increasing, draw, secs};

#[test]
fn it_issues_under_the_given_numbers_with_no_runtime() {
    let ids = UncheckedSnowflake::new(Layout::TWITTER, 3, 31).unwrap();
    let id = ids.next_id().now_or_never().unwrap().unwrap();
    let parts = ids.layout().decode(id).unwrap();
    assert_eq!((parts.datacenter, parts.worker), (3, 31));
    assert!(SystemTime::now().duration_since(parts.timestamp).unwrap() < secs(600));
}

#[tokio::test(start_paused = true)]
async fn its_clones_only_increase_whatever_the_clock_does() {
    let clock = TokioClock::new();
    let first = UncheckedSnowflake::with_clock(Layout::SONYFLAKE, 0, 9, clock.clone()).unwrap();
    let (second, mut ids) = (first.clone(), Vec::new());
    for skew_ms in [0, -5, 500, -3_600_000, 86_400_000, 0] {
        clock.set_skew(skew_ms);
        ids.extend(draw(300, || first.next_id()).await);
        ids.extend(second.next_ids(300).await.unwrap());
    }
    assert_increasing(&ids);
}

#[test]
fn a_number_or_a_time_that_does_not_fit_is_refused() {
    let new = |text: &str, worker| UncheckedSnowflake::new(text.parse().unwrap(), 0, worker);
    assert_fails(new("twitter", 32), InvalidInput, &["worker 32"]);
    let unborn = new("timestamp:41,epoch_ms:99999999999999", 0);
    assert_fails(unborn, InvalidInput, &["future"]);
    assert_fails(new("timestamp:10,epoch_ms:0", 0), Exhausted, &["run out"]);
}
