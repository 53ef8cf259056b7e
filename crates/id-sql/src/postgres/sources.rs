//! Another application's sequence or table, on PostgreSQL.

use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::{Error, ErrorKind, Result};

use super::{DURABLY, Postgres, identifier, literal, qualified, run_and_commit};
use crate::fault::Fault;
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::{
    Column, Counter, Location, TableCounter, largest_key, max_of_type, missing, needs, of_key_check,
};

/// Makes sure that the transaction writes to the log, so that its commit flushes the log.
///
/// A sequence logs 32 values ahead. If another open transaction did that, our `nextval` logs
/// nothing, its commit flushes nothing, and after a crash the same values are given again.
const FORCE_LOG_FLUSH: &str = "pg_logical_emit_message(true, 'id', ''::text)";

pub(super) async fn inspect(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
) -> Result<Inspection, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    if at.schema.is_none() {
        check_unambiguous(server, session, at.counter.relation()).await?;
    }
    // The key comes first. Read after the counter, it could rightly be above it.
    let (mut largest, mut max_key) = (None, i64::MAX);
    if let Some(keys) = &at.keys {
        let lines = server
            .transact(session, vec![describe(schema, keys)])
            .await?;
        let described = Described::read(&lines, schema, keys)?;
        max_key = described.max;
        if at.checks_keys {
            if described.hides_rows {
                tracing::warn!(
                    "row security may hide the largest key of {keys}, so a wrong scheme can go unnoticed"
                );
            }
            let select = format!(
                "SELECT format('key %s', max({})) AS line FROM {}",
                identifier(&keys.name),
                qualified(schema, &keys.table)
            );
            let limit_ms = server.options.timeout.as_millis().div_ceil(2);
            let limit = format!("SET LOCAL statement_timeout = {limit_ms}");
            let lines = server.transact(session, vec![limit, select]).await;
            largest = largest_key(&lines.map_err(of_key_check(keys))?)?;
        }
    }
    let counter = take(server, session, at, Take::new(0, 0, 0)).await?.before;
    Ok(Inspection::new(counter).keys(largest, max_key))
}

pub(super) async fn take(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
    request: Take,
) -> Result<Taken, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    let (sequence, absent) = match &at.counter {
        Counter::Table(table) => return add(server, session, schema, table, request).await,
        Counter::Sequence(name) => (
            format!("to_regclass({})", literal(&qualified(schema, name))),
            missing(format!(
                "there is no sequence {name:?} in the schema {schema:?}"
            )),
        ),
        Counter::Column(column) => (
            sequence_of(schema, column),
            Error::new(
                ErrorKind::NotFound,
                format!("{column} is no identity column, and its default is not a plain nextval"),
            )
            .with_remedy("if the other writers use a sequence or a table, name that as the source"),
        ),
    };
    let mut statements = vec![draw(&sequence, request)];
    if request.count > 0 {
        statements.push(format!(
            "SELECT concat('flushed ', {FORCE_LOG_FLUSH}, {DURABLY}) AS line"
        ));
    }
    let lines = server.transact(session, statements).await;
    let lines = lines.map_err(needs(
        "USAGE on the schema, and to call pg_logical_emit_message".into(),
    ))?;
    Ok(read_draw(&lines, absent)?)
}

/// With a schema for each tenant, the store's own schema may hold the wrong one of many.
async fn check_unambiguous(
    server: &Postgres,
    session: &mut Session,
    name: &str,
) -> Result<(), Fault> {
    let select = format!(
        "SELECT 'schema ' || nspname AS line FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace \
         WHERE relname = {} AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't' \
             AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY nspname LIMIT 5",
        literal(name)
    );
    let lines = server.transact(session, vec![select]).await?;
    let schemas = Vec::from_iter(lines_of(&lines, "schema").map(|it| it.rest()));
    let error = match schemas[..] {
        [] => return Ok(()),
        [only] if only == server.schema => return Ok(()),
        [other] => missing(format!(
            "{name:?} is in the schema {other:?}, not in {:?}",
            server.schema
        )),
        _ => Error::new(
            ErrorKind::InvalidInput,
            format!("{name:?} is in several schemas, among them {schemas:?}"),
        ),
    };
    Err(error
        .with_remedy("say which with the source's `schema`")
        .into())
}

