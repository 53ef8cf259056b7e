//! Every statement, and how its rows are read. Pure.
//!
//! Values are escaped literals, because only the simple protocol runs several statements in one
//! round trip. It also leaves no prepared statement for a pooler to lose.

use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{List, Record, Reserve, Revision, Swap, Witness};
use id_core::{ErrorKind, Result};
use postgres_protocol::escape::escape_literal as quote;
use tokio_postgres::SimpleQueryRow;

use crate::target::Target;

pub(crate) const PAGE: usize = 256;
const FORMAT: i32 = 1;

/// Makes the commit wait for the disk. Only from `off`, since any other level is the operator's
/// choice, and only for this transaction, since a pooler passes the session on.
const DURABLY: &str = "CASE current_setting('synchronous_commit') \
                       WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

/// One row: the incarnation, the identity of the table, and the time in microseconds.
///
/// A promotion starts a new timeline. A table that is restored from a dump gets a new OID, and a
/// database that is cloned gets one too; VACUUM FULL and the like change neither. A missing table
/// counts as 0, which no record is ever stamped with. On a standby, this statement fails.
fn select_witness(table: &str) -> String {
    format!(
        "SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8), \
         (SELECT oid FROM pg_database WHERE datname = current_database()) \
             || '/' || coalesce(to_regclass({})::oid, 0), \
         (extract(epoch FROM clock_timestamp()) * 1000000)::bigint \
         FROM pg_control_system()",
        quote(table)
    )
}

/// At a stricter isolation level, concurrent reservations would fail. Without the lock timeout,
/// backends whose client has given up would pile up behind a locked row. A warning is the only sign
/// that the commit did not reach a synchronous standby, so the server must send warnings.
pub(crate) fn transaction(target: &Target, sql: &str, witness: bool) -> String {
    let witness = witness.then(|| select_witness(&target.table));
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}; \
         SET LOCAL client_min_messages = warning; {sql}; {}",
        (target.options.timeout.as_millis() * 2).div_ceil(3),
        witness.unwrap_or_default(),
    )
}

/// Concurrent `CREATE TABLE IF NOT EXISTS` fails without the lock.
pub(crate) fn create_table(table: &str) -> String {
    format!(
        r#"SELECT pg_advisory_xact_lock(7594314933298426738);
        CREATE TABLE IF NOT EXISTS {table} (
            name       text COLLATE "C" PRIMARY KEY,
            format     integer NOT NULL,
            mark       bigint NOT NULL,
            definition text NOT NULL,
            revision   bigint NOT NULL
        )"#
    )
}

/// One row if the table exists.
pub(crate) fn find_table(table: &str) -> String {
    format!("SELECT 1 WHERE to_regclass({}) IS NOT NULL", quote(table))
}

pub(crate) fn get(table: &str, name: &str) -> String {
    let name = quote(name);
    format!("SELECT format, mark, definition, revision FROM {table} WHERE name = {name}")
}

fn row_at(name: &str, revision: Revision) -> String {
    let (name, revision) = (quote(name), revision.get());
    format!("name = {name} AND format = {FORMAT} AND revision = '{revision}'")
}

/// One row if it grants: the mark before, and after. `None` if it cannot grant whatever the mark.
///
/// RETURNING sees only the new row, so a setting carries the old mark. A locking SELECT beside the
/// UPDATE would take half as long again.
pub(crate) fn reserve(table: &str, request: &Reserve) -> Option<String> {
    let floor = request.floor.max(0);
    let highest = request.highest_from().filter(|&highest| floor <= highest)?;
    let most = i64::try_from(request.most)
        .unwrap_or(i64::MAX)
        .min(request.limit);
    Some(format!(
        "UPDATE {table} SET mark = {most} + least({}, \
             greatest({floor}, set_config('id_store.found', mark::text, true)::bigint)) \
         WHERE {} AND mark BETWEEN 0 AND {highest} \
         RETURNING current_setting('id_store.found'), mark, {DURABLY}",
        request.limit - most,
        row_at(&request.name, request.revision),
    ))
}

/// One row if anything was written.
pub(crate) fn swap(table: &str, request: &Swap) -> String {
    let expected = request.if_revision.map(|revision| {
        let mark = request.if_mark.map(|mark| format!(" AND mark = '{mark}'"));
        row_at(&request.name, revision) + &mark.unwrap_or_default()
    });
    let values = request.replacement.as_ref().map(|new| {
        let mark = match request.keep_mark && expected.is_some() {
            true => "mark".into(),
            false => new.mark.to_string(),
        };
        format!(
            "{mark}, {}, '{}'",
            quote(&new.definition),
            new.revision.get()
        )
    });
    let change = match (expected, values) {
        (None, None) => return get(table, &request.name),
        (None, Some(values)) => format!(
            "INSERT INTO {table} (name, format, mark, definition, revision) \
             VALUES ({}, {FORMAT}, {values}) ON CONFLICT (name) DO NOTHING",
            quote(&request.name)
        ),
        (Some(expected), None) => format!("DELETE FROM {table} WHERE {expected}"),
        (Some(expected), Some(values)) => {
            format!("UPDATE {table} SET (mark, definition, revision) = ({values}) WHERE {expected}")
        }
    };
    format!("{change} RETURNING {DURABLY}")
}

pub(crate) fn list(table: &str, request: &List) -> String {
    format!(
        r#"SELECT name FROM {table} WHERE name COLLATE "C" >= {} AND name COLLATE "C" > {}
        ORDER BY name COLLATE "C" LIMIT {PAGE}"#,
        quote(&request.prefix),
        quote(request.cursor.as_deref().unwrap_or("")),
    )
}

pub(crate) fn column<T: FromStr>(row: &SimpleQueryRow, index: usize) -> Option<T> {
    row.try_get(index).ok()??.parse().ok()
}

pub(crate) fn record(target: &Target, row: &SimpleQueryRow) -> Result<Record> {
    match (
        column(row, 0),
        column(row, 1),
        column::<String>(row, 2),
        column(row, 3),
    ) {
        (Some(FORMAT), Some(mark @ 0..), Some(definition), Some(revision)) => {
            Ok(Record::new(mark, definition, Revision::new(revision)))
        }
        (Some(newer), ..) if newer > FORMAT => Err(target
            .error(
                ErrorKind::NewerFormat,
                format!("the row has format {newer}, and this program knows only {FORMAT}"),
            )
            .with_remedy("upgrade it")),
        _ => Err(target
            .error(
                ErrorKind::Corrupt,
                format!("the row in {} is damaged", target.table),
            )
            .with_remedy("repair or delete it")),
    }
}

pub(crate) fn witness(row: &SimpleQueryRow) -> Option<Witness> {
    let (incarnation, table_identity): (String, String) = (column(row, 0)?, column(row, 1)?);
    let time = UNIX_EPOCH.checked_add(Duration::from_micros(column(row, 2)?))?;
    let long_incarnation = format!("{incarnation}/{table_identity}");
    Some(Witness::new(incarnation, time).with_long_incarnation(long_incarnation))
}
