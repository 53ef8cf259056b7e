//! Which rows share a statement, and that statement's SQL. Pure.

use std::slice;

use sea_orm::Value;
use sea_orm::sea_query::Expr;

use crate::arrays::{self, ArrayColumn};
use crate::dialect::{Dialect, Sql};
use crate::row::{Cell, Row};
use crate::table::Table;

/// Every server takes at least 32,766 values in a statement. But sqlx keeps each connection's last
/// hundred statements prepared, at up to a kilobyte of the server's memory for each value.
const MOST_VALUES: usize = 4096;
/// Statements with `DEFAULT` in some rows all differ, so those do fill the hundred places.
const MOST_VALUES_BESIDE_DEFAULTS: usize = 1024;

/// What keeps rows from sharing a statement on this server.
pub(crate) struct Limits {
    /// A larger row is sent alone.
    pub most_bytes: usize,
    /// The columns that a statement must either set in every row, or leave out.
    pub without_default_keyword: Vec<usize>,
}

/// Rows of one table that one statement writes.
pub(crate) struct Chunk<'a> {
    dialect: Dialect,
    pub table: &'a Table,
    pub rows: &'a [Row],
}

/// The columns that some of these rows set, and some leave out.
pub(crate) fn mixed_columns(rows: &[Row]) -> Vec<usize> {
    let is_mixed = |&column: &usize| {
        rows.iter()
            .any(|row| row.sets(column) != rows[0].sets(column))
    };
    (0..rows[0].cells.len()).filter(is_mixed).collect()
}

/// Splits the rows of one table.
pub(crate) fn chunks<'a>(
    dialect: Dialect,
    table: &'a Table,
    mut rows: &'a [Row],
    limits: &Limits,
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
    let has_defaults = mixed_columns(rows) != limits.without_default_keyword;
    let most_values = if has_defaults {
        MOST_VALUES_BESIDE_DEFAULTS
    } else {
        MOST_VALUES
    };
    let most_rows = most_values / columns.len().max(1);
    let mut chunks = Vec::new();
    while let [first, others @ ..] = rows {
        // SQLite's DEFAULT VALUES writes one row.
        let is_alone = dialect == Dialect::Sqlite && first.cells.iter().all(Option::is_none);
        let mut bytes = first.bytes;
        let joiners = others.iter().zip(1..most_rows).take_while(|(row, _)| {
            bytes += row.bytes;
            let agrees = |&column: &usize| first.sets(column) == row.sets(column);
            !is_alone
                && bytes <= limits.most_bytes
                && limits.without_default_keyword.iter().all(agrees)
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
        let rows = slice::from_ref(row);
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
        if self.dialect != Dialect::Postgres {
            return false;
        }
        let keyed = self.rows_with_keys();
        !keyed.is_empty() && keyed.iter().all(|row| row.is_key_drawn)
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
        self.source(&mut sql, &Vec::from_iter(self.rows), &columns);
        sql
    }

    /// Each row's key, or `None` for a row that has none. It is `None` if a key is not one integer.
    pub fn integer_keys(&self) -> Option<Vec<Option<i64>>> {
        let &[column] = &self.table.key[..] else {
            return None;
        };
        let key = |row: &Row| match &row.cells[column] {
            None => Some(None),
            Some(Cell::Value(Value::BigInt(key))) => Some(*key),
            Some(Cell::Value(Value::Int(key))) => Some(key.map(i64::from)),
            Some(_) => None,
        };
        self.rows.iter().map(key).collect()
    }

    /// A query for how many stored rows have one of the chunk's keys. Only the server knows which
    /// differences count, such as the padding of a `char(n)`.
    pub fn count_by_key(&self) -> Sql {
        let (rows, key, table) = (self.rows_with_keys(), &self.table.key, &self.table.name);
        let mut sql = self
            .dialect
            .sql(&format!("SELECT count(*) FROM {table} WHERE "));
        if self.dialect == Dialect::MySql && key.len() > 1 {
            // MariaDB converts no character set when it looks for a tuple in a list.
            sql.text("FALSE");
            for row in rows {
                for (place, column) in key.iter().enumerate() {
                    let column = slice::from_ref(column);
                    self.names(sql.text(if place == 0 { " OR " } else { " AND " }), column);
                    tuples(sql.text(" = "), &[row], column);
                }
            }
            return sql;
        }
        self.names(sql.text("("), key).text(") IN (");
        match self.dialect {
            Dialect::MySql => tuples(&mut sql, &rows, key),
            // A bare list of tuples would scan the table.
            Dialect::Sqlite => self
                .source(sql.text("SELECT * FROM ("), &rows, key)
                .text(")"),
            // The empty query gives the values their columns' types.
            Dialect::Postgres => {
                self.names(sql.text("SELECT "), key)
                    .text(&format!(" FROM {table} WHERE false UNION ALL "));
                self.source(&mut sql, &rows, key)
            }
        };
        sql.text(")");
        sql
    }

    fn source<'s>(&self, sql: &'s mut Sql, rows: &[&Row], columns: &[usize]) -> &'s mut Sql {
        match as_arrays(self.dialect, rows, columns) {
            Some(arrays) => arrays::select(sql, &arrays),
            None => tuples(sql.text("VALUES "), rows, columns),
        }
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
