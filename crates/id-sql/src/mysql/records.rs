//! The statements on the store's own table, and the writes that follow from its rows. Pure.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{List, Record, Reserved, Witness};
use id_core::{Error, ErrorKind, Result};

use super::{bytes, from_hex, line};
use crate::batch::{Batch, Committed, Effect};
use crate::dialect::PAGE;
use crate::lines::{FORMAT, line_of, lines_of, unexpected_reply};

/// A CASE is searched from its start for each row, so a long one takes quadratic time.
const MARKS_PER_UPDATE: usize = 64;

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

fn is_one_of<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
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

/// Locks and reads the rows that the batch may change.
pub(super) fn locks(table: &str, batch: &Batch<'_>) -> Vec<String> {
    let reserved = batch.reserves.iter().map(|it| it.1.name.as_str());
    let names = reserved.chain(batch.swaps.iter().map(|it| it.1.name.as_str()));
    let locking = if batch.waits_for_locks {
        "FOR UPDATE"
    } else {
        "FOR UPDATE SKIP LOCKED"
    };
    let lock_rows = select(table, "locked", names).map(|select| format!("{select} {locking}"));
    // Creators take turns, because inserts that meet on one name can deadlock. If the turn does not
    // come, they go on, and the primary key still decides.
    let take_turn =
        (!batch.creations.is_empty()).then(|| "DO GET_LOCK('id-sql creation', 1)".into());
    lock_rows.into_iter().chain(take_turn).collect()
}

pub(super) fn reads(table: &str, batch: &Batch<'_>) -> Vec<String> {
    let names = batch
        .reads
        .iter()
        .map(|it| it.1)
        .chain(batch.creations.iter().map(|it| it.1));
    let time = batch.wants_witness.then(select_time);
    select(table, "row", names)
        .into_iter()
        .chain(time)
        .collect()
}

fn rows(lines: &[String], word: &str) -> HashMap<String, Result<Record>> {
    let rows = lines_of(lines, word);
    rows.filter_map(|mut row| Some((from_hex(row.word())?, row.record(from_hex))))
        .collect()
}

/// What the reads found. No write is applied yet.
pub(super) fn read(batch: &Batch<'_>, lines: &[String]) -> Result<Committed> {
    let (mut effects, rows) = (batch.nothing_found(), rows(lines, "row"));
    for &(index, name) in &batch.reads {
        effects[index] = Effect::Read(rows.get(name).cloned().transpose());
    }
    let witness = batch.wants_witness.then(|| {
        let time = Duration::from_micros(line_of(lines, "time")?.required()?);
        // The store is trusted, so its incarnation never changes.
        Ok::<_, Error>(Witness::new(
            "mysql",
            UNIX_EPOCH.checked_add(time).ok_or_else(unexpected_reply)?,
        ))
    });
    let witness = witness.transpose()?;
    Ok(Committed { effects, witness })
}

/// What a batch writes, given the rows that it has locked.
#[derive(Default)]
pub(super) struct Writes<'a> {
    marks: Vec<(&'a str, i64)>,
    replacements: Vec<(&'a str, Record)>,
    deletions: Vec<&'a str>,
    creations: Vec<(&'a str, &'a Record)>,
}

impl<'a> Writes<'a> {
    /// Applies each request's rule, and sets the effect that it will have once committed.
    pub fn decide(batch: &Batch<'a>, lines: &[String], effects: &mut [Effect]) -> Self {
        let (mut writes, mut locked) = (Self::default(), rows(lines, "locked"));
        for &(index, request) in &batch.reserves {
            let Some(row) = locked.remove(&request.name) else {
                continue;
            };
            effects[index] = match request.decide(row.as_ref().ok()) {
                Reserved::Granted { found, to, .. } => {
                    writes.marks.push((&request.name, to));
                    Effect::Granted { found, to }
                }
                _ => Effect::Read(row.map(Some)),
            };
        }
        for &(index, swap) in &batch.swaps {
            let Some(row) = locked.remove(&swap.name) else {
                continue;
            };
            if !swap.matches(row.as_ref().ok()) {
                effects[index] = Effect::Read(row.map(Some));
                continue;
            }
            match swap.result(row.as_ref().ok()) {
                Some(record) => writes.replacements.push((&swap.name, record)),
                None => writes.deletions.push(&swap.name),
            }
            effects[index] = Effect::Swapped;
        }
        let existing = rows(lines, "row");
        for &(index, name, record) in &batch.creations {
            if !existing.contains_key(name) {
                writes.creations.push((name, record));
                effects[index] = Effect::Swapped;
            }
        }
        writes
    }

    pub fn statements(&self, table: &str) -> Vec<String> {
        let mut statements = Vec::new();
        for marks in self.marks.chunks(MARKS_PER_UPDATE) {
            let cases = marks
                .iter()
                .map(|(name, mark)| format!(" WHEN {} THEN {mark}", bytes(name)));
            statements.push(format!(
                "UPDATE {table} FORCE INDEX (PRIMARY) SET mark = CASE name{} END WHERE {}",
                String::from_iter(cases),
                is_one_of(marks.iter().map(|it| it.0)).unwrap_or_default()
            ));
        }
        for (name, record) in &self.replacements {
            statements.push(format!(
                "UPDATE {table} SET mark = {}, definition = {}, revision = {} WHERE name = {}",
                record.mark,
                bytes(&record.definition),
                record.revision.get(),
                bytes(name)
            ));
        }
        let delete = |name: &&str| format!("DELETE FROM {table} WHERE name = {}", bytes(name));
        statements.extend(self.deletions.iter().map(delete));
        if !self.creations.is_empty() {
            let rows = self.creations.iter().map(|(name, record)| {
                let (definition, revision) = (bytes(&record.definition), record.revision.get());
                format!(
                    "({}, {FORMAT}, {}, {definition}, {revision})",
                    bytes(name),
                    record.mark
                )
            });
            statements.push(format!(
                "INSERT INTO {table} (name, format, mark, definition, revision) VALUES {}",
                Vec::from_iter(rows).join(",")
            ));
        }
        statements.extend(is_one_of(self.marks.iter().map(|it| it.0)).map(|is_ours| {
            let sum = line("sum", &["SUM(mark)"]);
            format!("SELECT {sum} FROM {table} FORCE INDEX (PRIMARY) WHERE {is_ours}")
        }));
        statements
    }

    /// The server does not say what an UPDATE stored, and a trigger can change that.
    pub fn confirm(&self, lines: &[String]) -> Result<()> {
        let expected: i128 = self.marks.iter().map(|it| i128::from(it.1)).sum();
        if !self.marks.is_empty() && line_of(lines, "sum")?.optional() != Some(expected) {
            let error = Error::new(ErrorKind::Refused, "the table did not store the new marks");
            return Err(error.with_remedy("check its triggers"));
        }
        Ok(())
    }
}
