//! PostgreSQL's sequences and columns, from its catalogs alone. Pure.
//!
//! The catalogs are read with subqueries on their indexes. The plan of a join would depend on
//! statistics, which are stale after just the kind of restore that leaves sequences behind.

use std::collections::{HashMap, HashSet};

use id_core::Result;
use id_sql::internal::postgres::{
    DEPENDENCIES, base_type, default_of, literal, owned_sequence, qualified, sequence_of,
    sequences_named_by_text,
};
use id_sql::internal::{Fields, lines_of};

use super::key::{Counter, Kind};
use super::pairing::{Catalog, Column, Sequence, Source};
use super::server::name;

/// Lower OIDs are the server's own.
const FIRST_USER_OID: u32 = 16_384;

pub(super) fn queries(table_to_pair: Option<&str>) -> Vec<String> {
    let columns = select_columns(table_to_pair);
    vec![select_sequences(), columns, select_references()]
}

fn hex(name: &str) -> String {
    format!("upper(encode(convert_to({name}::text, 'UTF8'), 'hex'))")
}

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
        "SELECT format('sequence %s %s %s %s %s %s %s %s %s %s %s', seqrelid, {}, \
             seqcache > 1, seqstart, seqincrement, seqmin, seqmax, seqcycle, \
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
fn select_columns(table_to_pair: Option<&str>) -> String {
    let to_pair = table_to_pair.map_or("NULL".into(), literal);
    let is_to_pair =
        format!("attrelid = ANY (ARRAY(SELECT oid FROM pg_class WHERE relname = {to_pair}))");
    let candidates = format!(
        "SELECT attrelid, attnum FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped \
             AND (atthasdef OR attidentity <> '' OR {is_to_pair} \
                 OR atttypid = ANY (ARRAY(SELECT oid FROM pg_type WHERE typdefaultbin IS NOT NULL))) \
         UNION SELECT refobjid, refobjsubid FROM pg_sequence, LATERAL (SELECT * FROM pg_depend \
             WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype = 'a' LIMIT 1) AS owner \
         UNION SELECT indrelid, indkey[0] FROM pg_index \
             WHERE indisprimary AND indnkeyatts = 1 AND indrelid >= {FIRST_USER_OID}"
    );
    let perhaps = format!(
        "CASE WHEN sequence IS NULL THEN (SELECT coalesce((SELECT named.oid {} AND relnamespace = {} LIMIT 1), {}) FROM {}) END",
        sequences_named_by_text(),
        of_relation("a.attrelid", "relnamespace"),
        owned_sequence("a"),
        default_of("a")
    );
    let computed_from = format!(
        "CASE WHEN sequence IS NULL THEN (SELECT (SELECT refobjid {DEPENDENCIES} LIMIT 1) FROM {}) END",
        default_of("a")
    );
    let cast = format!(
        "(SELECT CASE WHEN text ~ {} THEN 'smallint' WHEN text ~ {} THEN 'integer' END FROM {})",
        literal(r"^int2\(|\)::smallint\M"),
        literal(r"^int4\(|\)::integer\M"),
        default_of("key")
    );
    format!(
        "SELECT format('column %s %s %s %s %s %s %s %s %s %s %s %s', attrelid, {}, {}, sequence, perhaps, \
             computed_from, {cast}, is_primary IS NOT NULL, is_primary, \
             {} AND has_column_privilege(attrelid, attnum, 'SELECT'), row_security_active(attrelid), {}) AS line \
         FROM (SELECT *, {perhaps} AS perhaps, {computed_from} AS computed_from, (SELECT bool_or(indisprimary) FROM pg_index \
                 WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1 AND indkey[0] = attnum \
                     AND indpred IS NULL) AS is_primary \
             FROM (SELECT a.*, {} AS sequence FROM ({candidates}) AS candidate, LATERAL (\
                 SELECT attrelid, attnum, attname, atttypid, atttypmod, attinhcount, atthasdef, attidentity, attgenerated \
                 FROM pg_attribute WHERE attrelid = candidate.attrelid AND attnum = candidate.attnum LIMIT 1) AS a \
             OFFSET 0) AS a OFFSET 0) AS key \
         WHERE (coalesce(sequence, perhaps, computed_from) IS NOT NULL OR is_primary OR {is_to_pair}) AND {} \
             AND (attinhcount = 0 OR NOT EXISTS (\
                 SELECT FROM pg_inherits WHERE inhrelid = key.attrelid AND key.sequence = (\
                     SELECT {} FROM pg_attribute AS parent \
                     WHERE parent.attrelid = inhparent AND parent.attname = key.attname)))",
        of_relation("attrelid", &names()),
        hex("attname"),
        of_relation("attrelid", "has_schema_privilege(relnamespace, 'USAGE')"),
        base_type("key"),
        sequence_of("a"),
        of_relation(
            "attrelid",
            "relkind IN ('r', 'p') AND relpersistence <> 't'"
        ),
        sequence_of("parent"),
    )
}

