//! Numbers in another application's columns, on either kind of server. Pure.
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc
)]

use std::fmt;

use id_core::external::{CounterState, Take, Taken};
use id_core::store::ServerRun;
use id_core::{Error, ErrorKind, Result};

use super::errors::missing;
use crate::lines::{line_of, lines_of};

#[derive(Clone)]
pub struct Column {
    pub table: String,
    pub name: String,
}

impl Column {
    pub fn new(table: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            table: table.into(),
            name: name.into(),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the column {:?} of {:?}", self.name, self.table)
    }
}

/// A counter that is a number in a table.
#[derive(Clone)]
pub(crate) struct TableCounter {
    pub column: Column,
    /// All of these pick the row. There are none if the table has only one.
    pub row: Vec<RowValue>,
}

/// A column, and the value that it has in the counter's row.
#[derive(Clone)]
pub(crate) struct RowValue {
    pub column: String,
    pub value: String,
}

/// What to add to a table's counter, whose row was read.
pub(crate) struct Addition {
    pub old_value: i64,
    before: CounterState,
    count: u64,
}

impl TableCounter {
    /// SQL that is true of the counter's row. `has_value` gives the SQL for one of its columns.
    pub fn row_condition(&self, has_value: impl Fn(&RowValue) -> String) -> String {
        if self.row.is_empty() {
            return "TRUE".into();
        }
        Vec::from_iter(self.row.iter().map(has_value)).join(" AND ")
    }

    /// `lines` has a `value` for each row that was found, of which there must be one.
    pub fn addition(
        &self,
        lines: &[String],
        max: i64,
        request: Take,
        run: Option<ServerRun>,
    ) -> Result<Addition> {
        let table = &self.column.table;
        let conditions = (self.row.iter())
            .map(|RowValue { column, value }| format!(" with {column:?} = {value:?}"));
        let row = Vec::from_iter(conditions).join(" and");
        let old_value = match Vec::from_iter(lines_of(lines, "value"))[..] {
            [mut value] => whole_number(value.word()).ok_or_else(|| {
                let problem = format!("{} holds no whole number of 64 bits", self.column);
                Error::new(ErrorKind::Mismatch, problem).with_remedy("check the column and the row")
            })?,
            [] => {
                let problem = format!("the table {table:?} has no row{row}");
                return Err(Error::new(ErrorKind::NotFound, problem).with_remedy(
                    "check the row's name, or let the other application insert once, which creates it",
                ));
            }
            _ => {
                let problem = format!("the table {table:?} has several rows{row}");
                return Err(Error::new(ErrorKind::Refused, problem).with_remedy(
                    "if it has a row for each entity, pick one with `row`. If they are copies, \
                     delete all but the highest",
                ));
            }
        };
        let before = CounterState::table(old_value, max).with_run(run);
        Ok(Addition {
            old_value,
            before,
            count: request.allowed(&before),
        })
    }
}

impl Addition {
    /// `None` if nothing is to be written.
    pub fn new_value(&self) -> Option<i64> {
        (self.count > 0).then(|| self.old_value.saturating_add_unsigned(self.count))
    }

    /// `lines` has the `value` that the table holds afterwards, which a trigger or a policy may have
    /// changed. Unless the row `was_locked`, others may have added to it since.
    pub fn confirm(self, lines: &[String], was_locked: bool) -> Result<Taken> {
        let Some(new_value) = self.new_value() else {
            return Ok(Taken::new(self.before, Vec::new()));
        };
        let stored = line_of(lines, "value")
            .ok()
            .and_then(|mut fields| whole_number(fields.word()));
        if stored < Some(new_value) || (was_locked && stored != Some(new_value)) {
            let problem = format!("the table did not store the new value {new_value}");
            return Err(Error::new(ErrorKind::Refused, problem)
                .with_remedy("check its triggers and policies"));
        }
        Ok(Taken::new(
            self.before,
            vec![self.old_value + 1..=new_value],
        ))
    }
}

/// Reads `5` or `5.00`.
fn whole_number(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole
        .parse()
        .ok()
        .filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

/// Reads the line `key`, which is empty if there is no key.
pub(crate) fn largest_key(lines: &[String]) -> Result<Option<i64>> {
    let text = line_of(lines, "key")?.rest();
    if text.is_empty() {
        return Ok(None);
    }
    whole_number(text).map(Some).ok_or_else(|| {
        let problem = format!("the largest key, {text}, is no whole number of 64 bits");
        Error::new(ErrorKind::Mismatch, problem).with_remedy("check the key column")
    })
}

/// The highest whole number of 64 bits that fits a type, such as `integer`, `int(10) unsigned` or
/// `numeric(19,2)`. An empty type stands for a column that does not exist.
pub fn max_of_type(column: &Column, sql_type: &str) -> Result<i64> {
    let mut words = sql_type.split(['(', ',', ')', ' ']);
    let sign_bits = if sql_type.contains("unsigned") { 0 } else { 1 };
    let of_bits = |bits: u32| 2_i128.pow(bits - sign_bits) - 1;
    let max = match words.next().unwrap_or_default() {
        "" => return Err(missing(format!("{column} does not exist"))),
        "tinyint" => of_bits(8),
        "smallint" => of_bits(16),
        "mediumint" => of_bits(24),
        "int" | "integer" => of_bits(32),
        "bigint" => of_bits(64),
        "numeric" | "decimal" => {
            let mut numbers = words.map_while(|word| word.parse::<u32>().ok());
            let precision = numbers.next().unwrap_or(19);
            let scale = numbers.next().unwrap_or(0);
            10_i128.pow(precision.saturating_sub(scale).min(19)) - 1
        }
        _ => {
            let problem = format!("{column} has the type {}", sql_type.escape_debug());
            return Err(Error::new(ErrorKind::Mismatch, problem)
                .with_remedy("name a column of an integer or decimal type"));
        }
    };
    Ok(i64::try_from(max).unwrap_or(i64::MAX))
}
