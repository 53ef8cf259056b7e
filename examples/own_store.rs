//! A store of one's own: one JSON file in a folder, for Unix.
//!
//! `cargo test --example own_store` runs the conformance suite on it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use id_core::store::{Get, List, Page, Record, Reply, Revision, Swap, Witness};
use id_core::{Durability, Error, ErrorKind, Result};
use id_sync::{BlockingHiSource, HiLo, HiLoConfig, Store};

struct JsonStore<Folder>(Folder);

/// The mark, definition and revision under each name.
type Records = BTreeMap<String, (i64, String, i64)>;

impl<Folder: AsRef<Path>> JsonStore<Folder> {
    /// Runs `job` while other threads and processes are locked out.
    fn locked<T>(&self, job: impl FnOnce(Records) -> io::Result<T>) -> Result<T> {
        let folder = self.0.as_ref();
        let attempt = || {
            let lock = File::create(folder.join("ids.lock"))?;
            lock.lock()?;
            job(match fs::read(folder.join("ids.json")) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Records::new(),
                json => serde_json::from_slice(&json?)?,
            })
        };
        attempt().map_err(|error| {
            let message = format!("the JSON store in {folder:?}: {error}");
            Error::with_source(ErrorKind::Unavailable, message, error)
        })
    }

    /// Whole or not at all, and on the disk before it returns.
    fn save(&self, records: &Records) -> io::Result<()> {
        let folder = self.0.as_ref();
        let draft = folder.join("ids.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(records)?)?;
        file.sync_all()?;
        fs::rename(draft, folder.join("ids.json"))?;
        File::open(folder)?.sync_all()
    }
}

fn take(records: &mut Records, name: &str) -> Option<Record> {
    let (mark, definition, revision) = records.remove(name)?;
    Some(Record::new(mark, definition, Revision::new(revision)))
}

/// This store never loses a write, so its incarnation is a constant.
fn reply<T>(value: T, witness: bool) -> io::Result<Reply<T>> {
    Ok(Reply::new(
        value,
        witness.then(|| Witness::new("json", SystemTime::now())),
    ))
}

impl<Folder: AsRef<Path> + Send + Sync> BlockingHiSource for JsonStore<Folder> {
    fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.locked(|mut records| reply(take(&mut records, &request.name), request.witness))
    }

    fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.locked(|mut records| {
            let current = take(&mut records, &request.name);
            let matches = request.matches(current.as_ref());
            if matches {
                if let Some(new) = request.result(current.as_ref()) {
                    records.insert(request.name, (new.mark, new.definition, new.revision.get()));
                }
                self.save(&records)?;
            }
            reply(matches, request.witness)
        })
    }

    fn list(&self, request: List) -> Result<Page> {
        self.locked(|records| {
            let names = records
                .into_keys()
                .filter(|name| name.starts_with(&request.prefix));
            Ok(Page::new(names.collect(), None))
        })
    }

    fn durability(&self) -> Durability {
        Durability::Trusted
    }
}

fn main() -> Result<()> {
    let store = Store::from_blocking(JsonStore("."))?;
    let orders = HiLo::open(store, HiLoConfig::new("orders").create_if_missing(true))?;
    println!("{}", orders.next_id()?);
    Ok(())
}

id_core::conformance_tests!(Store::from_blocking(JsonStore(tempfile::tempdir().unwrap())).unwrap());
