//! `keys`: the database's own sequences and `AUTO_INCREMENT` columns.

mod command;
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

use id_core::Result;
use id_sql::Dialect;
use id_sql::internal::Link;

pub use self::command::run;
use self::key::Key;
use self::reading::read_all;
use self::server::Server;
use self::state::{Entry, Reading};
use crate::args::KeysArgs;

/// The keys, sorted by name, as they stand after any raise. `on_progress` gets how much is done, and
/// how much there is.
async fn check(
    mut link: Link,
    request: &KeysArgs,
    on_progress: impl Fn(usize, usize),
) -> Result<Vec<Entry>> {
    let timeout = link.timeout;
    let server: &dyn Server = if link.driver.dialect() == Dialect::Postgres {
        &postgres::Postgres { timeout }
    } else {
        &mysql::MySql { timeout }
    };
    let entries = read_and_raise(server, &mut link, request, &on_progress).await;
    let mut entries = entries.map_err(|error| error.with_context(&link.driver))?;
    entries.retain(|entry| entry.is_selected);
    entries.sort_unstable_by(|left, right| place(&left.key).cmp(&place(&right.key)));
    Ok(entries)
}

async fn read_and_raise(
    server: &dyn Server,
    link: &mut Link,
    request: &KeysArgs,
    on_progress: &dyn Fn(usize, usize),
) -> Result<Vec<Entry>> {
    let catalog = server.read_catalog(link, request).await?;
    let mut entries = needed(pairing::pair(catalog, request)?, request);
    read_all(server, link, &mut entries, on_progress).await?;
    if !request.raise {
        return Ok(entries);
    }
    entries.sort_by(|left, right| left.key.counter.name.cmp(&right.key.counter.name));
    let total = entries.len();
    let mut done = 0;
    for served in
        entries.chunk_by_mut(|left, right| left.key.counter.name == right.key.counter.name)
    {
        raising::raise(server, link, request, served).await?;
        done += served.len();
        on_progress(done, total);
    }
    Ok(entries)
}

/// The keys that the request selects. A raise also needs the others that share their counters.
fn needed(keys: Vec<Key>, request: &KeysArgs) -> Vec<Entry> {
    let is_selected = |key: &Key| {
        request.selects(&key.schema, &key.table, key.column.as_deref())
            && (request.sequence.is_none() || request.sequence == key.sequence)
    };
    let to_raise = keys.iter().filter(|key| request.raise && is_selected(key));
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
