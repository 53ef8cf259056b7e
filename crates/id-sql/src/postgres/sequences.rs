//! Drawing from another application's sequence, on PostgreSQL.

use id_core::external::{CounterState, Take, Taken};
use id_core::store::ServerRun;
use id_core::{Error, ErrorKind, Result};

use super::catalog::sequence_of;
use super::quoting::{literal, qualified};
use super::server::{DURABLY, Postgres};
use crate::fault::Fault;
use crate::lines::{Fields, line_of, lines_of};
use crate::session::Session;
use crate::source::columns::Column;
use crate::source::errors::needs;

/// Makes sure that the transaction writes to the log, so that its commit flushes the log.
///
/// A sequence logs 32 values ahead. If another open transaction did that, our `nextval` logs
/// nothing, its commit flushes nothing, and after a crash the same values are given again.
const FORCE_LOG_FLUSH: &str = "pg_logical_emit_message(true, 'id', ''::text)";

/// The OID of the sequence with this name.
pub(super) fn named(schema: &str, name: &str) -> String {
    format!("to_regclass({})", literal(&qualified(schema, name)))
}

/// The OID of the column's sequence.
pub(super) fn of_column(schema: &str, column: &Column) -> String {
    format!(
        "(SELECT {} FROM pg_attribute AS a WHERE attrelid = {} AND attname = {} AND NOT attisdropped)",
        sequence_of("a"),
        named(schema, &column.table),
        literal(&column.name)
    )
}

/// `sequence` is SQL for its OID. Returns `None` if there is no such sequence.
pub(super) async fn take(
    server: &Postgres,
    session: &mut Session,
    sequence: &str,
    request: Take,
) -> Result<Option<Taken>, Fault> {
    let mut statements = vec![draw(sequence, request)];
    statements.extend(server.select_run());
    if request.count > 0 {
        statements.push(format!(
            "SELECT concat('flushed ', {FORCE_LOG_FLUSH}, {DURABLY}) AS line"
        ));
    }
    let lines = server.transact(session, statements).await;
    let lines = lines.map_err(needs(
        "USAGE on the schema, and to call pg_logical_emit_message".into(),
    ))?;
    let run = server.run_in(&lines)?;
    let state = line_of(&lines, "sequence").ok();
    Ok(state
        .map(|state| read_draw(state, &lines, run))
        .transpose()?)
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
             SELECT seqrelid, seqmax, seqincrement, seqcache, seqstart, seqcycle, usable, \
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
         SELECT format('sequence %s %s %s %s %s %s %s %s %s', \
             usable, is_logged, seqcycle, last, seqmax, seqincrement, seqcache, seqstart, \
             seqrelid::regclass) AS line \
         FROM state UNION ALL (\
             SELECT format('run %s %s %s', base, min(n), max(n)) \
             FROM (SELECT n, nextval(seqrelid) - seqincrement * n AS base \
                 FROM (SELECT seqrelid, seqincrement, generate_series(0, count - 1) AS n FROM allowed) \
                     AS numbered) AS drawn \
             GROUP BY base HAVING count(*) = max(n) - min(n) + 1 ORDER BY min(n))"
    )
}

fn read_draw(mut state: Fields<'_>, lines: &[String], run: Option<ServerRun>) -> Result<Taken> {
    let is_usable = state.flag();
    let is_logged = state.flag();
    let cycles = state.flag();
    let last = state.optional();
    let max = state.required()?;
    let increment = state.required()?;
    let cache = state.required()?;
    let before = CounterState::sequence(last, max, increment, cache);
    let before = before.with_start(state.required()?).with_run(run);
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
