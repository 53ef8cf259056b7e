//! What a handle reports about itself.

use id_core::{ErrorKind, HiLo};

use super::{create, fixed};
use crate::support::{Logs, assert_fails, draw, outage};

/// Held, refills, waits and headroom.
fn counts(handle: &HiLo) -> [u64; 4] {
    let stats = handle.stats();
    [stats.held, stats.refills, stats.waits, stats.headroom]
}

#[tokio::test(start_paused = true)]
async fn stats_follow_the_draws_without_calling_the_store() {
    let (store, handle) = create(fixed(10).max(1000)).await;
    assert_eq!(counts(&handle), [0, 0, 0, 1000]);
    draw(13, || handle.next_id()).await;
    let calls = store.calls();
    assert_eq!(counts(&handle.clone()), [7, 2, 2, 980]);
    assert_eq!((handle.stats().failures, store.calls()), (0, calls));

    store.set_faults(outage());
    assert_fails(handle.next_range(8).await, ErrorKind::Unavailable, &[]);
    assert_eq!(counts(&handle), [7, 2, 3, 980]);
    assert_eq!(handle.stats().failures, store.calls().faults);
}

#[tokio::test(start_paused = true)]
async fn a_counter_warns_once_when_a_tenth_is_left() {
    let logs = Logs::capture();
    let (_, handle) = create(fixed(10).max(1000)).await;
    draw(900, || handle.next_id()).await;
    logs.assert_lines(0, &["WARN"]);
    draw(100, || handle.next_id()).await;
    logs.assert_lines(1, &["WARN", "nearing its end", "ids", "left=90"]);
    logs.assert_lines(1, &["WARN"]);
}
