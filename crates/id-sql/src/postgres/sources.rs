//! Another application's counter on PostgreSQL: finding it, and the keys that it must be past.

use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::{Durability, Error, ErrorKind};

use super::audit::standby_checks;
use super::catalog::Steps;
use super::quoting::{identifier, literal};
use super::sequences;
use super::server::{Postgres, select_if};
use super::tables::{self, End};
use crate::dialect::has_any;
use crate::fault::{Blame, Fault};
use crate::lines::lines_of;
use crate::progress::Progress;
use crate::session::Session;
use crate::source::errors::{missing, under_row_security};
use crate::source::location::{Counter, Location};

pub(super) async fn inspect(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
) -> Result<Inspection, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    if at.schema.is_none() {
        check_unambiguous(server, session, at.counter.relation()).await?;
    }
    warn_if_wrongly_guarded(server, session).await?;
    let mut max_key = i64::MAX;
    let mut hidden = Vec::new();
    for keys in &at.keys {
        let described = tables::describe(server, session, schema, keys).await?;
        max_key = max_key.min(described.max);
        if described.hides_rows && at.checks_keys {
            tracing::warn!(
                "row security may hide the largest key of {keys}, so a wrong scheme can go unnoticed"
            );
            hidden.push(&keys.table);
        }
    }
    let is_columns_own = matches!(at.counter, Counter::Column(_));
    let mut inspection = match read_keys(server, session, at, max_key).await {
        Err(fault)
            if fault.blame == Blame::TooSlow && is_columns_own && !fault.may_have_committed =>
        {
            let mut unread = Inspection::new(look(server, session, at).await?).keys(None, max_key);
            unread.has_unread_keys = true;
            unread
        }
        Err(fault) if !hidden.is_empty() => {
            return Err(under_row_security(hidden[0], ", or call `unchecked`")(
                fault,
            ));
        }
        inspection => inspection?,
    };
    inspection.is_columns_own = is_columns_own;
    Ok(inspection)
}

/// The counter comes last. Read after it, a key could rightly be above it.
async fn read_keys(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
    max_key: i64,
) -> Result<Inspection, Fault> {
    let largest = largest_key(server, session, at, None).await?;
    let counter = look(server, session, at).await?;
    let Some(ahead) = values_ahead(&counter).filter(|_| largest > counter.last) else {
        return Ok(Inspection::new(counter).keys(largest, max_key));
    };
    let largest_own = largest_key(server, session, at, Some(&ahead)).await?;
    let limiting_key = if largest_own > counter.last {
        limiting_key(server, session, at, &counter, max_key).await?
    } else {
        None
    };
    let mut inspection = Inspection::new(look(server, session, at).await?).keys(largest, max_key);
    inspection.limiting_key = limiting_key;
    Ok(inspection.with_largest_own_key(largest_own))
}

/// The nearest key ahead of a sequence, if the one of each column only marks its end.
async fn limiting_key(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
    counter: &CounterState,
    max_key: i64,
) -> Result<Option<i64>, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    let sequence = match &at.counter {
        Counter::Sequence(name) => sequences::named(schema, name),
        Counter::Column(column) => sequences::of_column(schema, column),
        Counter::Table(_) => return Ok(None),
    };
    let (Some(last), Some(step)) = (counter.last, counter.increment) else {
        return Ok(None);
    };
    let steps = Steps {
        min: format!("(SELECT seqmin FROM pg_sequence WHERE seqrelid = {sequence})"),
        max: counter.max.to_string(),
        increment: step.to_string(),
        sample: last.to_string(),
    };
    let mut limits = Vec::new();
    for keys in &at.keys {
        let column = identifier(&keys.name);
        let is_own = steps.could_give(&column);
        // The position is read again, since the keys that were given meanwhile are not ahead.
        let is_ahead =
            format!("{is_own} AND {column} > (SELECT pg_sequence_last_value({sequence}))");
        let nearest = tables::find_key(server, session, schema, keys, End::Smallest, &is_ahead);
        let Some(nearest) = nearest.await? else {
            continue;
        };
        let first_key = tables::find_key(server, session, schema, keys, End::Smallest, &is_own);
        let progress = Progress {
            start: counter.start.into(),
            step: step.into(),
            end: counter.max.min(max_key).into(),
            next: i128::from(last) + i128::from(step),
            first_key: first_key.await?.map(i128::from),
        };
        if !progress.is_limited_by(nearest.into()) {
            return Ok(None);
        }
        limits.push(nearest);
    }
    Ok(limits.into_iter().min())
}

