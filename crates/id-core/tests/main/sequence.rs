//! Properties of sequences, over seeded definitions.

use id_core::admin::{self, Settings};
use id_core::testing::Faults;
use id_core::{Alteration, ErrorKind, MemoryStore, Result, Sequence, SequenceConfig};
use tokio::time::timeout;

use crate::support::{Seed, assert_fails, draw, faulty_store, ms, record, seeds};

/// A sequence by the textbook rule, one value at a time.
#[derive(Clone, Copy, Debug)]
struct Model {
    increment: i64,
    min: i64,
    max: i64,
    cycle: bool,
    start: i64,
    last: Option<i64>,
}

/// Mostly near zero or an end of `i64`.
fn number() -> i64 {
    match fastrand::u8(..6) {
        0 => i64::MIN + fastrand::i64(0..20),
        1 => i64::MAX - fastrand::i64(0..20),
        2 => fastrand::i64(..),
        _ => fastrand::i64(-20..20),
    }
}

impl Model {
    fn random() -> Self {
        loop {
            let mut points = [number(), number(), number()];
            points.sort_unstable();
            let ([min, start, max], increment) = (points, number());
            if min < max && increment != 0 {
                return Self {
                    increment,
                    min,
                    max,
                    cycle: fastrand::bool(),
                    start,
                    last: None,
                };
            }
        }
    }

    async fn create(&self, cache: u64) -> Sequence {
        let config = SequenceConfig::new("ids").start(self.start).cache(cache);
        let config = config.increment(self.increment).cycle(self.cycle);
        let created = Sequence::create(MemoryStore::new(), config.min(self.min).max(self.max));
        created.await.unwrap()
    }

    /// The next value, and whether the sequence wrapped to reach it.
    fn step(&mut self) -> Option<(i64, bool)> {
        let next = match self.last {
            None => Some(self.start),
            Some(last) => last.checked_add(self.increment),
        };
        let within = next.filter(|next| (self.min..=self.max).contains(next));
        let lap_start = if self.increment > 0 {
            self.min
        } else {
            self.max
        };
        let value = within.or(self.cycle.then_some(lap_start))?;
        self.last = Some(value);
        Some((value, within.is_none()))
    }

    fn next(&mut self) -> Option<i64> {
        self.step().map(|(value, _)| value)
    }
}

fn unless_exhausted<T>(result: Result<T>) -> Option<T> {
    let exhausted = |error: id_core::Error| assert_eq!(error.kind(), ErrorKind::Exhausted);
    result.map_err(exhausted).ok()
}

