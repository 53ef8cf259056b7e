//! The statements on the store's own table, and how their rows are read. Pure.

use std::fmt::{Display, Write};
use std::time::{Duration, UNIX_EPOCH};

use id_core::Result;
use id_core::store::{List, Record, Reserve, ServerRun, Swap, Witness};

use super::quoting::{identifier, literal, text_array};
use super::server::DURABLY;
use crate::batch::{Batch, Committed, Effect};
use crate::dialect::PAGE;
use crate::lines::{FORMAT, Fields, lines_of, unexpected_reply};

/// The line `role NAME` for each role under which a web API such as Supabase's serves its visitors,
/// and each whose privileges they inherit.
pub(super) const SELECT_VISITORS: &str = "SELECT DISTINCT 'role ' || role.rolname AS line \
     FROM pg_roles AS role, pg_roles AS visitor \
     WHERE visitor.rolname IN ('anon', 'authenticated') AND NOT visitor.rolsuper \
         AND pg_has_role(visitor.oid, role.oid, 'USAGE') AND role.rolname <> current_user";

/// Concurrent `CREATE TABLE IF NOT EXISTS` fails without the lock. Default privileges can give every
/// new table to all roles, or to the `visitors`, who could then set a counter back.
pub(super) fn create_table(table: &str, visitors: &[String]) -> Vec<String> {
    let visitors = lines_of(visitors, "role").map(|role| format!(", {}", identifier(role.rest())));
    vec![
        "SELECT 'locked' AS line FROM pg_advisory_xact_lock(7594314933298426738)".into(),
        format!(
            r#"CREATE TABLE IF NOT EXISTS {table} (
                name       text COLLATE "C" PRIMARY KEY,
                format     integer NOT NULL,
                mark       bigint NOT NULL,
                definition text NOT NULL,
                revision   bigint NOT NULL
            )"#
        ),
        format!(
            "REVOKE ALL ON {table} FROM PUBLIC{}",
            String::from_iter(visitors)
        ),
    ]
}

/// Needs the privileges and the locks on the table that a creation and a reservation need.
pub(super) fn write_nothing(table: &str) -> Vec<String> {
    vec![
        format!("INSERT INTO {table} SELECT * FROM {table} WHERE false"),
        format!("UPDATE {table} SET mark = mark WHERE false"),
    ]
}

/// The line `table found` if the table exists.
pub(super) fn find_table(table: &str, with_witness: bool) -> Vec<String> {
    let find = format!(
        "SELECT 'table found' AS line WHERE to_regclass({}) IS NOT NULL",
        literal(table)
    );
    let witness = with_witness.then(|| select_witness(table));
    witness.into_iter().chain([find]).collect()
}

/// The incarnation, the identity of the table, and the time in microseconds.
///
/// A promotion starts a new timeline. A table that is restored from a dump gets a new OID, and a
/// database that is cloned gets one too; VACUUM FULL and the like change neither. A missing table
/// counts as 0, which no record is ever stamped with. On a standby, this statement fails.
///
/// The database's OID is read from a file's path, which is planned far quicker than a subquery.
fn witness_text(table: &str) -> String {
    format!(
        "format('%s/%s %s/%s %s', \
             (pg_control_system()).system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8), \
             reverse(split_part(reverse(pg_relation_filepath('pg_catalog.pg_class')), '/', 2)), \
             coalesce(to_regclass({})::oid, 0), \
             (date_part('epoch', clock_timestamp()) * 1000000)::bigint)",
        literal(table)
    )
}

pub(super) fn select_witness(table: &str) -> String {
    format!("SELECT 'witness ' || {} AS line", witness_text(table))
}

pub(super) fn list(table: &str, request: &List) -> String {
    format!(
        r#"SELECT 'name ' || name AS line FROM {table}
        WHERE name COLLATE "C" >= {} AND name COLLATE "C" > {}
        ORDER BY name COLLATE "C" LIMIT {PAGE}"#,
        literal(&request.prefix),
        literal(request.cursor.as_deref().unwrap_or("")),
    )
}

fn lone_reservation<'a>(batch: &Batch<'a>) -> Option<&'a Reserve> {
    let is_lone = batch.len == 1 && batch.reads.is_empty();
    batch
        .reserves
        .first()
        .map(|&(_, reserve)| reserve)
        .filter(|_| is_lone)
}