/// The OID of the sequence that a plain INSERT takes this column's value from.
///
/// A default's sequence counts even if the column owns another. A default that does more than call
/// `nextval` gives none.
fn sequence_of(schema: &str, column: &Column) -> String {
    let table = literal(&qualified(schema, &column.table));
    format!(
        "(SELECT CASE WHEN NOT atthasdef THEN to_regclass(pg_get_serial_sequence({table}, attname)) \
             ELSE (SELECT refobjid::regclass FROM pg_attrdef AS d JOIN pg_depend \
                     ON classid = 'pg_attrdef'::regclass AND objid = d.oid \
                 WHERE adrelid = attrelid AND adnum = attnum AND refclassid = 'pg_class'::regclass \
                     AND pg_get_expr(adbin, adrelid) \
                         = format('nextval(''%s''::regclass)', replace(refobjid::regclass::text, '''', '''''')) \
                 LIMIT 1) END \
         FROM pg_attribute WHERE attrelid = to_regclass({table}) AND attname = {} AND NOT attisdropped)",
        literal(&column.name)
    )
}

/// Reads the sequence, then draws by the rule of [`Take::allowed`], unless it is not safe.
///
/// The server groups the values into runs. Within a run, the `base`, which is the `n`th value less
/// `n` increments, is constant. In
/// the same select list as `generate_series`, `nextval` would be called once too often.
fn draw(sequence: &str, request: Take) -> String {
    let Take {
        count,
        needed,
        limit,
        ..
    } = request;
    format!(
        "WITH state AS (\
             SELECT seqrelid, seqmax, seqincrement, seqcache, seqcycle, usable, \
                 relpersistence = 'p' AS is_logged, \
                 CASE WHEN usable THEN pg_sequence_last_value(seqrelid) END AS last \
             FROM pg_sequence JOIN pg_class AS c ON c.oid = seqrelid, \
                 has_sequence_privilege(seqrelid, 'USAGE') AS usable \
             WHERE seqrelid = {sequence}), \
         allowed AS (\
             SELECT seqrelid, seqincrement, (CASE WHEN last IS NULL THEN least({count}, 1) \
                 WHEN room < {needed} THEN 0 ELSE least({count}, room) END)::bigint AS count \
             FROM state, div(least({limit}, seqmax)::numeric - last, seqincrement) AS room \
             WHERE usable AND is_logged AND NOT seqcycle AND seqincrement > 0) \
         SELECT format('sequence %s %s %s %s %s %s %s %s', \
             usable, is_logged, seqcycle, last, seqmax, seqincrement, seqcache, seqrelid::regclass) AS line \
         FROM state UNION ALL (\
             SELECT format('run %s %s %s', base, min(n), max(n)) \
             FROM (SELECT n, nextval(seqrelid) - seqincrement * n AS base \
                 FROM (SELECT seqrelid, seqincrement, generate_series(0, count - 1) AS n FROM allowed) \
                     AS numbered) AS drawn \
             GROUP BY base HAVING count(*) = max(n) - min(n) + 1 ORDER BY min(n))"
    )
}

fn read_draw(lines: &[String], absent: Error) -> Result<Taken> {
    let mut state = line_of(lines, "sequence").map_err(|_| absent)?;
    let (is_usable, is_logged, cycles) = (state.flag(), state.flag(), state.flag());
    let (last, max) = (state.optional(), state.required()?);
    let increment = state.required()?;
    let before = CounterState::sequence(last, max, increment, state.required()?);
    let name = state.rest();
    let refuse = |problem: &str, remedy: String| {
        Err(
            Error::new(ErrorKind::Refused, format!("the sequence {name} {problem}"))
                .with_remedy(remedy),
        )
    };
    if !is_usable {
        let remedy = format!(
            "GRANT USAGE ON SEQUENCE {name} TO the role; INSERT on the table is not enough"
        );
        return refuse(
            "may not be used by this role, which lacks that privilege",
            remedy,
        );
    }
    if cycles {
        return refuse(
            "cycles, so its values repeat",
            format!("ALTER SEQUENCE {name} NO CYCLE"),
        );
    }
    if !is_logged {
        return refuse(
            "is unlogged, so a crash restarts it",
            format!("ALTER SEQUENCE {name} SET LOGGED"),
        );
    }
    let runs = lines_of(lines, "run").map(|mut run| {
        let (base, first, last): (i64, i64, i64) =
            (run.required()?, run.required()?, run.required()?);
        // The server has computed both values, so they cannot overflow.
        Ok(base + first * increment..=base + last * increment)
    });
    Ok(Taken::new(before, runs.collect::<Result<_>>()?))
}

