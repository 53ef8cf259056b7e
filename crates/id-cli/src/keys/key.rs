//! A column that the database numbers, and its counter. Pure.
//!
//! Numbers are `i128`, because MySQL's keys can be unsigned, and a counter can stand past its end.

use id_sql::internal::{Column, max_of_type};

/// A key column with its counter, or a sequence that belongs to no column.
pub(super) struct Key {
    pub schema: String,
    /// The table, or the sequence if there is no column.
    pub table: String,
    pub column: Option<String>,
    /// The counter's own name, unless it is an `AUTO_INCREMENT`.
    pub sequence: Option<String>,
    pub counter: Counter,
    /// The last value that both the counter and the column can take.
    pub end: i128,
    /// That, or less if a cast or a column that refers to the key is narrower.
    pub limit: i128,
    /// What is narrower.
    pub limited_by: Option<String>,
    pub is_unique: bool,
    /// Why the counter is taken for the column's, if the catalogs do not prove it.
    pub guess: Option<Guess>,
    /// Why the table's keys cannot be read.
    pub hindrance: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Guess {
    ByName,
    /// The column has a default that may call the sequence.
    ByDefault,
}

#[derive(Clone)]
pub(super) struct Counter {
    /// Quoted and with its schema: the sequence, or the table that has the `AUTO_INCREMENT`.
    pub name: String,
    pub kind: Kind,
    pub start: i128,
    pub step: i128,
    pub min: i128,
    pub max: i128,
    pub cycles: bool,
    pub may_select: bool,
    pub may_draw: bool,
    pub may_alter: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    PostgresSequence {
        /// Whether each connection takes several values at a time.
        is_cached: bool,
    },
    MariaDbSequence {
        /// How many of the values that it shows as used the server may still hold in its cache.
        cached: i128,
        /// How often it has cycled.
        round: u64,
    },
    AutoIncrement,
    /// MyISAM's and Aria's, for a later column of an index. It goes on from each group's largest key.
    AutoIncrementPerGroup,
}

impl Counter {
    /// Whether the counter gets to `value` later than to `other`.
    pub fn is_beyond(&self, value: i128, other: i128) -> bool {
        (value - other) * self.step.signum() > 0
    }

    /// The value that the counter gets to last.
    pub fn furthest(&self, values: impl IntoIterator<Item = i128>) -> Option<i128> {
        (values.into_iter()).max_by_key(|value| value * self.step.signum())
    }

    /// The aggregates for the first and the last key in its direction, and the operator for "beyond".
    pub fn order_in_sql(&self) -> (&'static str, &'static str, &'static str) {
        if self.step > 0 {
            ("min", "max", ">")
        } else {
            ("max", "min", "<")
        }
    }

    pub fn end(&self) -> i128 {
        if self.step > 0 { self.max } else { self.min }
    }

    /// The last value that the counter could give to a column of this type. `None` if that holds no
    /// whole numbers.
    pub fn end_of_type(&self, sql_type: &str) -> Option<i128> {
        let max = largest_of_type(sql_type)?;
        if self.step > 0 {
            Some(max.min(self.max))
        } else if sql_type.contains("unsigned") {
            Some(self.min.max(0))
        } else if sql_type.starts_with("numeric") || sql_type.starts_with("decimal") {
            Some(self.min.max(-max))
        } else {
            Some(self.min.max(-max - 1))
        }
    }
}

pub(super) fn largest_of_type(sql_type: &str) -> Option<i128> {
    if sql_type.starts_with("bigint") && sql_type.contains("unsigned") {
        return Some(u64::MAX.into());
    }
    max_of_type(&Column::new("", ""), sql_type)
        .ok()
        .map(i128::from)
}

impl Key {
    /// A counter that nothing narrows.
    pub fn new(schema: String, table: String, column: Option<String>, counter: Counter) -> Self {
        Self {
            schema,
            table,
            column,
            sequence: None,
            end: counter.end(),
            limit: counter.end(),
            limited_by: None,
            counter,
            is_unique: false,
            guess: None,
            hindrance: None,
        }
    }
}
