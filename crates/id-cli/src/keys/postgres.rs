//! The statements for PostgreSQL's sequences.

use std::time::Duration;

use id_core::Result;
use id_core::store::async_trait;
use id_sql::internal::postgres::{Steps, begin, identifier, literal, qualified};
use id_sql::internal::{Link, Ran, lock_slice};

use super::key::{Counter, Key, Kind};
use super::pairing::Catalog;
use super::postgres_catalog;
use super::server::{Server, ask};
use crate::args::KeysArgs;

/// The widest gap that is closed by drawing values, which takes about a second and blocks nobody.
const MAX_DRAWN: i128 = 1_000_000;
const DRAWN_AT_ONCE: i128 = 50_000;

pub(super) struct Postgres {
    pub timeout: Duration,
}

#[async_trait]
impl Server for Postgres {
    fn look(&self, statements: Vec<String>, limit: Duration) -> Vec<String> {
        let read_only = vec!["SET TRANSACTION READ ONLY".into()];
        transaction([read_only, statements].concat(), limit)
    }

    async fn read_catalog(&self, link: &mut Link, request: &KeysArgs) -> Result<Catalog> {
        // One schema's sequence can serve another's table, so all are listed.
        let queries = postgres_catalog::queries(request.table_to_pair());
        postgres_catalog::read(&ask(self, link, queries).await?)
    }

    /// A statement's snapshot is older than its reading of the sequence.
    fn select_keys(&self, index: usize, key: &Key, column: &str) -> Vec<String> {
        let counter = &key.counter;
        let Counter { start, step, .. } = counter;
        let next = next_value(counter).map_or(start.to_string(), |next| {
            format!("coalesce({next}, {start})")
        });
        let has_gaps = step.abs() > 1;
        let steps = Steps {
            min: counter.min.to_string(),
            max: counter.max.to_string(),
            increment: step.to_string(),
            sample: if has_gaps { next.clone() } else { "0".into() },
        };
        let (first, last, beyond) = counter.order_in_sql();
        let column = identifier(column);
        let table = qualified(&key.schema, &key.table);
        let is_on_step = steps.could_give(&column);
        // Only a bigint lets the server use the index.
        let position = format!(
            "greatest({}, least({next} - {step}, {}))::bigint",
            i64::MIN,
            i64::MAX
        );
        let mut statements = vec![format!(
            "SELECT format('keys {index} %s %s %s', first, last, CASE WHEN last {beyond} {position} THEN (\
                 SELECT {first}({column})::bigint FROM {table} \
                 WHERE {is_on_step} AND {column} {beyond} {position}) END) AS line \
             FROM (SELECT {first}({column})::bigint AS first, {last}({column})::bigint AS last \
                 FROM {table} WHERE {is_on_step}) AS ends"
        )];
        if has_gaps {
            statements.push(format!(
                "SELECT format('off-step {index} %s', {last}({column})::bigint) AS line \
                 FROM {table} WHERE {column} {beyond} {position} AND {} AND NOT {is_on_step}",
                steps.is_within_bounds(&column)
            ));
        }
        statements
    }

    fn select_next(&self, index: usize, key: &Key) -> Option<String> {
        let next = next_value(&key.counter)?;
        Some(format!("SELECT format('next {index} %s', {next}) AS line"))
    }

    fn may_raise(&self, key: &Key, next: i128, past: i128) -> bool {
        key.counter.may_alter || can_draw(&key.counter, next, past)
    }

    async fn raise(&self, link: &mut Link, key: &Key, next: i128, past: i128) -> Result<Ran<()>> {
        let counter = &key.counter;
        let must_empty_caches =
            counter.may_alter && counter.kind == Kind::PostgresSequence { is_cached: true };
        if can_draw(counter, next, past) {
            // The limit stops the drawing at the first value that is far enough, whoever else draws.
            let draw = format!(
                "SELECT 'drawn' AS line FROM (SELECT nextval({}) AS value \
                     FROM generate_series(1, {DRAWN_AT_ONCE})) AS drawn \
                 WHERE value {} {past} LIMIT 1",
                literal(&counter.name),
                if counter.step > 0 { ">=" } else { "<=" }
            );
            for _ in 0..MAX_DRAWN / DRAWN_AT_ONCE {
                let statements = transaction(vec![draw.clone()], self.timeout);
                match link.run(statements, self.timeout).await? {
                    Ok(lines) if lines.is_empty() => {}
                    Ok(_) if must_empty_caches => break,
                    ran => return Ok(ran.map(drop)),
                }
            }
        }
        let ran = link
            .run(self.raise_as_owner(key, next, past), 2 * self.timeout)
            .await?;
        Ok(ran.map(drop))
    }

    /// The ALTER changes no setting. Its lock keeps every `nextval` out from the reading to the
    /// `setval`, which could otherwise set the sequence back, and it empties every connection's cache.
    /// A sequence that stands further back than was seen may have been put there on purpose.
    fn raise_as_owner(&self, key: &Key, next: i128, past: i128) -> Vec<String> {
        let sequence = &key.counter.name;
        let position = next - key.counter.step;
        let cycle = if key.counter.cycles {
            "CYCLE"
        } else {
            "NO CYCLE"
        };
        vec![
            "BEGIN".into(),
            format!(
                "SET LOCAL lock_timeout = {}",
                lock_slice(self.timeout).as_millis()
            ),
            format!("SET LOCAL statement_timeout = {}", self.timeout.as_millis()),
            format!("ALTER SEQUENCE {sequence} {cycle}"),
            format!(
                "SELECT pg_catalog.setval(tableoid::regclass, '{past}')::text AS line FROM {sequence} \
                 WHERE last_value BETWEEN SYMMETRIC {position} AND {past}"
            ),
            "COMMIT".into(),
        ]
    }
}

/// A superuser must not call a function that someone has put on its search path, and compiling a
/// query on the catalogs takes longer than running it.
fn transaction(statements: Vec<String>, limit: Duration) -> Vec<String> {
    let settings = vec![
        format!("SET LOCAL statement_timeout = {}", limit.as_millis()),
        "SET LOCAL search_path = pg_catalog".into(),
        "SET LOCAL jit = off".into(),
    ];
    [
        begin(lock_slice(limit)),
        settings,
        statements,
        vec!["COMMIT".into()],
    ]
    .concat()
}

fn can_draw(counter: &Counter, next: i128, past: i128) -> bool {
    counter.may_draw && (past - next) / counter.step < MAX_DRAWN
}

/// An expression for the next value. With `USAGE` alone, it is NULL until the sequence is used.
fn next_value(counter: &Counter) -> Option<String> {
    let Counter { name, step, .. } = counter;
    if counter.may_select {
        return Some(format!(
            "(SELECT last_value::numeric + CASE WHEN is_called THEN {step} ELSE 0 END FROM {name})"
        ));
    }
    let last = format!("pg_sequence_last_value({})", literal(name));
    counter
        .may_draw
        .then(|| format!("({last}::numeric + {step})"))
}
