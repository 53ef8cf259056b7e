//! A store that only blocks.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::SystemTime;

use id_core::store::{Get, List, Page, Record, Reply, Swap, Witness};
use id_core::{Durability, Result};
use id_sync::BlockingHiSource;

/// A [`BlockingHiSource`] with the default `reserve`. It panics if it is called on id-sync's
/// runtime, as drivers that have a runtime of their own do.
#[derive(Debug, Default)]
pub struct BlockingMap(Mutex<BTreeMap<String, Record>>);

impl BlockingMap {
    fn records(&self) -> MutexGuard<'_, BTreeMap<String, Record>> {
        block();
        self.0.lock().unwrap()
    }
}

impl Drop for BlockingMap {
    fn drop(&mut self) {
        block();
    }
}

fn block() {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(async {});
}

fn reply<T>(value: T, witness: bool) -> Result<Reply<T>> {
    Ok(Reply::new(
        value,
        witness.then(|| Witness::new("map", SystemTime::now())),
    ))
}

impl BlockingHiSource for BlockingMap {
    fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        reply(self.records().get(&request.name).cloned(), request.witness)
    }

    fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let mut records = self.records();
        let current = records.remove(&request.name);
        let swapped = request.matches(current.as_ref());
        let next = if swapped {
            request.result(current.as_ref())
        } else {
            current
        };
        records.extend(next.map(|record| (request.name, record)));
        reply(swapped, request.witness)
    }

    fn list(&self, request: List) -> Result<Page> {
        let records = self.records();
        let names = records
            .keys()
            .filter(|name| name.starts_with(&request.prefix));
        Ok(Page::new(names.cloned().collect(), None))
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }
}