/// A line on the table, if it exists, with the column's type, if that exists.
fn describe(schema: &str, column: &Column) -> String {
    format!(
        "SELECT format('relation %s %s %s', relkind IN ('r', 'p') AND relpersistence = 'p', \
             row_security_active(c.oid), \
             (SELECT CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) \
                     ELSE format_type(atttypid, atttypmod) END \
              FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid \
              WHERE attrelid = c.oid AND attname = {} AND NOT attisdropped)) AS line \
         FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace \
         WHERE nspname = {} AND relname = {}",
        literal(&column.name),
        literal(schema),
        literal(&column.table)
    )
}

struct Described {
    is_logged_table: bool,
    hides_rows: bool,
    /// The highest number that the column can hold.
    max: i64,
}

impl Described {
    fn read(lines: &[String], schema: &str, column: &Column) -> Result<Self> {
        let table = &column.table;
        let mut fields = line_of(lines, "relation").map_err(|_| {
            missing(format!(
                "there is no table {table:?} in the schema {schema:?}"
            ))
        })?;
        Ok(Self {
            is_logged_table: fields.flag(),
            hides_rows: fields.flag(),
            max: max_of_type(column, fields.rest())?,
        })
    }
}

/// Locks the counter's row, and adds to it.
async fn add(
    server: &Postgres,
    session: &mut Session,
    schema: &str,
    counter: &TableCounter,
    request: Take,
) -> Result<Taken, Fault> {
    let (table, column) = (
        qualified(schema, &counter.column.table),
        identifier(&counter.column.name),
    );
    let lines = server
        .transact(session, vec![describe(schema, &counter.column)])
        .await?;
    let described = Described::read(&lines, schema, &counter.column)?;
    if !described.is_logged_table {
        let problem = format!("{table} is unlogged or is no table, so a crash can set it back");
        let error = Error::new(ErrorKind::Refused, problem);
        return Err(error
            .with_remedy(format!("ALTER TABLE {table} SET LOGGED"))
            .into());
    }
    let row = counter
        .row
        .as_ref()
        .map_or("true".into(), |(column, value)| {
            format!("{}::text = {}", identifier(column), literal(value))
        });
    let mut statements = server.begin();
    // The row stays locked for a round trip, and a client that freezes must not keep it.
    let timeout_ms = server.options.timeout.as_millis();
    statements.push(format!(
        "SET LOCAL idle_in_transaction_session_timeout = {timeout_ms}"
    ));
    let value = format!("format('value %s', {column}) AS line");
    statements.push(format!(
        "SELECT {value} FROM {table} WHERE {row} LIMIT 2 FOR UPDATE"
    ));
    let needs_privileges = || needs(format!("SELECT and UPDATE on {table}"));
    let found = session.run(statements).await.map_err(needs_privileges())?;
    let addition = counter.addition(&found.lines, described.max, request)?;
    let update = addition.new_value().map(|new| {
        format!(
            "UPDATE {table} SET {column} = {new} WHERE {row} AND {column} = {} \
             RETURNING concat_ws(' ', 'value', {column}, {DURABLY}) AS line",
            addition.old_value
        )
    });
    let lines = run_and_commit(session, Vec::from_iter(update)).await;
    Ok(addition.confirm(&lines.map_err(needs_privileges())?)?)
}
