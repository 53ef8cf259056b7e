//! Reading many tables' largest keys and counters in few round trips.

use std::time::Duration;

use id_core::Result;
use id_sql::internal::{Blame, Fault, Fields, Link, Ran, lines_of, unexpected_reply};

use super::server::Server;
use super::state::Entry;

/// How many keys share a round trip. Their transaction holds a few of the server's locks for each.
const BATCH: usize = 50;

/// A table that cannot be read gets its hindrance, and the rest go on.
pub(super) async fn read_all(
    server: &dyn Server,
    link: &mut Link,
    entries: &mut [Entry],
    on_progress: &dyn Fn(usize, usize),
) -> Result<()> {
    let total = entries.len();
    // A slow table soon fails its batch, which so holds no lock for long, and then gets its full time.
    let short_limit = (link.timeout / 20).max(Duration::from_millis(1));
    for (number, batch) in entries.chunks_mut(BATCH).enumerate() {
        on_progress(number * BATCH, total);
        if read(server, link, batch, short_limit).await?.is_ok() {
            continue;
        }
        for (index, entry) in batch.chunks_mut(1).enumerate() {
            on_progress(number * BATCH + index, total);
            if let Err(fault) = read(server, link, entry, link.timeout).await? {
                entry[0].key.hindrance = Some(cause(&fault));
                // The counter alone may still be readable.
                let _ = read(server, link, entry, short_limit).await?;
            }
        }
    }
    Ok(())
}

async fn read(
    server: &dyn Server,
    link: &mut Link,
    entries: &mut [Entry],
    limit: Duration,
) -> Result<Ran<()>> {
    let mut statements = Vec::new();
    for (index, Entry { key, .. }) in entries.iter().enumerate() {
        if let Some(column) = key.column.as_ref().filter(|_| key.hindrance.is_none()) {
            statements.extend(server.select_keys(index, key, column));
        }
        statements.extend(server.select_next(index, key));
    }
    let longest = limit * statements.len() as u32;
    let lines = match link.run(server.look(statements, limit), longest).await? {
        Ok(lines) => lines,
        Err(fault) => return Ok(Err(fault)),
    };
    for mut fields in lines_of(&lines, "keys") {
        let Entry { reading, .. } = entry_of(entries, &mut fields)?;
        reading.first = fields.optional();
        reading.largest = fields.optional();
        reading.nearest = fields.optional();
    }
    for mut fields in lines_of(&lines, "off-step") {
        let Entry { reading, .. } = entry_of(entries, &mut fields)?;
        reading.off_step = fields.optional();
    }
    for mut fields in lines_of(&lines, "next") {
        let Entry { key, reading, .. } = entry_of(entries, &mut fields)?;
        let next = fields.optional();
        reading.is_next_assumed = next.is_none();
        reading.next = next.or(Some(key.counter.start));
    }
    Ok(Ok(()))
}

fn entry_of<'a>(entries: &'a mut [Entry], fields: &mut Fields<'_>) -> Result<&'a mut Entry> {
    let entry = entries.get_mut(fields.required::<usize>()?);
    entry.ok_or_else(unexpected_reply)
}

pub(super) fn cause(fault: &Fault) -> String {
    let problem = fault.error.problem();
    match fault.blame {
        Blame::Lock => format!("another transaction has locked it ({problem})"),
        Blame::TooSlow => {
            format!("it is too slow ({problem}); index the column, or raise timeout_ms")
        }
        _ => problem.into(),
    }
}
