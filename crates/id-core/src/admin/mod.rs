//! What an operator's tool needs: describe, list, recover and drop, for every kind of counter.
//!
//! None of these needs an open handle. Each waits up to 5 s for each answer of the store.
//!
//! ```
//! use id_core::{HiLo, HiLoConfig, MemoryStore, admin};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> id_core::Result<()> {
//! let store = MemoryStore::new();
//! HiLo::create(store.clone(), HiLoConfig::new("orders").max(1000)).await?;
//! assert_eq!(admin::list(store.clone(), "").await?, ["orders"]);
//! assert_eq!(admin::describe(store.clone(), "orders").await?.headroom, 1000);
//! admin::drop(store, "orders").await
//! # }
//! ```

mod description;

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

pub use self::description::{Description, Settings, State};
use crate::config::BaseConfig;
use crate::counter::{Counter, not_found, recovery};
pub use crate::model::Lease;
use crate::model::{Definition, Kind};
use crate::retry::{DEFAULT_TIMEOUT, ROUNDS, contended, once, retry};
use crate::store::{GROUP_SEPARATOR, Get, List, Swap};
use crate::{ErrorKind, HiSource, Layout, Result};

/// How many of a Snowflake's slots are read at once.
const AT_ONCE: usize = 64;

/// Reads a counter's settings, state, position and headroom. It changes nothing.
///
/// # Errors
/// `NotFound`, `Corrupt`, `NewerFormat`, or the store's error.
pub async fn describe(store: impl HiSource + 'static, name: &str) -> Result<Description> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let describe = async {
        let snapshot = retry(DEFAULT_TIMEOUT, || counter.read())
            .await?
            .ok_or_else(not_found)?;
        let now_us = match snapshot.definition.needs_witness() {
            true => snapshot.seen.time_us,
            false => counter.time().wall_us(),
        };
        let leases = match snapshot.definition.kind {
            Kind::Snowflake(layout) => leases(&counter, &layout, now_us).await?,
            _ => Vec::new(),
        };
        Description::new(name, &snapshot, leases, now_us)
    };
    describe.await.map_err(|error| error.about(name))
}

/// The names of the counters that start with `prefix`, sorted.
///
/// # Errors
/// The store's error.
pub async fn list(store: impl HiSource + 'static, prefix: &str) -> Result<Vec<String>> {
    if prefix.contains(char::is_control) {
        return Ok(Vec::new());
    }
    let names = names(&store, prefix).await?.into_iter();
    Ok(names
        .filter(|name| !name.contains(GROUP_SEPARATOR))
        .collect())
}

/// Ends the doubt of a manual HiLo or a Sequence, so that it goes on after `past`.
///
/// `past` must be beyond every value that was handed out **or is still held** by a running process.
/// The largest key in a table is enough only once those processes have stopped. The counter never
/// goes back, and the call applies only to the doubt that it read.
///
/// # Errors
/// `InvalidInput` if the counter is not in doubt or recovers by itself, or if `past` is out of
/// bounds or below an ID that is on record as granted. `InDoubt` if the store lost data again
/// meanwhile. `NotFound`, or the store's error.
///
/// # Cancel safety
/// If it is dropped or fails with `Unavailable`, it may have taken effect. [`describe`] tells.
pub async fn recover(store: impl HiSource + 'static, name: &str, past: i64) -> Result<()> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let recover = async {
        let snapshot = retry(DEFAULT_TIMEOUT, || counter.read())
            .await?
            .ok_or_else(not_found)?;
        once(DEFAULT_TIMEOUT, recovery::recover(&counter, snapshot, past)).await
    };
    recover.await.map_err(|error| error.about(name))
}

/// Deletes a counter, also one whose definition is damaged.
///
/// The store forgets what it gave out, so **a new counter of the same name can repeat its IDs**.
/// Running handles use up what they hold.
///
/// # Errors
/// `NotFound`, `NewerFormat`, or the store's error.
///
/// # Cancel safety
/// If it is dropped or fails, a Snowflake's worker slots may be left. Call it again.
pub async fn drop(store: impl HiSource + 'static, name: &str) -> Result<()> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let store = counter.store();
    let drop = async {
        // The name first: without it, running generators create no more slots.
        let existed = delete(store, name).await?;
        for slot in names(store, counter.member("").name()).await? {
            delete(store, &slot).await?;
        }
        existed.then_some(()).ok_or_else(not_found)
    };
    drop.await.map_err(|error| error.about(name))
}

/// Says whether the record existed.
async fn delete(store: &dyn HiSource, name: &str) -> Result<bool> {
    for _ in 0..ROUNDS {
        let Some(record) = retry(DEFAULT_TIMEOUT, || store.get(Get::new(name)))
            .await?
            .value
        else {
            return Ok(false);
        };
        match Definition::decode(&record.definition) {
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
            _ => {}
        }
        let swap = store.swap(Swap::delete(name, record.revision));
        if once(DEFAULT_TIMEOUT, swap).await?.value {
            return Ok(true);
        }
    }
    Err(contended())
}

async fn names(store: &dyn HiSource, prefix: &str) -> Result<BTreeSet<String>> {
    let (mut names, mut cursor) = (BTreeSet::new(), None);
    loop {
        let page = retry(DEFAULT_TIMEOUT, || {
            store.list(List::new(prefix, cursor.clone()))
        })
        .await?;
        names.extend(page.names);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(names);
        }
    }
}

async fn leases(counter: &Counter, layout: &Layout, now_us: i64) -> Result<Vec<Lease>> {
    let group = counter.member("");
    let names = names(counter.store(), group.name()).await?;
    let number = |name: &String| name.strip_prefix(group.name())?.parse().ok();
    let mut slots: Vec<u64> = names.iter().filter_map(number).collect();
    slots.sort_unstable();
    let lease = async |slot: u64| {
        let record = counter.member(slot);
        let found = retry(DEFAULT_TIMEOUT, || record.read()).await?;
        let live = found.filter(|it| it.mark > layout.tick_at(now_us));
        Ok::<_, crate::Error>(live.map(|it| Lease::new(layout, slot, it.mark)))
    };
    let mut leases = Vec::new();
    for batch in slots.chunks(AT_ONCE) {
        let reads: Vec<_> = batch.iter().map(|&slot| lease(slot)).collect();
        leases.extend(try_join_all(reads).await?.into_iter().flatten());
    }
    Ok(leases)
}
