//! A model of every Hibernate that can be shared, drawing in turn with our clients.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::store::async_trait;
use id_core::{ExternalConfig, ExternalIds, ExternalSource, Refill, Result, Scheme};

use crate::support::{paused_runtime, seeds};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Storage {
    Sequence,
    /// `hibernate_sequence`, and `hibernate_sequences` before Hibernate 5.3.
    TableOfNextValue,
    /// `hibernate_sequences` from Hibernate 5.3.
    TableOfLastValue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Optimizer {
    None,
    /// To Hibernate 4.3.10, and NHibernate.
    PooledBelow,
    /// From Hibernate 4.3.11 to 5.6.7.
    PooledUpTo,
    /// From Hibernate 5.6.8.
    PooledToday,
    /// Also EF Core.
    PooledLo,
    /// From Hibernate 5.2.10.
    HiLo,
    LegacyHiLo,
}

impl Optimizer {
    /// The scheme, and how far the peer moves the counter.
    fn scheme(self, size: i64) -> (Scheme, i64) {
        match self {
            Self::None => (Scheme::Plain, 1),
            Self::HiLo => (Scheme::HibernateHiLo(size as u64), 1),
            Self::LegacyHiLo => (Scheme::LegacyHiLo(size as u64), 1),
            _ => (Scheme::Pooled(size as u64), size),
        }
    }

    /// The IDs of a peer's next block.
    fn block(self, size: i64, fetch: impl Fn() -> i64) -> std::ops::RangeInclusive<i64> {
        let value = fetch();
        match (self, value == 1) {
            (Self::None, _) | (Self::PooledToday, true) => value..=value,
            (Self::PooledBelow, true) => value..=fetch() - 1,
            (Self::PooledBelow, false) => value - size..=value - 1,
            (Self::PooledUpTo, true) => value..=fetch(),
            (Self::PooledUpTo | Self::PooledToday, false) => value - size + 1..=value,
            (Self::PooledLo, _) => value..=value + size - 1,
            (Self::HiLo, _) => (value - 1) * size + 1..=value * size,
            (Self::LegacyHiLo, _) => value * (size + 1)..=value * (size + 1) + size,
        }
    }
}

struct World {
    storage: Storage,
    optimizer: Optimizer,
    size: i64,
    stored: Mutex<Option<i64>>,
    rng: Mutex<fastrand::Rng>,
    /// Every ID that a peer was given.
    peers_ids: Mutex<VecDeque<i64>>,
}

impl World {
    fn increment(&self) -> i64 {
        self.optimizer.scheme(self.size).1
    }

    fn chance(&self, one_in: u32) -> bool {
        self.rng.lock().unwrap().u32(..one_in) == 0
    }

    /// What a peer gets from the counter.
    fn fetch(&self) -> i64 {
        let mut stored = self.stored.lock().unwrap();
        let (before, after) = (*stored, stored.map_or(1, |it| it + self.increment()));
        *stored = Some(after);
        match self.storage {
            Storage::Sequence => after,
            Storage::TableOfNextValue => before.unwrap(),
            Storage::TableOfLastValue => before.unwrap() + 1,
        }
    }

    fn peer_draws(&self) {
        let block = self.optimizer.block(self.size, || self.fetch());
        self.peers_ids.lock().unwrap().extend(block);
    }

    fn state(&self) -> CounterState {
        let stored = *self.stored.lock().unwrap();
        match self.storage {
            Storage::Sequence => CounterState::sequence(stored, i64::MAX, self.increment(), 1),
            _ => CounterState::table(stored.unwrap(), i64::MAX),
        }
    }
}

#[async_trait]
impl ExternalSource for World {
    fn name(&self) -> &str {
        "model"
    }

    async fn inspect(&self) -> Result<Inspection> {
        let largest = self.peers_ids.lock().unwrap().iter().copied().max();
        Ok(Inspection::new(self.state()).keys(largest, i64::MAX))
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        let before = self.state();
        let (count, mut runs) = (request.allowed(&before) as i64, Vec::new());
        if self.storage != Storage::Sequence {
            let stored = before.last.unwrap();
            *self.stored.lock().unwrap() = Some(stored + count);
            return Ok(Taken::new(
                before,
                Vec::from_iter((count > 0).then(|| stored + 1..=stored + count)),
            ));
        }
        for _ in 0..count {
            // A sequence lets others in between the values of one statement.
            if self.chance(5) {
                self.peer_draws();
            }
            let value = self.fetch();
            let continued = runs.pop_if(|run: &mut std::ops::RangeInclusive<i64>| {
                run.end() + self.increment() == value
            });
            runs.push(continued.map_or(value, |run| *run.start())..=value);
        }
        Ok(Taken::new(before, runs))
    }
}

/// How many IDs were given out twice. `scheme` is what our clients are told, if not the right one.
async fn collisions(
    seed: u64,
    storage: Storage,
    optimizer: Optimizer,
    scheme: Option<Scheme>,
) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed);
    let world = Arc::new(World {
        storage,
        optimizer,
        size: rng.i64(2..12),
        stored: Mutex::new(match storage {
            Storage::Sequence => None,
            Storage::TableOfNextValue => Some(1),
            Storage::TableOfLastValue => Some(0),
        }),
        rng: Mutex::new(rng.fork()),
        peers_ids: Mutex::default(),
    });
    let config = ExternalConfig::new(scheme.unwrap_or(optimizer.scheme(world.size).0));
    let (mut clients, mut ids) = (Vec::new(), Vec::new());
    for _ in 0..25 {
        if rng.bool() {
            world.peer_draws();
        } else if clients.is_empty() || (scheme.is_none() && rng.u8(..4) == 0) {
            let refill = if rng.bool() {
                Refill::adaptive()
            } else {
                Refill::fixed(rng.u64(1..4))
            };
            match ExternalIds::open(Arc::clone(&world), config.clone().refill(refill)).await {
                Ok(client) => clients.push(client),
                Err(error) => assert!(scheme.is_some(), "SIM_SEED={seed}: {error}"),
            }
        } else {
            let (client, count) = (&clients[rng.usize(..clients.len())], rng.usize(..30));
            let drawn = client.next_ids(count).await.unwrap();
            assert_eq!(drawn.len(), count, "SIM_SEED={seed}");
            ids.extend(drawn);
            ids.push(client.next_id().await.unwrap());
        }
    }
    assert!(ids.iter().all(|&id| id >= 1), "SIM_SEED={seed}");
    ids.extend(world.peers_ids.lock().unwrap().iter());
    ids.sort_unstable();
    ids.windows(2).filter(|pair| pair[0] == pair[1]).count()
}

#[test]
fn no_version_collides_with_our_clients() {
    use Optimizer::*;
    let runtime = paused_runtime();
    for seed in seeds().take(200) {
        for storage in [
            Storage::Sequence,
            Storage::TableOfNextValue,
            Storage::TableOfLastValue,
        ] {
            for optimizer in [
                None,
                PooledBelow,
                PooledUpTo,
                PooledToday,
                PooledLo,
                HiLo,
                LegacyHiLo,
            ] {
                let found = runtime.block_on(collisions(seed, storage, optimizer, Option::None));
                assert_eq!(
                    found, 0,
                    "duplicate at SIM_SEED={seed}: {optimizer:?} on {storage:?}"
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_scheme_collides() {
    let mut found = 0;
    for seed in 0..20 {
        found += collisions(
            seed,
            Storage::Sequence,
            Optimizer::PooledBelow,
            Some(Scheme::Plain),
        )
        .await;
    }
    assert!(found > 0);
}