/// Each column of a foreign key, with the column that it refers to.
fn select_references() -> String {
    let root = |table: &str| format!("coalesce(pg_partition_root({table})::oid, {table})");
    format!(
        "SELECT format('reference %s %s %s %s %s %s', {}, {}, {}, {}, {}, {}) AS line \
         FROM pg_constraint, unnest(conkey, confkey) AS pair (from_number, to_number), \
             LATERAL (SELECT * FROM pg_attribute WHERE attrelid = conrelid AND attnum = from_number LIMIT 1) AS referrer, \
             LATERAL (SELECT * FROM pg_attribute WHERE attrelid = confrelid AND attnum = to_number LIMIT 1) AS key \
         WHERE contype = 'f' AND conparentid = 0 ORDER BY pg_constraint.oid",
        root("confrelid"),
        hex("key.attname"),
        root("conrelid"),
        hex("referrer.attname"),
        of_relation("conrelid", &names()),
        base_type("referrer"),
    )
}

/// A table's OID, and a column's name.
type Place = (u32, String);

struct Referrer<'a> {
    place: Place,
    schema: String,
    table: String,
    sql_type: &'a str,
}

pub(super) fn read(lines: &[String]) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    let mut counter_names = HashMap::<u32, String>::new();
    for mut fields in lines_of(lines, "sequence") {
        let oid = fields.required()?;
        let sequence = read_sequence(fields)?;
        counter_names.insert(oid, sequence.counter.name.clone());
        (catalog.sequences).insert(sequence.counter.name.clone(), sequence);
    }
    let mut referrers = HashMap::<Place, Vec<_>>::new();
    for mut fields in lines_of(lines, "reference") {
        let key = (fields.required()?, name(&mut fields)?);
        referrers.entry(key).or_default().push(Referrer {
            place: (fields.required()?, name(&mut fields)?),
            schema: name(&mut fields)?,
            table: name(&mut fields)?,
            sql_type: fields.rest(),
        });
    }
    for mut fields in lines_of(lines, "column") {
        let table = fields.required()?;
        let mut column = read_column(fields, &counter_names)?;
        add_referrers(&mut column, table, &referrers);
        catalog.columns.push(column);
    }
    Ok(catalog)
}

fn read_sequence(mut fields: Fields<'_>) -> Result<Sequence> {
    let schema = name(&mut fields)?;
    let sequence = name(&mut fields)?;
    let counter = Counter {
        name: qualified(&schema, &sequence),
        kind: Kind::PostgresSequence {
            is_cached: fields.flag(),
        },
        start: fields.required()?,
        step: fields.required()?,
        min: fields.required()?,
        max: fields.required()?,
        cycles: fields.flag(),
        may_select: fields.flag(),
        may_draw: fields.flag(),
        may_alter: fields.flag(),
    };
    Ok(Sequence {
        schema,
        name: sequence,
        counter,
        hindrance: None,
    })
}

fn read_column(mut fields: Fields<'_>, counter_names: &HashMap<u32, String>) -> Result<Column> {
    let schema = name(&mut fields)?;
    let table = name(&mut fields)?;
    let column = name(&mut fields)?;
    // A sequence that was created between the two queries is not known.
    let mut sequence = || counter_names.get(&fields.optional()?).cloned();
    let source = match (sequence(), sequence(), sequence()) {
        (Some(certain), ..) => Source::Sequence(certain),
        (_, _, Some(used)) => Source::Computed(used),
        (_, Some(perhaps), _) => Source::Perhaps(perhaps),
        _ => Source::Unknown,
    };
    let cast = Some(fields.word()).filter(|sql_type| !sql_type.is_empty());
    let holders = cast.map(|sql_type| ("the cast in its default".into(), sql_type.into()));
    let is_unique = fields.flag();
    let is_primary_key = fields.flag();
    let hindrance = match (fields.flag(), fields.flag()) {
        (false, _) => Some("the role needs SELECT on the column, and USAGE on its schema"),
        (true, true) => Some("row security hides rows from the role"),
        (true, false) => None,
    };
    Ok(Column {
        schema,
        table,
        name: column,
        sql_type: fields.rest().into(),
        source,
        is_unique,
        is_primary_key,
        holders: Vec::from_iter(holders),
        hindrance: hindrance.map(String::from),
    })
}

/// Adds each column of another type that refers to this one, through any chain of foreign keys.
fn add_referrers(column: &mut Column, table: u32, referrers: &HashMap<Place, Vec<Referrer<'_>>>) {
    let start = (table, column.name.clone());
    let mut seen = HashSet::from([&start]);
    let mut to_visit = vec![&start];
    while let Some(place) = to_visit.pop() {
        let found = referrers.get(place).into_iter().flatten();
        for referrer in found.filter(|referrer| seen.insert(&referrer.place)) {
            to_visit.push(&referrer.place);
            if referrer.sql_type == column.sql_type {
                continue;
            }
            let mut holder = format!("{}.{}", referrer.table, referrer.place.1);
            if referrer.schema != column.schema {
                holder = format!("{}.{holder}", referrer.schema);
            }
            column.holders.push((holder, referrer.sql_type.into()));
        }
    }
}