#[tokio::test(start_paused = true)]
async fn one_client_sees_the_same_values_at_every_cache_size() {
    for seed in seeds() {
        let (_seed, fresh) = (Seed::plant(seed), Model::random());
        for cache in [1, fastrand::u64(2..30), u64::MAX] {
            let (handle, mut model) = (fresh.create(cache).await, fresh);
            for _ in 0..20 {
                let value = unless_exhausted(handle.next_value().await);
                assert_eq!(value, model.next(), "{fresh:?}, cache {cache}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_range_equals_as_many_single_draws() {
    for seed in seeds() {
        let (_seed, mut model) = (Seed::plant(seed), Model::random());
        let handle = model.create(fastrand::u64(1..20)).await;
        for _ in 0..6 {
            let (count, mut after) = (fastrand::usize(1..15), model);
            let steps: Option<Vec<_>> = (0..count).map(|_| after.step()).collect();
            let refills = handle.stats().refills;
            let range = unless_exhausted(handle.next_range(count).await);
            assert!(handle.stats().refills <= refills + 1);
            assert_eq!(range.is_some(), steps.is_some(), "{model:?}, {count}");
            if let Some((range, steps)) = range.zip(steps) {
                let (values, wraps): (Vec<i64>, Vec<bool>) = steps.into_iter().unzip();
                assert_eq!(Vec::from_iter(range), values, "{model:?}");
                assert_eq!((range.first(), range.last()), (Some(values[0]), after.last));
                let cycles = wraps[1..].iter().filter(|&&wrapped| wrapped).count();
                assert_eq!(range.cycle_count(), cycles as u64, "{model:?}");
                model = after;
            }
            assert_eq!(unless_exhausted(handle.next_value().await), model.next());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_alterations_and_restarts_follow_the_rule() {
    for seed in seeds() {
        let (_seed, mut model) = (Seed::plant(seed), Model::random());
        let handle = model.create(1).await;
        assert_eq!(handle.next_value().await.ok(), model.next());
        for _ in 0..6 {
            let other = Model::random();
            let fits = |it: &Model, value| (it.min..=it.max).contains(&value);
            if fastrand::bool() {
                let change = Alteration::new().min(other.min).max(other.max);
                let change = change.increment(other.increment).cycle(other.cycle);
                let valid = fits(&other, model.start) && fits(&other, model.last.unwrap());
                assert_eq!(handle.alter(change).await.is_ok(), valid, "{model:?}");
                if valid {
                    let Model { start, last, .. } = std::mem::replace(&mut model, other);
                    (model.start, model.last) = (start, last);
                }
            } else if fits(&model, other.start) {
                handle.restart_with(other.start).await.unwrap();
                model.last = Some(other.start);
                assert_eq!(handle.next_value().await.ok(), model.last);
            }
            let value = unless_exhausted(handle.next_value().await);
            assert_eq!(value, model.next(), "{model:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn extreme_ranges_and_advances_stay_within_bounds() {
    for seed in seeds() {
        let (_seed, model) = (Seed::plant(seed), Model::random());
        let handle = model.create(fastrand::u64(1..20)).await;
        for _ in 0..4 {
            let past = number();
            let advanced = handle.advance_past(past).await;
            let count = number().unsigned_abs().max(1) as usize;
            let Some(range) = unless_exhausted(handle.next_range(count).await) else {
                continue;
            };
            let (first, last) = (range.first().unwrap(), range.last().unwrap());
            let bounds = model.min..=model.max;
            assert!(
                bounds.contains(&first) && bounds.contains(&last),
                "{range:?}"
            );
            assert!(range.cycle_count() < count as u64, "{range:?}");
            if advanced.is_ok() && !model.cycle {
                assert_eq!(first.cmp(&past), model.increment.cmp(&0), "{model:?}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_alter_left_half_done_is_finished_by_the_next_client() {
    let mut half_done = 0;
    for cut_after_ms in (5..60).step_by(10) {
        let store = faulty_store();
        let config = SequenceConfig::new("ids").increment(10);
        let dying = Sequence::create(store.clone(), config).await.unwrap();
        let running = Sequence::open(store.clone(), "ids").await.unwrap();
        assert_eq!(draw(2, || running.next_value()).await, [1, 11]);

        store.set_faults(Faults::none().delay(ms(10)));
        let alter = dying.alter(Alteration::new().increment(1));
        let _ = timeout(ms(cut_after_ms), alter).await;
        store.set_faults(Faults::none());
        let is_pending = async || {
            let stored = record(&store, "ids").await.unwrap();
            stored.definition.contains("new_increment")
        };
        half_done += u32::from(is_pending().await);

        let described = admin::describe(store.clone(), "ids").await.unwrap();
        let Settings::Sequence { increment, .. } = described.settings else {
            panic!("{described:?}");
        };
        assert_eq!(increment, if cut_after_ms < 20 { 10 } else { 1 });
        let next = Sequence::open(store.clone(), "ids").await.unwrap();
        assert_eq!(next.next_value().await.unwrap(), 11 + increment);
        assert_eq!(running.next_value().await.unwrap(), 11 + 2 * increment);
        assert!(!is_pending().await);
    }
    assert!(half_done > 0, "no cut fell in the middle of the alter");
}

#[tokio::test(start_paused = true)]
async fn a_range_can_join_the_cache_to_the_last_values() {
    let config = SequenceConfig::new("ids").max(8).cache(5);
    let handle = Sequence::create(MemoryStore::new(), config).await.unwrap();
    handle.next_value().await.unwrap();
    let result = handle.next_range(8).await;
    assert_fails(result, ErrorKind::Exhausted, &["3 values left to reserve"]);
    assert!(handle.next_range(7).await.unwrap().into_iter().eq(2..=8));
    let result = handle.next_value().await;
    assert_fails(result, ErrorKind::Exhausted, &["no values left"]);
}

#[tokio::test(start_paused = true)]
async fn a_range_that_does_not_fit_takes_nothing_from_other_handles() {
    let (store, config) = (MemoryStore::new(), SequenceConfig::new("ids").max(18));
    let cached = Sequence::create(store.clone(), config.cache(5))
        .await
        .unwrap();
    let other = Sequence::open(store, "ids").await.unwrap();
    assert_eq!(cached.next_value().await.unwrap(), 1);
    assert_eq!(other.next_range(5).await.unwrap().last(), Some(10));
    assert_fails(cached.next_range(10).await, ErrorKind::Exhausted, &[]);
    assert_eq!(other.next_value().await.unwrap(), 11);
    assert_eq!(cached.next_value().await.unwrap(), 2);
}

#[tokio::test]
async fn use_is_measured_from_the_start() {
    let store = MemoryStore::new();
    let config = SequenceConfig::new("s").start(10_000).min(i64::MIN);
    let sequence = Sequence::create(store.clone(), config.max(9_999_999_999))
        .await
        .unwrap();
    sequence.next_ids(100).await.unwrap();
    assert_eq!(sequence.stats().span, 9_999_990_000);
    let description = admin::describe(store, "s").await.unwrap();
    assert_eq!(description.state, admin::State::Ready);
}
