//! Another application's counter table, on MySQL.

use id_core::external::{Inspection, Take, Taken};
use id_core::{Error, ErrorKind, Result};

use super::audit::{redo_log, select_if};
use super::engine::{check_engine, is_table, select_engine};
use super::quoting::{bytes, identifier, line, qualified, text};
use super::server::{MySql, lock_did_not_hold};
use crate::dialect::has_any;
use crate::fault::{Blame, Fault};
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::columns::{Column, RowValue, largest_key, max_of_type};
use crate::source::errors::{missing, needs, of_key_check};
use crate::source::location::{Counter, Location};

pub(super) async fn inspect(
    server: &MySql,
    session: &mut Session,
    at: &Location,
) -> Result<Inspection, Fault> {
    let schema = at.schema.as_deref().or(server.schema.as_deref());
    if has_any(session, vec![redo_log()], select_if).await? {
        server
            .options
            .refuse_unless_accepted(&redo_log().finding())?;
    }
    // The keys come first. Read after the counter, one could rightly be above it.
    let mut largest = None;
    let mut max_key = i64::MAX;
    for keys in &at.keys {
        max_key = max_key.min(max_of_column(
            keys,
            &describe(session, schema, keys).await?,
        )?);
        if at.checks_keys {
            let key = line("key", &[&format!("MAX({})", identifier(&keys.name))]);
            let limit = server.options.timeout / 2;
            // Each server reads its own comment, and passes over the other's.
            let select = format!(
                "/*M! SET STATEMENT max_statement_time = {} FOR */ \
                 SELECT /*+ MAX_EXECUTION_TIME({}) */ {key} FROM {}",
                limit.as_secs_f64(),
                limit.as_millis(),
                qualified(schema, &keys.table)
            );
            let output = session.run(vec![select]).await;
            largest = largest.max(largest_key(&output.map_err(of_key_check(keys))?.lines)?);
        }
    }
    let counter = take(server, session, at, Take::new(0, 0, 0)).await?.before;
    Ok(Inspection::new(counter).keys(largest, max_key))
}

/// The lines for [`check_engine`] and [`max_of_column`].
async fn describe(
    session: &mut Session,
    schema: Option<&str>,
    column: &Column,
) -> Result<Vec<String>, Fault> {
    let select_type = format!(
        "SELECT {} FROM information_schema.COLUMNS WHERE {} AND COLUMN_NAME = {}",
        line("type", &["COLUMN_TYPE"]),
        is_table(schema, &column.table),
        text(&column.name)
    );
    let statements = vec![select_engine(schema, &column.table), select_type];
    let lines = session.run(statements).await?.lines;
    if lines.is_empty() {
        let table = &column.table;
        let problem = format!("there is no table {table:?}, or the user has no privilege on it");
        return Err(missing(problem).into());
    }
    Ok(lines)
}

/// The highest number that the column can hold.
fn max_of_column(column: &Column, lines: &[String]) -> Result<i64> {
    let sql_type = lines_of(lines, "type")
        .next()
        .map_or("", |fields| fields.rest());
    max_of_type(column, sql_type)
}

/// Reads the counter's row, and adds to it if it still holds that value.
pub(super) async fn take(
    server: &MySql,
    session: &mut Session,
    at: &Location,
    request: Take,
) -> Result<Taken, Fault> {
    let Counter::Table(counter) = &at.counter else {
        unreachable!("a source refuses other counters on MySQL")
    };
    let schema = at.schema.as_deref().or(server.schema.as_deref());
    let table = qualified(schema, &counter.column.table);
    let column = identifier(&counter.column.name);
    let described = describe(session, schema, &counter.column).await?;
    check_engine(&described, &table)?;
    let max = max_of_column(&counter.column, &described)?;
    // The first comparison can use the index, and the second is exact whatever the collation.
    let row = counter.row_condition(|RowValue { column, value }| {
        let column = identifier(column);
        format!(
            "{column} = {} AND CAST(CONVERT({column} USING utf8mb4) AS BINARY) = {}",
            text(value),
            bytes(value)
        )
    });
    let select = format!(
        "SELECT {} FROM {table} WHERE {row} LIMIT 2",
        line("value", &[&column])
    );
    let notes = session.notes;
    let (read, commit) = if notes.writes_alone {
        (vec![server.select_state(), select.clone()], Vec::new())
    } else {
        let nowait = if session.waits_for_locks {
            ""
        } else {
            " NOWAIT"
        };
        let lock = vec![format!("{select} FOR UPDATE{nowait}")];
        (
            [server.begin(), lock].concat(),
            notes.end_transaction("COMMIT"),
        )
    };
    let needs_privileges = || needs(format!("SELECT and UPDATE on {table}"));
    let found = session.run(read).await.map_err(needs_privileges())?.lines;
    let addition = counter.addition(&found, max, request, server.check_writable(&found)?)?;
    let update = match addition.new_value() {
        Some(new) => format!(
            "UPDATE {table} SET {column} = {new} WHERE {row} AND {column} = {}",
            addition.old_value
        ),
        // So that a missing privilege shows when the source is opened.
        None => format!("UPDATE {table} SET {column} = {column} WHERE FALSE"),
    };
    let count = format!("SELECT {}", line("changed", &["ROW_COUNT()"]));
    let stored = session
        .run([vec![update, count, select], commit].concat())
        .await;
    let stored = stored.map_err(needs_privileges())?.lines;
    if addition.new_value().is_none() || line_of(&stored, "changed")?.word() == "1" {
        Ok(addition.confirm(&stored, !notes.writes_alone)?)
    } else if notes.writes_alone {
        Err(lost_race())
    } else {
        Err(lock_did_not_hold().into())
    }
}

/// Nothing was written, so the store tries again.
fn lost_race() -> Fault {
    let error = Error::new(
        ErrorKind::Unavailable,
        "other clients kept changing the counter",
    );
    Fault {
        error: error.with_remedy("try again, or reserve more at a time"),
        may_have_committed: false,
        blame: Blame::Lock,
        is_connection_clean: true,
    }
}
