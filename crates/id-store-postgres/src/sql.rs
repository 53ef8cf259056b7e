//! Every statement, and how its rows are read. Pure.
//!
//! Values are escaped literals, because only the simple protocol runs several statements in one
//! round trip. It also leaves no prepared statement for a pooler to lose.

use std::str::FromStr;
use std::time::{Duration, UNIX_EPOCH};

use id_core::store::{Finding, List, Record, Reserve, Revision, Swap, Witness};
use id_core::{Durability, ErrorKind, Result};
use postgres_protocol::escape::escape_literal as quote;
use tokio_postgres::SimpleQueryRow;

use crate::target::Target;

pub(crate) const PAGE: usize = 256;
const FORMAT: i32 = 1;

/// Makes the commit wait for the disk. Only from `off`, since any other level is the operator's
/// choice, and only for this transaction, since a pooler passes the session on.
const DURABLY: &str = "CASE current_setting('synchronous_commit') \
                       WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

/// A promotion starts a new timeline. On a standby, this fails.
const WITNESS: &str = "SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8), \
                       (extract(epoch FROM clock_timestamp()) * 1000000)::bigint \
                       FROM pg_control_system()";

/// At a stricter isolation level, concurrent reservations would fail. Without the lock timeout,
/// backends whose client has given up would pile up behind a locked row.
pub(crate) fn transaction(sql: &str, witness: bool, timeout: Duration) -> String {
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}; {sql}; {}",
        (timeout.as_millis() * 2).div_ceil(3),
        if witness { WITNESS } else { "" },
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

/// `sync_state` is hidden from an ordinary role, so several standbys then count as a risk.
/// Backups and logical subscribers are never promoted.
pub(crate) fn audit(table: &str) -> String {
    format!(
        "SELECT current_setting('fsync') = 'off',
        (SELECT relpersistence <> 'p' FROM pg_class WHERE oid = to_regclass({})),
        count(*) > 0 AND (current_setting('synchronous_standby_names') = ''
            OR current_setting('synchronous_commit') = 'local'
            OR bool_or(sync_state IN ('async', 'potential'))
            OR count(*) > 1 AND bool_or(sync_state IS DISTINCT FROM 'sync'))
        FROM pg_stat_replication
        WHERE application_name !~ '^(pg_basebackup|pg_receivewal|barman_)' AND NOT EXISTS
            (SELECT FROM pg_replication_slots WHERE active_pid = pid AND slot_type = 'logical')",
        quote(table)
    )
}

pub(crate) fn findings(target: &Target, row: &SimpleQueryRow) -> Vec<Finding> {
    let trusted = target.options.durability == Durability::Trusted;
    let risks = [
        (
            true,
            "fsync is off, so power loss undoes commits",
            "set fsync = on",
        ),
        (
            true,
            "the table is unlogged, so a crash empties it",
            "ALTER TABLE ... SET LOGGED",
        ),
        (
            trusted,
            "it is trusted, but seems to have an asynchronous standby, whose promotion can lose \
             commits",
            "replicate synchronously, or create the counters with durability=guarded",
        ),
    ];
    let found = (risks.into_iter().enumerate())
        .filter(|&(index, (applies, ..))| applies && column(row, index) == Some('t'));
    let finding = |(_, (_, problem, fix))| Finding::new(format!("{target}: {problem}"), fix);
    found.map(finding).collect()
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
    let time = UNIX_EPOCH.checked_add(Duration::from_micros(column(row, 1)?))?;
    Some(Witness::new(column::<String>(row, 0)?, time))
}
