//! A counter for each key.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use id_core::ErrorKind::{AlreadyExists, InvalidInput, NotFound, Unavailable};
use id_core::testing::Faults;
use id_core::{HiLoConfig, Keyed, MemoryStore, Refill, Sequence, SequenceConfig, admin};
use metrics::{
    Counter, CounterFn, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use tokio::time::{Instant, timeout};

use crate::support::{ForgetfulStore, assert_fails, faulty_store, ms, outage, secs};

fn numbers() -> SequenceConfig {
    SequenceConfig::new("no").create_if_missing(true)
}

async fn next(keyed: &Keyed<Sequence>, key: impl ToString) -> i64 {
    keyed
        .get(&key.to_string())
        .await
        .unwrap()
        .next_value()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_key_names_the_counter_that_its_text_does() {
    async fn name(key: impl id_core::CounterKey + Send + 'static) -> String {
        let keyed = Keyed::new(MemoryStore::new(), numbers());
        let opened = tokio::spawn(async move { keyed.get(key).await });
        opened.await.unwrap().unwrap().name().into()
    }
    assert_eq!(name(-7).await, "no/-7");
    assert_eq!(name(u64::MAX).await, "no/18446744073709551615");
    assert_eq!(name("2026/acme").await, "no/2026/acme");
    assert_eq!(name((2026_u16, "acme")).await, "no/2026/acme");
    assert_eq!(name((1, 23, 4, 5)).await, "no/1/23/4/5");

    let keyed = Keyed::new(MemoryStore::new(), numbers());
    keyed.create(&Arc::<str>::from("acme")).await.unwrap();
    assert!(keyed.try_get(&String::from("acme")).is_some());
}

#[tokio::test(start_paused = true)]
async fn many_callers_share_one_opening_and_its_error_is_not_kept() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers());
    store.set_faults(outage());
    let began = Instant::now();
    for opened in join_all((0..50).map(|_| keyed.get("a"))).await {
        assert_fails(opened, Unavailable, &["\"no/a\"", "injected"]);
    }
    assert_eq!(began.elapsed(), secs(5));

    store.set_faults(Faults::none().delay(ms(10)));
    assert!(timeout(ms(1), keyed.get("a")).await.is_err());
    let before = store.calls().total;
    let handles = join_all((0..50).map(|_| keyed.get("a"))).await;
    assert_eq!(
        store.calls().total - before,
        3,
        "one read, one creation and one more read"
    );
    assert!(
        handles
            .iter()
            .all(|handle| handle.as_ref().unwrap().name() == "no/a")
    );
}

#[tokio::test(start_paused = true)]
async fn only_handles_that_nobody_holds_are_evicted_and_only_beyond_the_capacity() {
    for capacity in [1, 100] {
        let keyed = Keyed::new(faulty_store(), numbers().cache(10)).capacity(capacity);
        for expected in 1..=2 {
            for key in 0..capacity {
                assert_eq!(next(&keyed, key).await, expected);
            }
        }
        let held = keyed.get("0").await.unwrap();
        for key in capacity..1000 {
            next(&keyed, key).await;
        }
        assert_eq!(
            (next(&keyed, 0).await, held.next_value().await.unwrap()),
            (3, 4)
        );
        let open = (0..1000).filter(|key| keyed.try_get(&key.to_string()).is_some());
        assert!(open.count() <= capacity + 1);
        assert_eq!(next(&keyed, 500).await, 11, "what it had cached is a gap");
    }
}

#[tokio::test(start_paused = true)]
async fn a_guarded_sequence_needs_create_and_a_paced_hilo_does_not() {
    let store = ForgetfulStore::new();
    let keyed = Keyed::new(store.clone(), numbers());
    assert_fails(keyed.get("a").await, NotFound, &["create"]);
    keyed.create("a").await.unwrap();
    assert_eq!(next(&keyed, "a").await, 1);
    assert_fails(keyed.create("a").await, AlreadyExists, &[]);

    let config = HiLoConfig::new("ids")
        .create_if_missing(true)
        .clock(store.clock.clone());
    let ids = Keyed::new(store, config);
    assert!(ids.get("a").await.unwrap().next_id().await.unwrap() > 1);
}

