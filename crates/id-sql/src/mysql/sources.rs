//! Another application's counter table, on MySQL.

use id_core::Result;
use id_core::external::{Inspection, Take, Taken};

use super::{
    MySql, bytes, check_engine, check_writable, end_transaction, identifier, is_table, line,
    qualified, select_engine, text,
};
use crate::fault::Fault;
use crate::lines::lines_of;
use crate::session::Session;
use crate::source::{
    Column, Counter, Location, largest_key, max_of_type, missing, needs, of_key_check,
};

pub(super) async fn inspect(
    server: &MySql,
    session: &mut Session,
    at: &Location,
) -> Result<Inspection, Fault> {
    let schema = at.schema.as_deref().or(server.schema.as_deref());
    // The key comes first. Read after the counter, it could rightly be above it.
    let (mut largest, mut max_key) = (None, i64::MAX);
    if let Some(keys) = &at.keys {
        (max_key, _) = describe(session, schema, keys).await?;
        if at.checks_keys {
            let key = line("key", &[&format!("MAX({})", identifier(&keys.name))]);
            // Each server reads its own comment, and passes over the other's.
            let (limit, table) = (server.timeout / 2, qualified(schema, &keys.table));
            let select = format!(
                "/*M! SET STATEMENT max_statement_time = {} FOR */ \
                 SELECT /*+ MAX_EXECUTION_TIME({}) */ {key} FROM {table}",
                limit.as_secs_f64(),
                limit.as_millis()
            );
            let output = session.run(vec![select]).await;
            largest = largest_key(&output.map_err(of_key_check(keys))?.lines)?;
        }
    }
    let counter = take(server, session, at, Take::new(0, 0, 0)).await?.before;
    Ok(Inspection::new(counter).keys(largest, max_key))
}

/// The highest number that the column can hold, and the lines for [`check_engine`].
async fn describe(
    session: &mut Session,
    schema: Option<&str>,
    column: &Column,
) -> Result<(i64, Vec<String>), Fault> {
    let select_type = format!(
        "SELECT {} FROM information_schema.COLUMNS WHERE {} AND COLUMN_NAME = {}",
        line("type", &["COLUMN_TYPE"]),
        is_table(schema, &column.table),
        text(&column.name)
    );
    let lines = session
        .run(vec![select_engine(schema, &column.table), select_type])
        .await?
        .lines;
    if lines.is_empty() {
        let table = &column.table;
        let problem = format!("there is no table {table:?}, or the user has no privilege on it");
        return Err(missing(problem).into());
    }
    let sql_type = lines_of(&lines, "type").next().map_or("", |it| it.rest());
    Ok((max_of_type(column, sql_type)?, lines))
}

/// Locks the counter's row, and adds to it.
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
    let (table, column) = (
        qualified(schema, &counter.column.table),
        identifier(&counter.column.name),
    );
    let (max, lines) = describe(session, schema, &counter.column).await?;
    check_engine(&lines, &table)?;
    // The first comparison can use the index, and the second is exact whatever the collation.
    let row = counter.row.as_ref().map_or("TRUE".into(), |(name, value)| {
        let (name, exact) = (identifier(name), bytes(value));
        format!(
            "{name} = {} AND CAST(CONVERT({name} USING utf8mb4) AS BINARY) = {exact}",
            text(value)
        )
    });
    let select = format!(
        "SELECT {} FROM {table} WHERE {row} LIMIT 2",
        line("value", &[&column])
    );
    let needs_privileges = || needs(format!("SELECT and UPDATE on {table}"));
    let found = session
        .run([server.begin(), vec![format!("{select} FOR UPDATE")]].concat())
        .await;
    let found = found.map_err(needs_privileges())?.lines;
    check_writable(&found)?;
    let addition = counter.addition(&found, max, request)?;
    let update = match addition.new_value() {
        Some(new) => format!(
            "UPDATE {table} SET {column} = {new} WHERE {row} AND {column} = {}",
            addition.old_value
        ),
        // So that a missing privilege shows when the source is opened.
        None => format!("UPDATE {table} SET {column} = {column} WHERE FALSE"),
    };
    let stored = session
        .run([vec![update, select], end_transaction("COMMIT")].concat())
        .await;
    Ok(addition.confirm(&stored.map_err(needs_privileges())?.lines)?)
}