/// The reads come after the writes, so that they can explain a write that was not applied.
pub(super) fn statements(table: &str, batch: &Batch<'_>) -> Vec<String> {
    if let Some(only) = lone_reservation(batch) {
        return vec![reserve_one(table, only)];
    }
    let locking = if batch.waits_for_locks {
        "FOR UPDATE"
    } else {
        "FOR UPDATE SKIP LOCKED"
    };
    let (replacements, deletions): (Vec<_>, Vec<_>) = batch
        .swaps
        .iter()
        .copied()
        .partition(|(_, swap)| swap.replacement.is_some());
    let statements = [
        // With hundreds of names, the planner would read the whole table to join them to it.
        (batch.len > 1).then(|| "SET LOCAL enable_hashjoin = off".into()),
        (batch.len > 1).then(|| "SET LOCAL enable_mergejoin = off".into()),
        (!batch.reserves.is_empty()).then(|| reserve(table, &batch.reserves, locking)),
        (!replacements.is_empty()).then(|| replace(table, &replacements, locking)),
        (!deletions.is_empty()).then(|| delete(table, &deletions, locking)),
        (!batch.creations.is_empty()).then(|| create(table, &batch.creations)),
        (!batch.reads.is_empty()).then(|| get(table, &batch.reads)),
        batch.wants_witness.then(|| select_witness(table)),
    ];
    statements.into_iter().flatten().collect()
}

/// One field of each entry, as an array. `None` is NULL.
fn numbers<T, N: Display>(entries: &[T], field: impl Fn(&T) -> Option<N>) -> String {
    let mut array = String::from("'{");
    for (place, entry) in entries.iter().enumerate() {
        let comma = if place == 0 { "" } else { "," };
        let _infallible = match field(entry) {
            Some(number) => write!(array, "{comma}{number}"),
            None => write!(array, "{comma}NULL"),
        };
    }
    array + "}'::bigint[]"
}

/// One field of each entry, for a select list. A field that they all share is sent only once.
fn column<T>(entries: &[T], field: impl Fn(&T) -> i64) -> String {
    let first = field(&entries[0]);
    if entries.iter().all(|entry| field(entry) == first) {
        return format!("'{first}'::bigint");
    }
    format!("unnest({})", numbers(entries, |entry| Some(field(entry))))
}

fn texts<'a, T>(entries: &'a [T], field: impl Fn(&'a T) -> &'a str) -> String {
    text_array(entries.iter().map(field))
}

fn get(table: &str, reads: &[(usize, &str)]) -> String {
    format!(
        "SELECT format('row %s %s %s %s %s', i, format, mark, revision, definition) AS line \
         FROM unnest({}, {}) AS asked(i, name) JOIN {table} USING (name)",
        numbers(reads, |&(index, _)| Some(index)),
        texts(reads, |&(_, name)| name),
    )
}

/// The new mark is `most + least(limit - most, from)`, in which no sum can overflow.
fn most_of(request: &Reserve) -> i64 {
    i64::try_from(request.most)
        .unwrap_or(i64::MAX)
        .min(request.limit)
}

/// A lone reservation is a plain UPDATE, which waits briefly for its row. RETURNING sees only the
/// new row, so a setting carries the old mark. A locking SELECT would take half as long again.
/// Any witness is in the same line.
fn reserve_one(table: &str, request: &Reserve) -> String {
    let most = most_of(request);
    let floor = request.floor.max(0);
    let witness = if request.witness {
        witness_text(table) + ","
    } else {
        String::new()
    };
    format!(
        "UPDATE {table} SET mark = {most} + least({}, \
             greatest({floor}, set_config('id_store.found', mark::text, true)::bigint)) \
         WHERE name = {} AND format = {FORMAT} AND revision = '{}' AND mark BETWEEN 0 AND {} \
         RETURNING concat_ws(' ', 'granted 0', current_setting('id_store.found'), mark, {witness} \
             {DURABLY}) AS line",
        request.limit - most,
        literal(&request.name),
        request.revision.get(),
        request.highest_from().unwrap_or(-1),
    )
}

fn reserve(table: &str, requests: &[(usize, &Reserve)], locking: &str) -> String {
    // In the index's order, the server finds the rows a tenth faster.
    let mut requests = requests.to_vec();
    requests.sort_unstable_by_key(|&(_, request)| &request.name);
    // As a subquery, `DURABLY` runs once, and not for each row.
    format!(
        "WITH locked AS (\
             SELECT i, name, mark, most + least(highest_whole, greatest(lowest, mark)) AS new_mark \
             FROM (SELECT {}, unnest({}), {}, {}, {}, {}, {}) \
                 AS asked(i, name, revision, lowest, highest, most, highest_whole), \
             LATERAL (SELECT mark FROM {table} AS t WHERE t.name = asked.name AND format = {FORMAT} \
                 AND t.revision = asked.revision AND mark BETWEEN 0 AND highest {locking}) AS found) \
         UPDATE {table} AS t SET mark = new_mark FROM locked WHERE t.name = locked.name \
         RETURNING concat_ws(' ', 'granted', i, locked.mark, t.mark, (SELECT {DURABLY})) AS line",
        column(&requests, |&(index, _)| index as i64),
        texts(&requests, |&(_, request)| &request.name),
        column(&requests, |(_, request)| request.revision.get()),
        column(&requests, |(_, request)| request.floor.max(0)),
        column(&requests, |(_, request)| request
            .highest_from()
            .unwrap_or(-1)),
        column(&requests, |(_, request)| most_of(request)),
        column(&requests, |(_, request)| request.limit - most_of(request)),
    )
}

