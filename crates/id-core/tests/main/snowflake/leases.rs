//! Renewing a lease, losing it and handing it back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use id_core::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use id_core::testing::{Faults, FaultyStore, ManualClock};
use id_core::{Clock, Durability, Error, ErrorKind, HiSource, MemoryStore, Result, admin};
use tokio::time::{Instant, sleep};

use super::{config, next_parts, next_time, open, with_worker_bits};
use crate::support::{Logs, TokioClock, assert_fails, assert_increasing, faulty_store};
use crate::support::{live_tasks, ms, outage, secs, start_time};

#[tokio::test(start_paused = true)]
async fn renewals_keep_ahead_of_the_callers() {
    let (store, clock) = (faulty_store(), TokioClock::new());
    store.set_faults(Faults::none().delay(ms(20)));
    let handle = open(&store, config(&clock)).await;
    let held_ms = || handle.stats().held / 4096;
    assert!(held_ms() <= 1000);
    for _ in 0..1200 {
        assert_eq!(next_time(&handle).await, clock.wall());
        assert!(held_ms() <= 10_000);
        sleep(ms(50)).await;
    }
    let stats = handle.stats();
    assert!(held_ms() > 7000 && stats.refills < 40, "{stats:?}");
    assert_eq!((stats.waits, stats.failures), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn it_issues_through_an_outage_until_its_lease_ends_and_then_resumes() {
    for faults in [outage(), Faults::none().hang(1.0)] {
        let (logs, store, clock) = (Logs::capture(), faulty_store(), TokioClock::new());
        let handle = open(&store, config(&clock)).await;
        sleep(secs(30)).await;
        store.set_faults(faults);
        let lease_end = clock.wall() + ms(handle.stats().held / 4096);
        assert!(lease_end >= clock.wall() + ms(7500));

        let mut ids = Vec::new();
        while clock.wall() < lease_end {
            ids.push(handle.next_id().await.unwrap());
            sleep(ms(1)).await;
        }
        assert_fails(handle.next_id().await, ErrorKind::Unavailable, &["ids"]);
        assert_eq!(clock.wall(), lease_end + secs(5));
        logs.assert_lines(1, &["WARN", "could not be renewed"]);

        store.set_faults(Faults::none());
        ids.push(handle.next_id().await.unwrap());
        assert_increasing(&ids);
    }
}

/// Loses the reply to one renewal, or with `commits` false the renewal itself.
struct LosesOneRenewal {
    store: MemoryStore,
    commits: bool,
    armed: Arc<AtomicBool>,
}

#[async_trait]
impl HiSource for LosesOneRenewal {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.store.get(request).await
    }

    async fn swap(&self, mut request: Swap) -> Result<Reply<bool>> {
        if !self.armed.swap(false, Relaxed) {
            return self.store.swap(request).await;
        }
        if !self.commits {
            // Someone else claims the slot, and reaches the very mark that the renewal asked for.
            request.replacement.as_mut().unwrap().revision = request.if_revision.unwrap();
        }
        self.store.swap(request).await?;
        Err(Error::new(ErrorKind::Unavailable, "no reply"))
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.store.list(request).await
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_without_a_reply_counts_only_if_it_was_ours() {
    for commits in [true, false] {
        let armed = Arc::new(AtomicBool::new(false));
        let store = Arc::new(LosesOneRenewal {
            store: MemoryStore::new(),
            commits,
            armed: Arc::clone(&armed),
        });
        let config = config(&TokioClock::new()).datacenter(0).worker(0);
        let handle = open(&store, config.lease(secs(60))).await;
        sleep(secs(100)).await;
        armed.store(true, Relaxed);
        for _ in 0..100 {
            let _ = handle.next_id().await;
            sleep(secs(1)).await;
        }
        assert!(!armed.load(Relaxed));
        assert_eq!(handle.stats().waits == 0, commits);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_clock_that_is_cut_off_stops_at_the_end_of_its_lease() {
    let (store, clock) = (MemoryStore::new(), TokioClock::new());
    let (link, slow) = (FaultyStore::new(store.clone(), 0), clock.skewed(-20_000));
    let a = open(&link, config(&slow).layout(with_worker_bits(0))).await;
    sleep(secs(30)).await;
    link.set_faults(outage());
    let b = open(&store, config(&clock)).await;
    let first_of_b = b.next_id().await.unwrap();

    let began = Instant::now();
    while let Ok(id) = a.next_id().await {
        assert!(id < first_of_b && began.elapsed() <= secs(10));
        sleep(ms(10)).await;
    }
    link.set_faults(Faults::none());
    assert_fails(a.next_id().await, ErrorKind::NoFreeWorker, &["clock"]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_renewal_moves_to_another_slot_unless_pinned() {
    for pinned in [false, true] {
        let (store, clock) = (MemoryStore::new(), TokioClock::new());
        let any = config(&clock).layout(with_worker_bits(1));
        let handle = open(&store, if pinned { any.worker(0) } else { any }).await;
        let before = next_parts(&handle).await.worker;
        let _thief = open(&store, config(&clock.skewed(60_000)).worker(before)).await;
        sleep(secs(2)).await;
        match pinned {
            true => assert_fails(handle.next_id().await, ErrorKind::NoFreeWorker, &[]),
            false => assert_eq!(next_parts(&handle).await.worker, 1 - before),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn close_stops_every_clone_and_frees_the_slot_at_once() {
    let (store, clock) = (MemoryStore::new(), ManualClock::new(start_time()));
    let config = config(&clock).layout(with_worker_bits(0));
    let (began, mut ids) = (Instant::now(), Vec::new());
    for _ in 0..100 {
        let handle = open(&store, config.clone()).await;
        let clone = handle.clone();
        ids.push(clone.next_id().await.unwrap());
        handle.close().await.unwrap();
        assert_fails(clone.next_id().await, ErrorKind::Closed, &["\"ids\""]);
        assert_fails(clone.next_ids(2).await, ErrorKind::Closed, &[]);
        clone.close().await.unwrap();
        assert_eq!(clone.stats().held, 0);
        clock.advance(ms(1));
    }
    assert_increasing(&ids);
    assert_eq!(began.elapsed(), ms(0));
}

#[tokio::test(start_paused = true)]
async fn close_keeps_the_tick_that_was_used() {
    let (store, clock) = (MemoryStore::new(), TokioClock::new());
    let config = config(&clock).layout(with_worker_bits(0));
    let first = open(&store, config.clone()).await;
    let used = next_time(&first).await;
    first.close().await.unwrap();
    assert!(next_time(&open(&store, config).await).await > used);
}

#[tokio::test(start_paused = true)]
async fn close_during_an_outage_still_stops_waiting_callers() {
    let (store, clock) = (faulty_store(), TokioClock::new());
    let handle = open(&store, config(&clock)).await;
    store.set_faults(outage());
    sleep(secs(2)).await;
    let (drawn, closed) = tokio::join!(handle.next_id(), handle.close());
    assert_fails(drawn, ErrorKind::Closed, &[]);
    assert_fails(closed, ErrorKind::Unavailable, &["injected fault"]);
}

#[tokio::test(start_paused = true)]
async fn the_task_ends_with_the_last_clone() {
    let handle = open(&MemoryStore::new(), config(&TokioClock::new())).await;
    for (clone, tasks) in [(handle.clone(), 1), (handle, 0)] {
        drop(clone);
        sleep(ms(1)).await;
        assert_eq!(live_tasks(), tasks);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_counter_stops_its_generator_and_stays_absent() {
    let store = MemoryStore::new();
    let handle = open(&store, config(&TokioClock::new())).await;
    admin::drop(store.clone(), "ids").await.unwrap();
    sleep(secs(2)).await;
    assert_fails(handle.next_id().await, ErrorKind::NotFound, &["\"ids\""]);
    assert_eq!(admin::list(store, "").await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_spans_ticks_and_leases() {
    let layout = "timestamp:41,sequence:2,worker:3,epoch_ms:0"
        .parse()
        .unwrap();
    let config = config(&TokioClock::new()).layout(layout).worker(5);
    let handle = open(&MemoryStore::new(), config).await;
    assert_eq!(handle.next_ids(0).await.unwrap(), [0; 0]);
    let mut ids = handle.next_ids(30_001).await.unwrap();
    assert_eq!(ids.len(), 30_001);
    ids.push(handle.next_id().await.unwrap());
    assert_increasing(&ids);
    assert!(ids.iter().all(|&id| layout.decode(id).unwrap().worker == 5));
    let result = handle.next_ids(usize::MAX).await;
    assert_fails(result, ErrorKind::InvalidInput, &["at most 16777216"]);
}

/// Applies each swap and then fails it, as PostgreSQL does when its wait for a standby is cancelled.
struct NeverDurable(MemoryStore, Arc<AtomicBool>);

#[async_trait]
impl HiSource for NeverDurable {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let reply = self.0.swap(request).await;
        if self.1.load(Relaxed) {
            return Err(Error::new(ErrorKind::Unavailable, "the standby lacks it"));
        }
        reply
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }
}

#[tokio::test(start_paused = true)]
async fn a_renewal_that_the_store_failed_is_not_used_just_because_it_can_be_read() {
    let failing = Arc::new(AtomicBool::new(false));
    let store = Arc::new(NeverDurable(MemoryStore::new(), Arc::clone(&failing)));
    let handle = open(&store, config(&TokioClock::new())).await;
    let lease = handle.lease();
    failing.store(true, Relaxed);
    sleep(ms(900)).await;
    assert_eq!(handle.lease(), lease);
    failing.store(false, Relaxed);
    sleep(secs(1)).await;
    assert_eq!(
        handle.lease().map(|it| it.worker),
        lease.map(|it| it.worker)
    );
}
