//! The blocking facade, wherever it may be called from.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use id_core::testing::{Faults, FaultyStore};
use id_sync::{
    Alteration, Clock, ErrorKind, HiLo, HiLoConfig, Layout, MemoryStore, Recovery, Sequence,
    Snowflake, Store, UncheckedSnowflake, admin,
};
use integration_tests::{Backend, BlockingMap, wait_until};
use tokio::runtime::Builder;

use crate::support::{duplicates, fails, orders};

/// Builds, uses across refills, and drops every kind of handle.
fn live_and_die(url: Option<&str>) {
    let store = match url {
        Some(url) => Store::connect(id_store_any::connect(url)),
        None => Store::from_blocking(BlockingMap::default()),
    };
    let store = store.unwrap();
    let hilo = HiLo::create(store.clone(), "hilo").unwrap();
    let mut local = hilo.local();
    // Far more waits and prefetches than the budget of a tokio task.
    let mut ids: Vec<i64> = (0..20_000).map(|_| hilo.next_id().unwrap()).collect();
    ids.extend((0..5000).map(|_| local.next_id().unwrap()));
    ids.extend(hilo.next_range(100).unwrap());
    assert_eq!(duplicates(&ids), 0);
    hilo.advance_past(1 << 40).unwrap();
    assert_eq!(hilo.next_id().unwrap(), (1 << 40) + 1);

    let sequence = Sequence::create(store.clone(), "sequence").unwrap();
    assert!((1..=200).all(|value| sequence.next_value().unwrap() == value));
    sequence.alter(Alteration::new().increment(5)).unwrap();
    sequence.restart_with(10).unwrap();
    sequence.advance_past(12).unwrap();
    assert_eq!(Vec::from_iter(sequence.next_range(2).unwrap()), [15, 20]);
    sequence.restart().unwrap();
    assert_eq!(sequence.next_value().unwrap(), 1);

    let snowflake = Snowflake::create(store.clone(), "snowflake").unwrap();
    assert!(snowflake.next_ids(10_000).unwrap()[9999] < snowflake.next_id().unwrap());
    snowflake.close().unwrap();
    let unchecked = UncheckedSnowflake::new(Layout::JS_SAFE, 0, 1).unwrap();
    assert!(unchecked.next_ids(1000).unwrap()[999] < unchecked.next_id().unwrap());

    assert_eq!(
        admin::describe(store.clone(), "sequence").unwrap().position,
        Some(1)
    );
    fails(
        admin::recover(store.clone(), "hilo", 1),
        ErrorKind::InvalidInput,
        &["not in doubt"],
    );
    for name in admin::list(store.clone(), "").unwrap() {
        admin::drop(store.clone(), &name).unwrap();
    }
}

/// Has `host` call `live_and_die` for each kind of store, and fails on a hang.
fn hosted(host: fn(Box<dyn FnOnce() + Send>)) {
    for backend in [
        Backend::Sqlite,
        Backend::Redis,
        Backend::Postgres,
        Backend::Blocking,
    ] {
        let (place, (done, finished)) = (backend.place(), mpsc::channel());
        thread::spawn(move || {
            host(Box::new(move || live_and_die(place.url())));
            done.send(()).unwrap();
        });
        finished.recv_timeout(Duration::from_secs(120)).unwrap();
    }
}

#[test]
fn on_a_plain_thread() {
    hosted(|work| work());
}

#[test]
fn in_spawn_blocking() {
    hosted(|work| {
        let runtime = Builder::new_current_thread().build().unwrap();
        runtime.block_on(runtime.spawn_blocking(work)).unwrap();
    });
}

#[test]
fn inside_a_current_thread_runtime() {
    hosted(|work| {
        Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(async { work() })
    });
}

#[test]
fn inside_a_task_of_a_multi_thread_runtime() {
    hosted(|work| {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .build()
            .unwrap();
        runtime.block_on(runtime.spawn(async { work() })).unwrap();
    });
}

#[test]
fn prefetch_goes_on_between_calls() {
    let slow = FaultyStore::new(MemoryStore::new(), 0);
    slow.set_faults(Faults::none().delay(Duration::from_millis(1)));
    let store = Store::new(slow).unwrap();
    // Many times, because the draws race with the end of the first refill's task.
    for round in 0..100 {
        let hilo = HiLo::create(store.clone(), round.to_string()).unwrap();
        assert!((1..=30).all(|id| hilo.next_id().unwrap() == id));
        wait_until("the next block is there", || hilo.stats().refills > 1);
        let waits = hilo.stats().waits;
        assert!((31..=40).all(|id| hilo.next_id().unwrap() == id));
        assert_eq!(hilo.stats().waits, waits);
    }
}

/// Runs `work` on the store's own thread, from the clock of a counter that it creates.
fn on_its_thread(store: Store, work: impl FnOnce() + Send + 'static) {
    #[derive(Debug)]
    struct Hook(Mutex<mpsc::Receiver<Box<dyn FnOnce() + Send>>>);
    impl Clock for Hook {
        fn wall(&self) -> SystemTime {
            SystemTime::now()
        }
        fn monotonic(&self) -> Duration {
            self.0.lock().unwrap().try_iter().for_each(|work| work());
            Duration::ZERO
        }
    }
    let (send, queue) = mpsc::channel();
    send.send(Box::new(work) as _).unwrap();
    let config = HiLoConfig::new("hook").recovery(Recovery::Clock);
    HiLo::create(store, config.clock(Hook(queue.into()))).unwrap();
}

#[test]
fn a_draw_from_memory_needs_no_other_thread() {
    let store = Store::new(MemoryStore::new()).unwrap();
    let hilo = HiLo::open(store.clone(), orders(1000)).unwrap();
    assert_eq!(hilo.next_id().unwrap(), 1);
    let (report, drawn) = mpsc::channel();
    let draw = move || {
        (
            hilo.next_id().unwrap(),
            hilo.next_range(998).unwrap().last(),
        )
    };
    on_its_thread(store, move || {
        report.send(thread::spawn(draw).join().unwrap()).unwrap()
    });
    assert_eq!(drawn.recv().unwrap(), (2, Some(1000)));
}

#[test]
fn a_call_from_its_own_thread_is_refused() {
    let (store, (report, result)) = (Store::new(MemoryStore::new()).unwrap(), mpsc::channel());
    on_its_thread(store.clone(), move || {
        report.send(admin::list(store, "")).unwrap()
    });
    fails(
        result.recv().unwrap(),
        ErrorKind::InvalidInput,
        &["own thread"],
    );
}

#[test]
fn a_silent_store_times_out() {
    let silent = FaultyStore::new(MemoryStore::new(), 0);
    let config = orders(1).timeout(Duration::from_millis(200));
    let hilo = HiLo::open(Store::new(silent.clone()).unwrap(), config).unwrap();
    silent.set_faults(Faults::none().hang(1.0));
    fails(hilo.next_id(), ErrorKind::Unavailable, &["200ms"]);
}
