//! The open handles, and the figures of those that have gone. It does no I/O.

use std::hash::RandomState;
use std::sync::{Arc, Mutex};

use quick_cache::sync::Cache;
use quick_cache::{Lifecycle, OptionsBuilder, UnitWeighter};

use super::Keyable;
use crate::Stats;
use crate::lock::lock;

const DEFAULT_CAPACITY: usize = 10_000;

pub(super) struct HandleCache<G> {
    open: Cache<String, G, UnitWeighter, RandomState, Eviction>,
    /// Handles that were taken out while someone held them, and so may still draw.
    ///
    /// Whatever adds, removes or evicts a handle holds this lock, and so does `stats`. Otherwise a sum
    /// could miss a handle on its way out, or count it twice.
    removed: Mutex<Vec<G>>,
    /// The counts of the handles that are gone, and of the opens that failed.
    past: Arc<Mutex<Stats>>,
}

impl<G: Keyable> HandleCache<G> {
    pub fn new() -> Self {
        // One shard, because several would each evict before the whole is full.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(DEFAULT_CAPACITY)
            .weight_capacity(DEFAULT_CAPACITY as u64)
            .build()
            .expect("both capacities are given");
        let past = Arc::default();
        let eviction = Eviction {
            past: Arc::clone(&past),
        };
        // The keys come from users, so the hash must withstand chosen ones.
        let hasher = RandomState::new();
        Self {
            open: Cache::with_options(options, UnitWeighter, hasher, eviction),
            removed: Mutex::default(),
            past,
        }
    }

    pub fn set_capacity(&self, capacity: usize) {
        let _removed = lock(&self.removed);
        self.open.set_capacity(capacity as u64);
    }

    /// A handle whose counter has vanished is passed over, so that the key is opened again.
    #[inline]
    pub fn get(&self, key: &str) -> Option<G> {
        let handle = self.open.get(key)?;
        (!handle.has_lost_its_counter()).then_some(handle)
    }

    /// Takes the place of any handle for `key`.
    pub fn insert(&self, key: &str, handle: G) {
        let mut removed = lock(&self.removed);
        self.take_out(key, &mut removed);
        self.open.insert(key.into(), handle);
    }

    pub fn remove(&self, key: &str) -> bool {
        self.take_out(key, &mut lock(&self.removed))
    }

    pub fn count_failure(&self) {
        lock(&self.past).failures += 1;
    }

    pub fn count_error(&self) {
        lock(&self.past).errors += 1;
    }

    pub fn stats(&self) -> Stats {
        let mut removed = lock(&self.removed);
        self.close_unheld(&mut removed);
        let mut sum = *lock(&self.past);
        for handle in removed.iter() {
            add_counts(&mut sum, handle.stats());
        }
        for (_, handle) in self.open.iter() {
            let stats = handle.stats();
            add_counts(&mut sum, stats);
            if !handle.has_lost_its_counter() {
                add_levels(&mut sum, stats);
            }
        }
        sum
    }

    fn take_out(&self, key: &str, removed: &mut Vec<G>) -> bool {
        let Some((_, handle)) = self.open.remove(key) else {
            return false;
        };
        removed.push(handle);
        self.close_unheld(removed);
        true
    }

    fn close_unheld(&self, removed: &mut Vec<G>) {
        for handle in removed.extract_if(.., |handle| !handle.is_held_elsewhere()) {
            add_counts(&mut lock(&self.past), handle.stats());
        }
    }
}

/// Adds the figures that only rise.
fn add_counts(sum: &mut Stats, stats: Stats) {
    sum.issued = sum.issued.saturating_add(stats.issued);
    sum.refills += stats.refills;
    sum.waits += stats.waits;
    sum.waited += stats.waited;
    sum.failures += stats.failures;
    sum.errors += stats.errors;
    sum.recoveries += stats.recoveries;
}

/// Adds what is held, and keeps the smaller share of headroom. A sum would hide the one counter that
/// is about to end.
fn add_levels(sum: &mut Stats, stats: Stats) {
    sum.held = sum.held.saturating_add(stats.held);
    let share_left = |stats: &Stats| stats.headroom as f64 / stats.span as f64;
    if sum.span == 0 || share_left(&stats) < share_left(sum) {
        sum.headroom = stats.headroom;
        sum.span = stats.span;
    }
}

#[derive(Clone)]
struct Eviction {
    past: Arc<Mutex<Stats>>,
}

impl<G: Keyable> Lifecycle<String, G> for Eviction {
    type RequestState = ();

    /// A second handle on one counter would hand out values out of order with the first.
    fn is_pinned(&self, _: &String, handle: &G) -> bool {
        handle.is_held_elsewhere()
    }

    fn on_evict(&self, (): &mut (), _: String, evicted: G) {
        add_counts(&mut lock(&self.past), evicted.stats());
    }
}
