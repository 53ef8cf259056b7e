//! The calls to the store that the operator's commands are made of.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use super::description::Description;
use crate::counter::{Counter, Snapshot, not_found};
use crate::model::{Definition, Kind, Lease};
use crate::retry::{DEFAULT_TIMEOUT, ROUNDS, contended, once, retry};
use crate::store::{Get, List, Swap};
use crate::{ErrorKind, HiSource, Layout, Result};

/// How many of a Snowflake's slots are read at once.
const AT_ONCE: usize = 64;

pub(super) async fn read(counter: &Counter) -> Result<Snapshot> {
    let found = retry(DEFAULT_TIMEOUT, || counter.read()).await?;
    found.ok_or_else(not_found)
}

/// Says whether the record existed.
pub(super) async fn delete(store: &dyn HiSource, name: &str) -> Result<bool> {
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

pub(super) async fn names(store: &dyn HiSource, prefix: &str) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    let mut cursor = None;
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

/// `slot_names` are those of a Snowflake's worker slots, if they have been listed already.
pub(super) async fn describe_with_slots(
    counter: &Counter,
    slot_names: Option<Vec<String>>,
) -> Result<Description> {
    let snapshot = read(counter).await?;
    let now_us = if snapshot.definition.needs_witness() {
        snapshot.seen.time_us
    } else {
        counter.time().wall_us()
    };
    let mut running = Vec::new();
    if let Kind::Snowflake(layout) = snapshot.definition.kind {
        let slot_names = match slot_names {
            Some(listed) => listed,
            None => Vec::from_iter(names(counter.store(), counter.member("").name()).await?),
        };
        running = leases(counter, &layout, &slot_names, now_us).await?;
    }
    Description::new(counter.name(), &snapshot, running, now_us)
}

/// The leases that are running, among these slots.
async fn leases(
    counter: &Counter,
    layout: &Layout,
    slot_names: &[String],
    now_us: i64,
) -> Result<Vec<Lease>> {
    let group = counter.member("");
    let number = |name: &String| name.strip_prefix(group.name())?.parse().ok();
    let mut slots: Vec<u64> = slot_names.iter().filter_map(number).collect();
    slots.sort_unstable();
    let lease = async |slot: u64| {
        let record = counter.member(slot);
        let found = retry(DEFAULT_TIMEOUT, || record.read()).await?;
        let live = found.filter(|snapshot| snapshot.mark > layout.tick_at(now_us));
        Ok::<_, crate::Error>(live.map(|snapshot| Lease::new(layout, slot, snapshot.mark)))
    };
    let mut leases = Vec::new();
    for batch in slots.chunks(AT_ONCE) {
        let reads: Vec<_> = batch.iter().map(|&slot| lease(slot)).collect();
        leases.extend(try_join_all(reads).await?.into_iter().flatten());
    }
    Ok(leases)
}