#[tokio::test]
async fn a_bad_key_is_refused() {
    let keyed = Keyed::new(faulty_store(), numbers());
    assert_fails(keyed.get("").await, InvalidInput, &["empty"]);
    assert_fails(keyed.get("a\u{1f}0").await, InvalidInput, &["control"]);
    assert_fails(keyed.get(&"a".repeat(253)).await, InvalidInput, &["255"]);
}

#[tokio::test]
async fn any_capacity_works() {
    for capacity in [0, usize::MAX] {
        let keyed = Keyed::new(faulty_store(), numbers()).capacity(capacity);
        assert_eq!([next(&keyed, "a").await, next(&keyed, "a").await], [1, 2]);
    }
}

#[tokio::test]
async fn setting_the_capacity_keeps_one_handle_for_each_counter() {
    let before = Keyed::new(faulty_store(), numbers().cache(10));
    let held = before.get("a").await.unwrap();
    assert_eq!(next(&before, "a").await, 1);
    next(&before, "b").await;

    let after = before.clone().capacity(1);
    assert_eq!(next(&after, "a").await, 2);
    assert_eq!(held.next_value().await.unwrap(), 3);
    assert!(before.try_get("b").is_none(), "it holds for every clone");
    assert_eq!(after.stats().issued, 4);
}

#[tokio::test(start_paused = true)]
async fn ready_fails_as_a_new_key_would_and_creates_nothing() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers());
    keyed.ready().await.unwrap();
    let ids = HiLoConfig::new("ids").create_if_missing(true);
    let paced = Keyed::new(ForgetfulStore::new(), ids.clone());
    paced.ready().await.unwrap();
    assert_eq!(admin::list(store.clone(), "").await.unwrap(), [""; 0]);

    let too_long = SequenceConfig::new("n".repeat(254));
    for config in [numbers().min(5).max(1), numbers().cache(0), too_long] {
        let keyed = Keyed::new(store.clone(), config);
        assert_fails(keyed.ready().await, InvalidInput, &[]);
    }
    let too_few = ids.increment_size(50).refill(Refill::adaptive().at_most(9));
    let too_few = Keyed::new(store.clone(), too_few);
    assert_fails(too_few.ready().await, InvalidInput, &["at_most"]);

    // On a guarded store `get` cannot create a Sequence, and `create` can.
    let by_get = Keyed::new(ForgetfulStore::new(), numbers());
    assert_fails(by_get.ready().await, NotFound, &["\"no\"", "guarded"]);
    let by_create = Keyed::new(ForgetfulStore::new(), SequenceConfig::new("no"));
    by_create.create("?").await.unwrap();
    by_create.ready().await.unwrap();

    next(&keyed, "a").await;
    store.set_faults(outage());
    assert_fails(keyed.ready().await, Unavailable, &["injected"]);
}

#[tokio::test(start_paused = true)]
async fn stats_keep_what_evicted_removed_and_replaced_handles_did() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers().cache(10)).capacity(3);
    for key in 1..=20 {
        next(&keyed, key).await;
        let stats = keyed.stats();
        assert_eq!((stats.issued, stats.refills, stats.waits), (key, key, key));
        assert_eq!(stats.held, 9 * key.min(3));
    }

    let held = keyed.get("held").await.unwrap();
    assert_eq!(held.next_value().await.unwrap(), 1);
    assert!(keyed.remove("held"));
    assert!(!keyed.remove("held"));
    assert_eq!(held.next_value().await.unwrap(), 2);
    assert_eq!(keyed.stats().issued, 22);
    drop(held);
    assert_eq!(next(&keyed, "held").await, 11, "the counter has stayed");
    assert_eq!(keyed.stats().issued, 23);

    let replaced = keyed.get("held").await.unwrap();
    admin::drop(store, "no/held").await.unwrap();
    keyed.create("held").await.unwrap();
    assert_eq!(replaced.next_value().await.unwrap(), 12);
    assert_eq!(keyed.stats().issued, 24);
}

