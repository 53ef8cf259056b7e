//! The writes that follow from the rows that a batch has read. Pure.
//!
//! None is blind. Each names what it expects the row to hold, and its row count is read in the same
//! round trip, so a lock that does not hold costs an error and never a duplicate.

use id_core::store::{Record, Reserved, Swap};
use id_core::{Error, ErrorKind, Result};

use super::quoting::{bytes, line};
use super::records::{is_one_of, rows};
use crate::batch::{Batch, Effect};
use crate::lines::{FORMAT, lines_of};

/// A CASE is searched from its start for each row, so a long one takes quadratic time.
const MARKS_PER_UPDATE: usize = 64;

#[derive(Default)]
pub(super) struct Writes<'a> {
    raises: Vec<Raise<'a>>,
    swaps: Vec<&'a Swap>,
    creations: Vec<(&'a str, &'a Record)>,
    /// Whether a request was granted that leaves its row as it is. Drivers differ in whether they
    /// would count that row, so it is not written.
    has_idle_write: bool,
}

struct Raise<'a> {
    name: &'a str,
    revision: i64,
    from: i64,
    to: i64,
}

impl Raise<'_> {
    fn step(&self) -> i64 {
        self.to - self.from
    }
}

impl<'a> Writes<'a> {
    /// Applies each request's rule, and sets the effect that it will have once committed.
    pub fn decide(batch: &Batch<'a>, lines: &[String], effects: &mut [Effect]) -> Self {
        let mut writes = Self::default();
        let mut targets = rows(lines, "target");
        for &(index, request) in &batch.reserves {
            let Some(row) = targets.remove(&request.name) else {
                continue;
            };
            let Reserved::Granted { found, to, .. } = request.decide(row.as_ref().ok()) else {
                effects[index] = Effect::Read(row.map(Some));
                continue;
            };
            effects[index] = Effect::Granted { found, to };
            if found == to {
                writes.has_idle_write = true;
                continue;
            }
            writes.raises.push(Raise {
                name: &request.name,
                revision: request.revision.get(),
                from: found,
                to,
            });
        }
        for &(index, swap) in &batch.swaps {
            let Some(row) = targets.remove(&swap.name) else {
                continue;
            };
            let current = row.as_ref().ok();
            if !swap.matches(current) {
                effects[index] = Effect::Read(row.map(Some));
                continue;
            }
            effects[index] = Effect::Swapped;
            if swap.result(current).as_ref() == current {
                writes.has_idle_write = true;
            } else {
                writes.swaps.push(swap);
            }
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

    /// Each UPDATE and DELETE is followed by a line `changed`, for [`confirm`](Self::confirm).
    pub fn statements(&self, table: &str) -> Vec<String> {
        let mut statements = Vec::new();
        if self.has_idle_write {
            // So that a missing privilege shows, as it would for any other write.
            statements.push(format!("UPDATE {table} SET mark = mark WHERE FALSE"));
        }
        for raises in self.raises.chunks(MARKS_PER_UPDATE) {
            statements.extend(raise(table, raises));
        }
        for swap in &self.swaps {
            statements.push(replace_or_delete(table, swap));
            statements.push(format!("SELECT {}", line("changed", &["ROW_COUNT()"])));
        }
        if !self.creations.is_empty() {
            statements.push(insert(table, &self.creations));
        }
        statements
    }

    /// Returns whether every write found its row as it expected. Unless the rows `were_locked`,
    /// others may have raised them further since.
    pub fn confirm(&self, lines: &[String], were_locked: bool) -> Result<bool> {
        let mut changed = 0;
        let mut stored = None;
        for mut fields in lines_of(lines, "changed") {
            changed += fields.required::<usize>()?;
            if let Some(sum) = fields.optional::<i128>() {
                *stored.get_or_insert(0) += sum;
            }
        }
        if changed != self.raises.len() + self.swaps.len() {
            return Ok(false);
        }
        // The server does not say what an UPDATE stored, and a trigger can change that.
        let expected = self.raises.iter().map(|raise| i128::from(raise.to)).sum();
        if stored.is_some_and(|sum| sum < expected) {
            let error = Error::new(ErrorKind::Refused, "the table did not store the new marks");
            return Err(error.with_remedy("check its triggers"));
        }
        Ok(!were_locked || stored.unwrap_or(0) == expected)
    }
}

/// The UPDATE, and the line with its row count and the sum of the marks that it stored.
///
/// The server reads a list of texts much faster than a list of tuples, and most marks rise by the
/// same step, which then needs no CASE.
fn raise(table: &str, raises: &[Raise<'_>]) -> [String; 2] {
    let usual_step = raises[0].step();
    let unusual = raises.iter().filter(|raise| raise.step() != usual_step);
    let case = |raise: &Raise<'_>| format!("WHEN {} THEN {} ", bytes(raise.name), raise.step());
    let step = match String::from_iter(unusual.map(case)) {
        cases if cases.is_empty() => usual_step.to_string(),
        cases => format!("CASE name {cases}ELSE {usual_step} END"),
    };
    let as_read =
        |raise: &Raise<'_>| bytes(&format!("{} {} {}", raise.from, raise.revision, raise.name));
    let is_ours = is_one_of(raises.iter().map(|raise| raise.name)).unwrap_or_default();
    // Only a lone write can be outside a transaction, where a restart may have lowered its mark since.
    let is_not_replaced = match raises {
        [only] => format!(" AND revision = {}", only.revision),
        _ => String::new(),
    };
    [
        format!(
            "UPDATE {table} FORCE INDEX (PRIMARY) SET mark = mark + {step} \
             WHERE {is_ours} AND CONCAT(mark, ' ', revision, ' ', name) IN ({})",
            Vec::from_iter(raises.iter().map(as_read)).join(",")
        ),
        format!(
            "SELECT {} FROM {table} FORCE INDEX (PRIMARY) WHERE {is_ours}{is_not_replaced}",
            line("changed", &["ROW_COUNT()", "SUM(mark)"])
        ),
    ]
}

/// Its condition is the swap's own, so that one which accepts any mark does not starve beside draws.
fn replace_or_delete(table: &str, swap: &Swap) -> String {
    let mut condition = format!("name = {}", bytes(&swap.name));
    if let Some(revision) = swap.if_revision {
        condition += &format!(" AND revision = {}", revision.get());
    }
    if let Some(mark) = swap.if_mark {
        condition += &format!(" AND mark = {mark}");
    }
    let Some(record) = &swap.replacement else {
        return format!("DELETE FROM {table} WHERE {condition}");
    };
    let mark = if swap.keep_mark {
        "mark".into()
    } else {
        record.mark.to_string()
    };
    format!(
        "UPDATE {table} SET mark = {mark}, definition = {}, revision = {} WHERE {condition}",
        bytes(&record.definition),
        record.revision.get()
    )
}

fn insert(table: &str, creations: &[(&str, &Record)]) -> String {
    let rows = creations.iter().map(|(name, record)| {
        let definition = bytes(&record.definition);
        let revision = record.revision.get();
        format!(
            "({}, {FORMAT}, {}, {definition}, {revision})",
            bytes(name),
            record.mark
        )
    });
    format!(
        "INSERT INTO {table} (name, format, mark, definition, revision) VALUES {}",
        Vec::from_iter(rows).join(",")
    )
}
