//! The database's own counters, for `idctl keys`. This is no stable API.
//!
//! It uses a bare connection and not the store, which wants a primary and privileges on its table.
#![doc(hidden)]

mod key;
mod mysql;
mod mysql_catalog;
mod pairing;
mod postgres;
mod postgres_catalog;
mod raising;
mod reading;
mod request;
mod row;
mod server;
mod state;

use std::collections::HashSet;
use std::fmt;

use id_core::Result;

use self::key::Key;
use self::reading::read_all;
pub use self::request::{Raise, Request};
pub use self::row::Row;
use self::row::row;
use self::server::{Link, Server};
pub use self::state::State;
use self::state::{Entry, Reading};
use crate::driver::{Dialect, Driver};
use crate::fault::ErrorCodes;
use crate::settings::Settings;

/// A database whose counters are to be checked.
pub struct Database {
    server: Box<dyn Server>,
    link: Link,
}

impl Database {
    /// Connects to nothing yet. Of the settings, it takes the timeout.
    ///
    /// # Errors
    /// `InvalidInput` for a timeout that is out of bounds.
    pub fn new(driver: impl Driver, settings: &Settings) -> Result<Self> {
        settings.check_timeout()?;
        let timeout = settings.options.timeout;
        let (server, error_codes, rollback): (Box<dyn Server>, ErrorCodes, _) =
            match driver.dialect() {
                Dialect::Postgres => (
                    Box::new(postgres::Postgres { timeout }),
                    crate::postgres::error_codes::meaning,
                    "ROLLBACK",
                ),
                Dialect::MySql => (
                    Box::new(mysql::MySql { timeout }),
                    crate::mysql::error_codes::meaning,
                    "ROLLBACK AND NO CHAIN NO RELEASE; UNLOCK TABLES",
                ),
            };
        let link = Link {
            driver: Box::new(driver),
            timeout,
            error_codes,
            rollback,
            session: None,
        };
        Ok(Self { server, link })
    }

    /// The rows, sorted by name, as they stand after any raise. `on_progress` gets how much is done,
    /// and how much there is.
    ///
    /// # Errors
    /// The server's, if it cannot be reached or its catalogs cannot be read.
    pub async fn check(
        mut self,
        request: &Request,
        on_progress: impl Fn(usize, usize),
    ) -> Result<Vec<Row>> {
        let entries = self.read_and_raise(request, &on_progress).await;
        let mut entries = entries.map_err(|error| error.with_context(&self.link.driver))?;
        entries.retain(|entry| entry.is_selected);
        entries.sort_unstable_by(|left, right| place(&left.key).cmp(&place(&right.key)));
        Ok(Vec::from_iter(
            entries.into_iter().map(|entry| row(entry, request.warn_at)),
        ))
    }

    async fn read_and_raise(
        &mut self,
        request: &Request,
        on_progress: &dyn Fn(usize, usize),
    ) -> Result<Vec<Entry>> {
        let server = &*self.server;
        let catalog = server.read_catalog(&mut self.link, request).await?;
        let mut entries = needed(pairing::pair(catalog, request)?, request);
        read_all(server, &mut self.link, &mut entries, on_progress).await?;
        if request.raise == Raise::No {
            return Ok(entries);
        }
        entries.sort_by(|left, right| left.key.counter.name.cmp(&right.key.counter.name));
        let total = entries.len();
        let mut done = 0;
        for served in
            entries.chunk_by_mut(|left, right| left.key.counter.name == right.key.counter.name)
        {
            raising::raise(server, &mut self.link, request, served).await?;
            done += served.len();
            on_progress(done, total);
        }
        Ok(entries)
    }
}

/// The keys that the request selects. A raise also needs the others that share their counters.
fn needed(keys: Vec<Key>, request: &Request) -> Vec<Entry> {
    let is_selected = |key: &Key| {
        request.selects(&key.schema, &key.table, key.column.as_deref())
            && (request.sequence.is_none() || request.sequence == key.sequence)
    };
    let to_raise = keys
        .iter()
        .filter(|key| request.raise != Raise::No && is_selected(key));
    let to_raise: HashSet<String> = to_raise.map(|key| key.counter.name.clone()).collect();
    let entry = |key: Key| Entry {
        is_selected: is_selected(&key),
        key,
        reading: Reading::default(),
        raise_note: None,
    };
    let is_needed = |entry: &Entry| entry.is_selected || to_raise.contains(&entry.key.counter.name);
    keys.into_iter().map(entry).filter(is_needed).collect()
}

fn place(key: &Key) -> (&str, &str, Option<&str>, &str) {
    let column = key.column.as_deref();
    (&key.schema, &key.table, column, &key.counter.name)
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({})", self.link.driver)
    }
}
