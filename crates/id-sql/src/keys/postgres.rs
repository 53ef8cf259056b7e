//! The statements for PostgreSQL's sequences.

use std::collections::HashMap;
use std::time::Duration;

use id_core::Result;
use id_core::store::async_trait;

use super::key::{Counter, Key};
use super::server::{Link, Ran, Server, name};
use crate::dialect::lock_slice;
use crate::lines::{Fields, lines_of};
use crate::postgres::catalog::{Steps, base_type, default_sequence};
use crate::postgres::quoting::{identifier, literal, qualified};
use crate::postgres::server::begin;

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

    async fn list(&self, link: &mut Link, _schema: Option<&str>) -> Result<Vec<Key>> {
        // One schema's sequence can serve another's table, so all are listed.
        let queries = vec![select_sequences(), select_columns(), select_references()];
        read_keys(&link.ask(self, queries).await?)
    }

    fn select_largest(&self, index: usize, key: &Key, column: &str) -> String {
        let counter = &key.counter;
        let steps = Steps {
            min: counter.min.to_string(),
            max: counter.max.to_string(),
            increment: counter.step.to_string(),
            sample: match next_value(counter).filter(|_| counter.step.abs() > 1) {
                Some(next) => format!("coalesce({next}, {})", counter.start),
                None => counter.start.to_string(),
            },
        };
        let furthest = if counter.step > 0 { "max" } else { "min" };
        let column = identifier(column);
        format!(
            "SELECT format('largest {index} %s', {furthest}({column})::bigint) AS line FROM {} WHERE {}",
            qualified(&key.schema, &key.table),
            steps.could_give(&column)
        )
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
                    ran => return Ok(ran.map(drop)),
                }
            }
        }
        let ran = link
            .run(self.raise_as_owner(key, past), 2 * self.timeout)
            .await?;
        Ok(ran.map(drop))
    }

    /// The ALTER changes no setting. Its lock keeps every `nextval` out from the reading to the
    /// `setval`, which could otherwise set the sequence back.
    fn raise_as_owner(&self, key: &Key, past: i128) -> Vec<String> {
        let sequence = &key.counter.name;
        let not_beyond = if key.counter.step > 0 { "<=" } else { ">=" };
        vec![
            "BEGIN".into(),
            format!(
                "SET LOCAL lock_timeout = {}",
                lock_slice(self.timeout).as_millis()
            ),
            format!("SET LOCAL statement_timeout = {}", self.timeout.as_millis()),
            format!("ALTER SEQUENCE {sequence} NO CYCLE"),
            format!(
                "SELECT pg_catalog.setval(tableoid::regclass, '{past}')::text AS line FROM {sequence} \
                 WHERE last_value {not_beyond} {past}"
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

fn hex(name: &str) -> String {
    format!("upper(encode(convert_to({name}::text, 'UTF8'), 'hex'))")
}

/// The catalogs are read with subqueries on their indexes. The plan of a join would depend on
/// statistics, which are stale after just the kind of restore that leaves sequences behind.
fn of_relation(oid: &str, expression: &str) -> String {
    format!("(SELECT {expression} FROM pg_class AS relation WHERE relation.oid = {oid})")
}

/// The schema's name and the relation's, as two fields, inside [`of_relation`].
fn names() -> String {
    let schema = "(SELECT nspname FROM pg_namespace WHERE oid = relnamespace)";
    format!("{} || ' ' || {}", hex(schema), hex("relname"))
}

fn select_sequences() -> String {
    let reaches = of_relation("seqrelid", "has_schema_privilege(relnamespace, 'USAGE')");
    format!(
        "SELECT format('sequence %s %s %s %s %s %s %s %s %s %s', seqrelid, {}, \
             seqstart, seqincrement, seqmin, seqmax, seqcycle, \
             {reaches} AND has_sequence_privilege(seqrelid, 'SELECT'), \
             {reaches} AND has_sequence_privilege(seqrelid, 'USAGE'), {reaches} AND {}) AS line \
         FROM pg_sequence WHERE {}",
        of_relation("seqrelid", &names()),
        of_relation("seqrelid", "pg_has_role(relowner, 'USAGE')"),
        of_relation("seqrelid", "relpersistence <> 't'"),
    )
}

/// A partition or an heir that draws from its parent's sequence is left out, since a scan of the
/// parent covers it.
fn select_columns() -> String {
    format!(
        "SELECT format('column %s %s %s %s %s %s %s', sequence, attrelid, {}, {}, \
             {} AND has_column_privilege(attrelid, attnum, 'SELECT'), row_security_active(attrelid), {}) AS line \
         FROM (SELECT attrelid, attnum, attname, atttypid, atttypmod, attinhcount, {} AS sequence \
             FROM pg_attribute AS a WHERE attnum > 0 AND NOT attisdropped \
                 AND (atthasdef OR attidentity <> '' OR atttypid = ANY (ARRAY(\
                     SELECT oid FROM pg_type WHERE typdefaultbin IS NOT NULL))) OFFSET 0) AS key \
         WHERE sequence IS NOT NULL AND {} AND (attinhcount = 0 OR NOT EXISTS (\
             SELECT FROM pg_inherits WHERE inhrelid = key.attrelid AND key.sequence = (\
                 SELECT {} FROM pg_attribute AS parent \
                 WHERE parent.attrelid = inhparent AND parent.attname = key.attname)))",
        of_relation("attrelid", &names()),
        hex("attname"),
        of_relation("attrelid", "has_schema_privilege(relnamespace, 'USAGE')"),
        base_type("key"),
        default_sequence("a"),
        of_relation(
            "attrelid",
            "relkind IN ('r', 'p') AND relpersistence <> 't'"
        ),
        default_sequence("parent"),
    )
}

/// Each column of a foreign key whose type differs from that of the column that it refers to.
fn select_references() -> String {
    format!(
        "SELECT format('reference %s %s %s %s %s', coalesce(pg_partition_root(confrelid)::oid, confrelid), \
             {}, {}, {}, {}) AS line \
         FROM pg_constraint, unnest(conkey, confkey) AS pair (from_number, to_number), \
             LATERAL (SELECT * FROM pg_attribute WHERE attrelid = conrelid AND attnum = from_number LIMIT 1) AS referrer, \
             LATERAL (SELECT * FROM pg_attribute WHERE attrelid = confrelid AND attnum = to_number LIMIT 1) AS key \
         WHERE contype = 'f' AND conparentid = 0 \
             AND (referrer.atttypid, referrer.atttypmod) <> (key.atttypid, key.atttypmod) \
         ORDER BY pg_constraint.oid",
        hex("key.attname"),
        of_relation("conrelid", &names()),
        hex("referrer.attname"),
        base_type("referrer"),
    )
}

fn read_keys(lines: &[String]) -> Result<Vec<Key>> {
    let mut sequences = HashMap::<u32, _>::new();
    for mut fields in lines_of(lines, "sequence") {
        sequences.insert(fields.required()?, fields);
    }
    let mut references = HashMap::<(u32, String), Vec<_>>::new();
    for mut fields in lines_of(lines, "reference") {
        let key = (fields.required()?, name(&mut fields)?);
        references.entry(key).or_default().push(fields);
    }
    let mut unnamed = sequences.clone();
    let mut keys = Vec::new();
    for mut fields in lines_of(lines, "column") {
        let sequence = fields.required()?;
        // It was created between the two queries.
        let Some(&of_sequence) = sequences.get(&sequence) else {
            continue;
        };
        let table = fields.required()?;
        let Some(mut key) = read_column(read_sequence(of_sequence)?.counter, fields)? else {
            continue;
        };
        unnamed.remove(&sequence);
        let column = key.column.clone().unwrap_or_default();
        for reference in references.remove(&(table, column)).unwrap_or_default() {
            limit_by_reference(&mut key, reference)?;
        }
        keys.push(key);
    }
    for fields in unnamed.into_values() {
        keys.push(read_sequence(fields)?);
    }
    Ok(keys)
}

fn read_sequence(mut fields: Fields<'_>) -> Result<Key> {
    let schema = name(&mut fields)?;
    let sequence = name(&mut fields)?;
    let counter = Counter {
        name: qualified(&schema, &sequence),
        start: fields.required()?,
        step: fields.required()?,
        min: fields.required()?,
        max: fields.required()?,
        cycles: fields.flag(),
        may_select: fields.flag(),
        may_draw: fields.flag(),
        may_alter: fields.flag(),
    };
    Ok(Key {
        schema,
        table: sequence,
        column: None,
        limit: counter.end(),
        counter,
        note: Some("a sequence that is no key column's default".into()),
        hindrance: None,
    })
}

/// `None` for a column of text, or of another type that is not for whole numbers.
fn read_column(counter: Counter, mut fields: Fields<'_>) -> Result<Option<Key>> {
    let mut key = Key {
        schema: name(&mut fields)?,
        table: name(&mut fields)?,
        column: Some(name(&mut fields)?),
        limit: counter.end(),
        counter,
        note: None,
        hindrance: None,
    };
    let may_select = fields.flag();
    let hides_rows = fields.flag();
    let Some(end) = key.counter.end_of_type(fields.rest()) else {
        return Ok(None);
    };
    key.narrow(end);
    if !may_select {
        key.hindrance = Some("the role needs SELECT on the column, and USAGE on its schema".into());
    } else if hides_rows {
        key.hindrance = Some("row security hides rows from the role".into());
    }
    Ok(Some(key))
}

fn limit_by_reference(key: &mut Key, mut fields: Fields<'_>) -> Result<()> {
    let schema = name(&mut fields)?;
    let mut place = format!("{}.{}", name(&mut fields)?, name(&mut fields)?);
    if schema != key.schema {
        place = format!("{schema}.{place}");
    }
    if let Some(end) = key.counter.end_of_type(fields.rest())
        && key.narrow(end)
    {
        key.note = Some(format!("limited by {place}"));
    }
    Ok(())
}
