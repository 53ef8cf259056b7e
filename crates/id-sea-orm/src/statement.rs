//! Which rows share a statement, and that statement's SQL. Pure.

use sea_orm::sea_query::Expr;

use crate::arrays::{self, ArrayColumn};
use crate::dialect::{Dialect, Sql};
use crate::row::{Cell, Row};
use crate::table::Table;

/// Every server takes at least 32,766 values in a statement. But sqlx keeps each connection's last
/// hundred statements prepared, and that many of such a size would hold gigabytes.
const MOST_VALUES: usize = 4096;

/// Rows of one table that one statement writes.
pub(crate) struct Chunk<'a> {
    dialect: Dialect,
    pub table: &'a Table,
    pub rows: &'a [Row],
}

/// Splits the rows of one table. A chunk of several rows has at most `most_bytes`.
pub(crate) fn chunks<'a>(
    dialect: Dialect,
    table: &'a Table,
    mut rows: &'a [Row],
    most_bytes: usize,
) -> Vec<Chunk<'a>> {
    let chunk = |rows| Chunk {
        dialect,
        table,
        rows,
    };
    let columns = chunk(rows).columns();
    if as_arrays(dialect, &Vec::from_iter(rows), &columns).is_some() {
        return vec![chunk(rows)];
    }
    let most_rows = MOST_VALUES / columns.len().max(1);
    let mut chunks = Vec::new();
    while let [first, others @ ..] = rows {
        let agrees = |row: &Row, columns: &[usize]| {
            columns
                .iter()
                .all(|&column| first.sets(column) == row.sets(column))
        };
        let can_join = |row: &Row| match dialect {
            Dialect::Postgres => true,
            // Under NO_AUTO_VALUE_ON_ZERO, a key of DEFAULT is stored as 0.
            Dialect::MySql => agrees(row, &table.key),
            // It has no DEFAULT in a list of values, and writes a row of only defaults alone.
            Dialect::Sqlite => agrees(row, &columns) && row.cells.iter().any(Option::is_some),
        };
        let mut bytes = first.bytes;
        let joiners = others.iter().zip(1..most_rows).take_while(|(row, _)| {
            bytes += row.bytes;
            bytes <= most_bytes && can_join(row)
        });
        let (taken, rest) = rows.split_at(1 + joiners.count());
        chunks.push(chunk(taken));
        rows = rest;
    }
    chunks
}

fn as_arrays<'a>(
    dialect: Dialect,
    rows: &[&'a Row],
    columns: &[usize],
) -> Option<Vec<ArrayColumn<'a>>> {
    if dialect != Dialect::Postgres || columns.is_empty() {
        return None;
    }
    let array = |&column: &usize| ArrayColumn::new(rows, column);
    columns.iter().map(array).collect()
}

impl<'a> Chunk<'a> {
    pub fn of_one(dialect: Dialect, table: &'a Table, row: &'a Row) -> Self {
        let rows = std::slice::from_ref(row);
        Self {
            dialect,
            table,
            rows,
        }
    }

    /// The columns that any of its rows sets.
    fn columns(&self) -> Vec<usize> {
        let is_set = |&column: &usize| self.rows.iter().any(|row| row.sets(column));
        (0..self.table.columns.len()).filter(is_set).collect()
    }

    pub fn rows_with_keys(&self) -> Vec<&Row> {
        let rows = self.rows.iter();
        rows.filter(|row| self.table.key.iter().all(|&column| row.sets(column)))
            .collect()
    }

    /// Whether it writes to a `GENERATED ALWAYS` key. If the caller chose one of the keys it does not,
    /// so that the server refuses that key as it would in a single insert.
    pub fn overrides_identity(&self) -> bool {
        let keyed = self.rows_with_keys();
        self.dialect == Dialect::Postgres
            && !keyed.is_empty()
            && keyed.iter().all(|row| row.is_key_drawn)
    }

    pub fn insert(&self) -> Sql {
        let mut sql = self.dialect.sql("INSERT INTO ");
        sql.text(&self.table.name);
        let mut columns = self.columns();
        match self.dialect {
            Dialect::Sqlite if columns.is_empty() => {
                sql.text(" DEFAULT VALUES");
                return sql;
            }
            // Its list of columns cannot be empty.
            Dialect::Postgres if columns.is_empty() => columns.push(0),
            _ => {}
        }
        self.names(sql.text(" ("), &columns).text(") ");
        if self.overrides_identity() {
            sql.text("OVERRIDING SYSTEM VALUE ");
        }
        let rows = Vec::from_iter(self.rows);
        match as_arrays(self.dialect, &rows, &columns) {
            Some(arrays) => arrays::select(&mut sql, &arrays),
            None => tuples(sql.text("VALUES "), &rows, &columns),
        };
        sql
    }

    /// Writes the condition that a stored row has one of the chunk's keys. The server compares them,
    /// since only it knows which differences count, such as the padding of a `char(n)`.
    pub fn has_its_key<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        let (rows, key) = (self.rows_with_keys(), &self.table.key);
        self.names(sql.text("("), key).text(") IN (");
        match as_arrays(self.dialect, &rows, key) {
            Some(arrays) => arrays::select(sql, &arrays),
            None if self.dialect == Dialect::MySql => tuples(sql, &rows, key),
            None => tuples(sql.text("SELECT * FROM (VALUES "), &rows, key).text(") AS given"),
        }
        .text(")")
    }

    /// Writes a query for a `GENERATED ALWAYS` column that it sets beside the key. Overriding the
    /// key's identity overrides theirs too.
    pub fn other_identity<'s>(&self, sql: &'s mut Sql) -> &'s mut Sql {
        let others = self
            .columns()
            .into_iter()
            .filter(|column| !self.table.key.contains(column));
        let names = Vec::from_iter(others.map(|column| self.table.columns[column].to_string()));
        sql.text("(SELECT min(attname::text) FROM pg_catalog.pg_attribute WHERE attrelid = ")
            .value(&self.table.name)
            .text("::regclass AND attidentity = 'a' AND attname = ANY(")
            .value(names)
            .text("))")
    }

    fn names<'s>(&self, sql: &'s mut Sql, columns: &[usize]) -> &'s mut Sql {
        sql.list(columns, |sql, &column| {
            sql.expr(&Expr::col(self.table.columns[column].clone()))
        })
    }
}

fn tuples<'s>(sql: &'s mut Sql, rows: &[&Row], columns: &[usize]) -> &'s mut Sql {
    sql.list(rows, |sql, row| {
        let cells = sql
            .text("(")
            .list(columns, |sql, &column| match &row.cells[column] {
                Some(Cell::Value(value)) => sql.value(value.clone()),
                Some(Cell::Expr(expr)) => sql.expr(expr),
                None => sql.text("DEFAULT"),
            });
        cells.text(")")
    })
}