#[tokio::test(start_paused = true)]
async fn stats_count_failed_opens_and_show_the_key_nearest_its_end() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers().max(100));
    for (key, count) in [("a", 10), ("b", 95), ("c", 20)] {
        let counter = keyed.get(key).await.unwrap();
        counter.next_range(count).await.unwrap();
    }
    assert_eq!((keyed.stats().headroom, keyed.stats().span), (5, 100));

    assert_fails(keyed.create("a").await, AlreadyExists, &[]);
    store.set_faults(outage());
    join_all((0..5).map(|_| keyed.get("new"))).await;
    assert_eq!((keyed.stats().failures, keyed.stats().errors), (1, 5));
    assert_fails(keyed.create("new").await, Unavailable, &[]);
    assert_eq!((keyed.stats().failures, keyed.stats().errors), (2, 6));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn stats_never_go_down_while_handles_come_and_go() {
    let keyed = Keyed::new(MemoryStore::new(), numbers().cache(4)).capacity(8);
    let drawers = [1, 2, 3].map(|step| {
        let keyed = keyed.clone();
        tokio::spawn(async move {
            for round in 0..2000 {
                next(&keyed, round * step % 31).await;
                keyed.remove(&(round % 37).to_string());
            }
        })
    });
    let mut refills = 0;
    while !drawers.iter().all(|drawer| drawer.is_finished()) {
        let earlier = std::mem::replace(&mut refills, keyed.stats().refills);
        assert!(refills >= earlier, "{refills} after {earlier}");
        std::thread::yield_now();
    }
    assert_eq!(keyed.stats().issued, 6000);
}

#[tokio::test(start_paused = true)]
async fn a_handle_whose_counter_was_dropped_is_forgotten() {
    let store = faulty_store();
    let keyed = Keyed::new(store.clone(), numbers());
    let stale = keyed.get("a").await.unwrap();
    stale.next_range(5).await.unwrap();
    admin::drop(store, "no/a").await.unwrap();
    assert_fails(stale.next_value().await, NotFound, &[]);

    assert!(keyed.try_get("a").is_none());
    assert_eq!(next(&keyed, "a").await, 1);
    assert_eq!((keyed.stats().issued, keyed.stats().errors), (6, 1));
}

/// Keeps each series under the name that Prometheus would show.
#[derive(Default)]
struct Series(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Series {
    fn register(&self, key: &Key) -> Arc<AtomicU64> {
        let labels = key.labels();
        let labels = labels.map(|label| format!("{}={}", label.key(), label.value()));
        let name = format!("{}{{{}}}", key.name(), Vec::from_iter(labels).join(","));
        Arc::clone(self.0.lock().unwrap().entry(name).or_default())
    }
}

/// Ignores an absolute value, as the StatsD exporter does.
struct OnlyIncrements(Arc<AtomicU64>);

impl CounterFn for OnlyIncrements {
    fn increment(&self, value: u64) {
        self.0.fetch_add(value, SeqCst);
    }

    fn absolute(&self, _: u64) {}
}

impl Recorder for Series {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Arc::new(OnlyIncrements(self.register(key))))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.register(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn each_figure_is_one_series_however_often_it_is_recorded() {
    let mut stats = id_core::Stats::default();
    [stats.issued, stats.refills, stats.waits] = [1, 2, 3];
    [stats.failures, stats.errors, stats.recoveries] = [4, 5, 6];
    [stats.held, stats.headroom, stats.span] = [7, 8, 9];
    stats.waited = ms(250);
    let series = Series::default();
    for stats in [
        id_core::Stats::default(),
        stats,
        id_core::Stats::default(),
        stats,
    ] {
        metrics::with_local_recorder(&series, || stats.record_metrics("no"));
    }
    let series = series.0.into_inner().unwrap();
    let lines = series.iter().map(|(name, value)| {
        let bits = value.load(SeqCst);
        if name.contains("_total") {
            format!("{name} {bits}")
        } else {
            format!("{name} {}", f64::from_bits(bits))
        }
    });
    assert_eq!(
        Vec::from_iter(lines),
        [
            "ids_errors_total{counter=no} 5",
            "ids_failures_total{counter=no} 4",
            "ids_headroom{counter=no} 8",
            "ids_held{counter=no} 7",
            "ids_issued_total{counter=no} 1",
            "ids_recoveries_total{counter=no} 6",
            "ids_refills_total{counter=no} 2",
            "ids_span{counter=no} 9",
            "ids_waited_seconds{counter=no} 0.25",
            "ids_waits_total{counter=no} 3",
        ]
    );
}