/// Locks the rows that are as the swaps expect, as `locked`.
fn lock_expected(table: &str, swaps: &[(usize, &Swap)], locking: &str) -> String {
    format!(
        "WITH locked AS (\
             SELECT asked.* FROM unnest({}, {}, {}, {}, {}, {}, {}) \
                 AS asked(i, name, if_revision, if_mark, new_mark, new_definition, new_revision), \
             LATERAL (SELECT FROM {table} AS t WHERE t.name = asked.name AND format = {FORMAT} \
                 AND revision = if_revision AND mark = coalesce(if_mark, mark) {locking}) AS found)",
        numbers(swaps, |&(index, _)| Some(index)),
        texts(swaps, |&(_, swap)| &swap.name),
        numbers(swaps, |&(_, swap)| Some(swap.if_revision?.get())),
        numbers(swaps, |&(_, swap)| swap.if_mark),
        numbers(swaps, |&(_, swap)| Some(
            swap.replacement.as_ref().filter(|_| !swap.keep_mark)?.mark
        )),
        texts(swaps, |&(_, swap)| swap
            .replacement
            .as_ref()
            .map_or("", |record| &record.definition)),
        numbers(swaps, |&(_, swap)| Some(
            swap.replacement.as_ref()?.revision.get()
        )),
    )
}

fn replace(table: &str, swaps: &[(usize, &Swap)], locking: &str) -> String {
    format!(
        "{} UPDATE {table} AS t \
         SET mark = coalesce(new_mark, mark), definition = new_definition, revision = new_revision \
         FROM locked WHERE t.name = locked.name \
         RETURNING concat_ws(' ', 'swapped', i, {DURABLY}) AS line",
        lock_expected(table, swaps, locking)
    )
}

fn delete(table: &str, swaps: &[(usize, &Swap)], locking: &str) -> String {
    format!(
        "{} DELETE FROM {table} AS t USING locked WHERE t.name = locked.name \
         RETURNING concat_ws(' ', 'swapped', i, {DURABLY}) AS line",
        lock_expected(table, swaps, locking)
    )
}

/// Names that exist are left out first, because ON CONFLICT would wait for a row that is locked.
fn create(table: &str, creations: &[(usize, &str, &Record)]) -> String {
    format!(
        "WITH asked AS (SELECT * FROM unnest({}, {}, {}, {}, {}) WITH ORDINALITY \
                 AS asked(i, name, mark, definition, revision, place)), \
             created AS (INSERT INTO {table} (name, format, mark, definition, revision) \
                 SELECT name, {FORMAT}, mark, definition, revision FROM asked \
                 WHERE NOT EXISTS (SELECT FROM {table} AS t WHERE t.name = asked.name) \
                 ORDER BY place ON CONFLICT (name) DO NOTHING RETURNING name) \
         SELECT concat_ws(' ', 'swapped', i, {DURABLY}) AS line FROM created JOIN asked USING (name)",
        numbers(creations, |&(index, ..)| Some(index)),
        texts(creations, |&(_, name, _)| name),
        numbers(creations, |&(.., record)| Some(record.mark)),
        texts(creations, |&(.., record)| &record.definition),
        numbers(creations, |&(.., record)| Some(record.revision.get())),
    )
}

pub(super) fn read(
    batch: &Batch<'_>,
    lines: &[String],
    run: Option<ServerRun>,
) -> Result<Committed> {
    let mut effects = batch.nothing_found();
    let mut witness_fields = lines_of(lines, "witness").next();
    let mut set = |index: usize, effect| {
        *effects.get_mut(index).ok_or_else(unexpected_reply)? = effect;
        Ok::<_, id_core::Error>(())
    };
    // The rows first, because a write that was applied takes the place of its reading.
    for mut row in lines_of(lines, "row") {
        let index = row.required()?;
        set(
            index,
            Effect::Read(row.record(|text| Some(text.into())).map(Some)),
        )?;
    }
    for mut granted in lines_of(lines, "granted") {
        let index = granted.required()?;
        let found = granted.required()?;
        let to = granted.required()?;
        set(index, Effect::Granted { found, to })?;
        if lone_reservation(batch).is_some() {
            witness_fields = Some(granted);
        }
    }
    for mut swapped in lines_of(lines, "swapped") {
        set(swapped.required()?, Effect::Swapped)?;
    }
    // A lone reservation that was not applied has no witness, and is sent again with a reading.
    let witness = witness_fields
        .filter(|_| batch.wants_witness)
        .map(witness)
        .transpose()?;
    Ok(Committed {
        effects,
        witness,
        run,
    })
}

fn witness(mut fields: Fields<'_>) -> Result<Witness> {
    let incarnation = fields.word();
    let table_identity = fields.word();
    let time = UNIX_EPOCH.checked_add(Duration::from_micros(fields.required()?));
    let witness = Witness::new(incarnation, time.ok_or_else(unexpected_reply)?);
    Ok(witness.with_long_incarnation(format!("{incarnation}/{table_identity}")))
}