async fn look(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
) -> Result<CounterState, Fault> {
    Ok(take(server, session, at, Take::new(0, 0, 0)).await?.before)
}

/// The largest of the keys that are checked, or of those `among` some values.
pub(super) async fn largest_key(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
    among: Option<&Steps>,
) -> Result<Option<i64>, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    let mut largest = None;
    for keys in at.keys.iter().filter(|_| at.checks_keys) {
        let condition = among.map_or("TRUE".into(), |it| it.could_give(&identifier(&keys.name)));
        let key = tables::find_key(server, session, schema, keys, End::Largest, &condition);
        largest = largest.max(key.await?);
    }
    Ok(largest)
}

/// The values that an ascending sequence can still give. One that shows no last value may have been
/// restarted on any step.
fn values_ahead(counter: &CounterState) -> Option<Steps> {
    let increment = counter.increment.filter(|&increment| increment > 0)?;
    let last = counter.last.unwrap_or(0);
    Some(Steps {
        min: last.to_string(),
        max: counter.max.to_string(),
        increment: counter.last.map_or(1, |_| increment).to_string(),
        sample: last.to_string(),
    })
}

pub(super) async fn take(
    server: &Postgres,
    session: &mut Session,
    at: &Location,
    request: Take,
) -> Result<Taken, Fault> {
    let schema = at.schema.as_ref().unwrap_or(&server.schema);
    match &at.counter {
        Counter::Table(table) => tables::add(server, session, schema, table, request).await,
        Counter::Sequence(name) => {
            let sequence = sequences::named(schema, name);
            let taken = sequences::take(server, session, &sequence, request).await?;
            let absent = || {
                missing(format!(
                    "there is no sequence {name:?} in the schema {schema:?}"
                ))
            };
            Ok(taken.ok_or_else(absent)?)
        }
        Counter::Column(column) => {
            let sequence = sequences::of_column(schema, column);
            if let Some(taken) = sequences::take(server, session, &sequence, request).await? {
                return Ok(taken);
            }
            tables::describe(server, session, schema, column).await?;
            let problem = format!(
                "{column} has no sequence for certain: it is no identity column, and its default is \
                 not a plain nextval"
            );
            let remedy = "if the other writers use a sequence or a table, name that as the source. \
                          `idctl keys` shows a sequence that seems to be the column's";
            Err(Error::new(ErrorKind::NotFound, problem)
                .with_remedy(remedy)
                .into())
        }
    }
}

/// A guarded store's audit is silent about a standby, but only our own counters are guarded.
async fn warn_if_wrongly_guarded(server: &Postgres, session: &mut Session) -> Result<(), Fault> {
    if server.options.durability == Durability::Guarded
        && has_any(session, standby_checks(), select_if).await?
    {
        tracing::warn!(
            "the server seems to have an asynchronous standby, and durability=guarded does not \
             cover ExternalIds, whose IDs can repeat if it is promoted; leave the durability \
             out, or replicate synchronously"
        );
    }
    Ok(())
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
    let schemas = Vec::from_iter(lines_of(&lines, "schema").map(|fields| fields.rest()));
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
        .with_remedy("say which with the source's `schema`, as in `ExternalIds::open(store.column(..).schema(..), \
             Scheme::Plain)` on a PostgresStore or SqlxStore")
        .into())
}
