//! The statements on the store's own table that only read it, and how their rows are read. Pure.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{List, Record, ServerRun, Witness};
use id_core::{Error, Result};

use super::quoting::{bytes, from_hex, line};
use crate::batch::{Batch, Committed, Effect};
use crate::dialect::PAGE;
use crate::lines::{line_of, lines_of, unexpected_reply};

/// VARBINARY, because the default collations take `a`, `A`, `á` and `a ` for one name.
pub(super) fn create_table(table: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS {table} (
            name       VARBINARY(300) NOT NULL PRIMARY KEY,
            format     INT NOT NULL,
            mark       BIGINT NOT NULL,
            definition BLOB NOT NULL,
            revision   BIGINT NOT NULL
        ) ENGINE=InnoDB"
    )
}

/// Needs the privileges and the locks on the table that a creation and a reservation need.
pub(super) fn write_nothing(table: &str) -> Vec<String> {
    vec![
        format!("INSERT INTO {table} SELECT * FROM {table} WHERE FALSE"),
        format!("UPDATE {table} SET mark = mark WHERE FALSE"),
    ]
}

pub(super) fn list(table: &str, request: &List) -> String {
    format!(
        "SELECT {} FROM {table} WHERE name >= {} AND name > {} ORDER BY name LIMIT {PAGE}",
        line("name", &["HEX(name)"]),
        bytes(&request.prefix),
        bytes(request.cursor.as_deref().unwrap_or("")),
    )
}

pub(super) fn select_time() -> String {
    let microseconds = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
    format!("SELECT {}", line("time", &[microseconds]))
}

pub(super) fn is_one_of<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names = Vec::from_iter(names.map(bytes));
    (!names.is_empty()).then(|| format!("name IN ({})", names.join(",")))
}

/// The index is forced, because a scan of a small table would wait for rows that are not ours.
fn select<'a>(table: &str, word: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let row = line(
        word,
        &["HEX(name)", "format", "mark", "revision", "HEX(definition)"],
    );
    Some(format!(
        "SELECT {row} FROM {table} FORCE INDEX (PRIMARY) WHERE {}",
        is_one_of(names)?
    ))
}

/// Reads the rows that the batch may change, as the lines `target`. `locking` ends the statement.
pub(super) fn targets(table: &str, batch: &Batch<'_>, locking: &str) -> Option<String> {
    let reserved = batch
        .reserves
        .iter()
        .map(|(_, reserve)| reserve.name.as_str());
    let names = reserved.chain(batch.swaps.iter().map(|(_, swap)| swap.name.as_str()));
    select(table, "target", names).map(|select| format!("{select} {locking}"))
}

pub(super) fn reads(table: &str, batch: &Batch<'_>) -> Vec<String> {
    let names = batch
        .reads
        .iter()
        .map(|&(_, name)| name)
        .chain(batch.creations.iter().map(|&(_, name, _)| name));
    let time = batch.wants_witness.then(select_time);
    select(table, "row", names)
        .into_iter()
        .chain(time)
        .collect()
}

pub(super) fn rows(lines: &[String], word: &str) -> HashMap<String, Result<Record>> {
    let rows = lines_of(lines, word);
    rows.filter_map(|mut row| Some((from_hex(row.word())?, row.record(from_hex))))
        .collect()
}

/// What the reads found. No write is applied yet.
pub(super) fn read(
    batch: &Batch<'_>,
    lines: &[String],
    run: Option<ServerRun>,
) -> Result<Committed> {
    let mut effects = batch.nothing_found();
    let rows = rows(lines, "row");
    for &(index, name) in &batch.reads {
        effects[index] = Effect::Read(rows.get(name).cloned().transpose());
    }
    let witness = batch.wants_witness.then(|| {
        let time = Duration::from_micros(line_of(lines, "time")?.required()?);
        // MySQL cannot be guarded, so nothing compares its incarnation.
        Ok::<_, Error>(Witness::new(
            "mysql",
            UNIX_EPOCH.checked_add(time).ok_or_else(unexpected_reply)?,
        ))
    });
    let witness = witness.transpose()?;
    Ok(Committed {
        effects,
        witness,
        run,
    })
}
