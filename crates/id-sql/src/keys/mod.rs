//! The database's own counters, for `idctl keys`. This is no stable API.
//!
//! It uses a bare connection and not the store, which wants a primary and privileges on its table.
#![doc(hidden)]

mod key;
mod mysql;
mod postgres;
mod raising;
mod reading;
mod request;
mod server;

use std::collections::HashSet;
use std::fmt;

use id_core::Result;

pub use self::key::State;
use self::key::{Key, Reading};
use self::reading::{Entry, read_all};
pub use self::request::{Raise, Request};
use self::server::{Link, Server};
use crate::driver::{Dialect, Driver};
use crate::fault::ErrorCodes;
use crate::settings::Settings;

/// A database whose counters are to be checked.
pub struct Database {
    server: Box<dyn Server>,
    link: Link,
}

/// One key column, or one sequence that is no column's default.
#[derive(Clone, Debug)]
pub struct Row {
    pub schema: String,
    /// The table, or the sequence if there is no column.
    pub table: String,
    pub column: Option<String>,
    /// The last value that the counter has given or skipped.
    pub position: Option<i128>,
    /// The furthest key that the counter could give itself.
    pub largest: Option<i128>,
    pub limit: i128,
    pub percent_used: Option<f64>,
    pub state: State,
    pub notes: Vec<String>,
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
                    "UNLOCK TABLES",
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
        let keys = server
            .list(&mut self.link, request.schema.as_deref())
            .await?;
        let mut entries = needed(keys, request);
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
        request
            .schema
            .as_ref()
            .is_none_or(|schema| *schema == key.schema)
            && request
                .table
                .as_ref()
                .is_none_or(|table| *table == key.table)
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

fn place(key: &Key) -> (&str, &str, Option<&str>) {
    (&key.schema, &key.table, key.column.as_deref())
}

fn row(entry: Entry, warn_at: f64) -> Row {
    let Entry {
        key,
        reading,
        raise_note,
        ..
    } = entry;
    let state = key.state(reading, warn_at);
    let percent_used = match state {
        State::Exhausted => Some(100.0),
        _ => reading.next.map(|next| key.percent_used(next)),
    };
    let used_next = reading.next.filter(|&next| next != key.counter.start);
    let of_counter = if reading.next.is_none() && key.hindrance.is_none() {
        Some("the role needs SELECT or USAGE on the sequence, and USAGE on its schema")
    } else if reading.is_next_assumed && state == State::Behind {
        Some("it is unused, and without SELECT on it the role must take it to be at its start")
    } else {
        None
    };
    let notes = [
        key.hindrance,
        of_counter.map(String::from),
        key.note,
        raise_note,
    ];
    Row {
        schema: key.schema,
        table: key.table,
        column: key.column,
        position: used_next.map(|next| next - key.counter.step),
        largest: reading.largest,
        limit: key.limit,
        percent_used,
        state,
        notes: notes.into_iter().flatten().collect(),
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({})", self.link.driver)
    }
}
