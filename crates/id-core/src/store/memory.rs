//! A store in this process's memory.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::external_source::ExternalSource;
use super::memory_source::MemorySource;
use super::{
    Durability, Get, HiSource, List, Page, Record, Reply, Reserve, Reserved, Swap, Witness,
    async_trait,
};
use crate::Result;
use crate::lock::lock;

const PAGE: usize = 256;

/// A store that lives as long as its clones do. For tests, and for IDs that die with the process.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Contents>);

#[derive(Debug, Default)]
struct Contents {
    records: Mutex<BTreeMap<String, Record>>,
    /// A sequence for each table and column that was asked for.
    columns: Mutex<BTreeMap<[String; 2], MemorySource>>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

fn reply<T>(value: T, witness: bool) -> Result<Reply<T>> {
    let witness = witness.then(|| Witness::new("memory", SystemTime::now()));
    Ok(Reply::new(value, witness))
}

#[async_trait]
impl HiSource for MemoryStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        reply(
            lock(&self.0.records).get(&request.name).cloned(),
            request.witness,
        )
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let mut records = lock(&self.0.records);
        let current = records.get(&request.name);
        let matches = request.matches(current);
        if matches {
            match request.result(current) {
                Some(record) => records.insert(request.name, record),
                None => records.remove(&request.name),
            };
        }
        reply(matches, request.witness)
    }

    async fn list(&self, request: List) -> Result<Page> {
        let start = match &request.cursor {
            Some(last) => Bound::Excluded(last),
            None => Bound::Included(&request.prefix),
        };
        let names = lock(&self.0.records)
            .range::<String, _>((start, Bound::Unbounded))
            .map(|(name, _)| name.clone())
            .take_while(|name| name.starts_with(&request.prefix))
            .take(PAGE)
            .collect();
        Ok(Page::ordered(names, PAGE))
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let mut records = lock(&self.0.records);
        let record = records.get_mut(&request.name);
        let outcome = request.decide(record.as_deref());
        if let (Reserved::Granted { to, .. }, Some(record)) = (outcome, record) {
            record.mark = to;
        }
        reply(outcome, request.witness)
    }

    fn column_source(&self, table: &str, column: &str) -> Result<Arc<dyn ExternalSource>> {
        let mut columns = lock(&self.0.columns);
        let sequence = columns.entry([table.into(), column.into()]);
        let new = || MemorySource::sequence(&format!("{table}.{column}"), 1);
        Ok(Arc::new(sequence.or_insert_with(new).clone()))
    }
}
