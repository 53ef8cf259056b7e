//! Another application's tables on PostgreSQL: their keys, and a counter in one of them.

use id_core::external::{Take, Taken};
use id_core::store::Finding;
use id_core::{Error, ErrorKind, Result};

use super::catalog::{base_type, relation, unlogged_part};
use super::quoting::{identifier, literal, qualified};
use super::server::{DURABLY, Postgres, run_and_commit};
use crate::fault::Fault;
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::columns::{Column, RowValue, TableCounter, largest_key, max_of_type};
use crate::source::errors::{missing, needs, of_key_check, under_row_security};

/// What the catalog says about a column and its table.
pub(super) struct Described {
    is_table: bool,
    is_logged: bool,
    /// The name of a partition that a crash empties.
    unlogged_part: Option<String>,
    pub hides_rows: bool,
    /// The highest number that the column can hold.
    pub max: i64,
}

/// Fails, and says which, if the table or the column does not exist.
pub(super) async fn describe(
    server: &Postgres,
    session: &mut Session,
    schema: &str,
    column: &Column,
) -> Result<Described, Fault> {
    let table = &column.table;
    let oid = relation(schema, table);
    let statements = vec![format!(
        "SELECT format('relation %s %s %s %s', relkind IN ('r', 'p'), relpersistence = 'p', \
                 row_security_active(c.oid), \
                 (SELECT {} FROM pg_attribute AS a \
                  WHERE attrelid = c.oid AND attname = {} AND NOT attisdropped)) AS line \
             FROM pg_class AS c WHERE c.oid = {oid} \
             UNION ALL SELECT 'unlogged ' || name FROM (SELECT {} AS name) AS part WHERE name IS NOT NULL",
        base_type("a"),
        literal(&column.name),
        unlogged_part(&oid)
    )];
    let lines = server.transact(session, statements).await?;
    let no_table = |_| {
        missing(format!(
            "there is no table {table:?} in the schema {schema:?}"
        ))
    };
    let mut fields = line_of(&lines, "relation").map_err(no_table)?;
    Ok(Described {
        is_table: fields.flag(),
        is_logged: fields.flag(),
        unlogged_part: lines_of(&lines, "unlogged")
            .next()
            .map(|name| name.rest().into()),
        hides_rows: fields.flag(),
        max: max_of_type(column, fields.rest())?,
    })
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Smallest,
    Largest,
}

/// One end of the keys for which `condition` holds.
pub(super) async fn find_key(
    server: &Postgres,
    session: &mut Session,
    schema: &str,
    keys: &Column,
    end: End,
    condition: &str,
) -> Result<Option<i64>, Fault> {
    let limit_ms = server.options.timeout.as_millis().div_ceil(2);
    let function = match end {
        End::Smallest => "min",
        End::Largest => "max",
    };
    let statements = vec![
        format!("SET LOCAL statement_timeout = {limit_ms}"),
        format!(
            "SELECT format('key %s', {function}({})) AS line FROM {} WHERE {condition}",
            identifier(&keys.name),
            qualified(schema, &keys.table)
        ),
    ];
    let lines = server.transact(session, statements).await;
    Ok(largest_key(&lines.map_err(of_key_check(keys))?)?)
}

impl Described {
    fn check_that_it_survives_a_crash(&self, server: &Postgres, table: &str) -> Result<()> {
        let refused = |problem: String| Error::new(ErrorKind::Refused, problem);
        if !self.is_table {
            let problem = format!("{table} is a view or the like, and only a table is supported");
            return Err(refused(problem).with_remedy("name the table that holds the counter"));
        }
        let Some(part) = &self.unlogged_part else {
            return Ok(());
        };
        let problem = format!("{part} is unlogged, so a crash can set the counter back");
        let fix = format!("ALTER TABLE {part} SET LOGGED");
        if self.is_logged {
            // The counter's row may be in another partition.
            server
                .options
                .refuse_unless_accepted(&Finding::new(problem, fix))
        } else {
            Err(refused(problem).with_remedy(fix))
        }
    }
}

/// Locks the counter's row, and adds to it.
pub(super) async fn add(
    server: &Postgres,
    session: &mut Session,
    schema: &str,
    counter: &TableCounter,
    request: Take,
) -> Result<Taken, Fault> {
    let table = qualified(schema, &counter.column.table);
    let column = identifier(&counter.column.name);
    let described = describe(server, session, schema, &counter.column).await?;
    described.check_that_it_survives_a_crash(server, &table)?;
    let row = counter.row_condition(|RowValue { column, value }| {
        format!("{}::text = {}", identifier(column), literal(value))
    });
    let explain = |mut fault| {
        if described.hides_rows {
            fault = under_row_security(&counter.column.table, "")(fault);
        }
        needs(format!("SELECT and UPDATE on {table}"))(fault)
    };
    let mut statements = server.begin(session);
    statements.extend(server.select_run());
    // The row stays locked for a round trip, and a client that freezes must not keep it.
    let timeout_ms = server.options.timeout.as_millis();
    statements.push(format!(
        "SET LOCAL idle_in_transaction_session_timeout = {timeout_ms}"
    ));
    statements.push(format!(
        "SELECT format('value %s', {column}) AS line FROM {table} WHERE {row} LIMIT 2 FOR UPDATE"
    ));
    let found = session.run(statements).await.map_err(explain)?.lines;
    let addition = counter.addition(&found, described.max, request, server.run_in(&found)?)?;
    let update = addition.new_value().map(|new| {
        format!(
            "UPDATE {table} SET {column} = {new} WHERE {row} AND {column} = {} \
             RETURNING concat_ws(' ', 'value', {column}, {DURABLY}) AS line",
            addition.old_value
        )
    });
    let lines = run_and_commit(session, Vec::from_iter(update)).await;
    Ok(addition.confirm(&lines.map_err(explain)?, true)?)
}
