//! What PostgreSQL's catalogs say about a column and its sequence, as SQL. Pure.
//!
//! Sources and `idctl keys` share these, so that they agree. None takes a lock on the table or needs
//! a privilege. `attribute` is the alias of a row of `pg_attribute`.
#![allow(missing_docs, missing_debug_implementations)]

use super::quoting::literal;

/// What `pg_get_expr` writes around a call of `nextval` that is only cast, as regular expressions.
const BEFORE_ARGUMENT: &str = r"^(?:int[248])?\(*nextval\(";
const AFTER_ARGUMENT: &str = r#"(?:\)|::[\w ."]+(?:\([\d,]+\))?)+$"#;

/// The OID of the sequence whose values the column takes, or NULL.
///
/// That is the one that its default calls, or else its domain's. Without a default, it is the one that
/// the column owns, for an identity or a trigger. A default that does more than call `nextval` and
/// cast the value gives none.
pub fn sequence_of(attribute: &str) -> String {
    let by_oid = format!("{BEFORE_ARGUMENT}'(?:[^']|'')+'::regclass{AFTER_ARGUMENT}");
    format!(
        "coalesce((SELECT CASE WHEN text ~ {} THEN (SELECT refobjid {DEPENDENCIES} LIMIT 1) \
             ELSE (SELECT min(named.oid) {} HAVING count(*) = 1) END FROM {}), \
         CASE WHEN NOT {attribute}.atthasdef THEN {} END)",
        literal(&by_oid),
        sequences_named_by_text(),
        default_of(attribute),
        owned_sequence(attribute)
    )
}

/// The column's default, or else its domain's, as the row `given` with its `text`. Given a table,
/// `pg_get_expr` would lock it, and only a generated column's expression names a column.
pub fn default_of(attribute: &str) -> String {
    format!(
        "(SELECT 'pg_attrdef'::regclass, oid, pg_get_expr(adbin, 0) FROM pg_attrdef \
             WHERE adrelid = {attribute}.attrelid AND adnum = {attribute}.attnum AND {attribute}.attgenerated = '' \
         UNION ALL SELECT 'pg_type'::regclass, oid, pg_get_expr(typdefaultbin, 0) FROM pg_type \
             WHERE oid = {attribute}.atttypid AND typdefaultbin IS NOT NULL AND NOT {attribute}.atthasdef \
         LIMIT 1) AS given (catalog, id, text)"
    )
}

/// The rest of a query for the relations that the [default](default_of) names by their OIDs.
pub const DEPENDENCIES: &str = "FROM pg_depend WHERE classid = given.catalog AND objid = given.id \
     AND refclassid = 'pg_class'::regclass AND deptype = 'n'";

/// The rest of a query for each sequence, as `named`, that a [default](default_of) such as
/// `nextval('s'::text)` can mean. Which of several it takes depends on each session's search path.
pub fn sequences_named_by_text() -> String {
    let name = r#"(?:"([^"']+)"|([^"'. ]+))"#;
    let by_text = format!(r"{BEFORE_ARGUMENT}\(+'(?:{name}\.)?{name}'{AFTER_ARGUMENT}");
    format!(
        "FROM regexp_match(given.text, {}) AS part, LATERAL (SELECT oid, relnamespace FROM pg_class \
             WHERE relname = coalesce(part[3], lower(part[4]))::name AND relkind = 'S' OFFSET 0) AS named \
         WHERE coalesce(relnamespace::regnamespace::text = quote_ident(coalesce(part[1], lower(part[2]))), true)",
        literal(&by_text)
    )
}

/// The OID of the sequence that the column owns, or NULL. A partition's identity is its root's.
pub fn owned_sequence(attribute: &str) -> String {
    let of_table = |table: &str| {
        format!(
            "(SELECT objid FROM pg_depend \
             WHERE refclassid = 'pg_class'::regclass AND refobjid = {table} \
                 AND refobjsubid = (SELECT owner.attnum FROM pg_attribute AS owner \
                     WHERE owner.attrelid = {table} AND owner.attname = {attribute}.attname) \
                 AND classid = 'pg_class'::regclass AND deptype IN ('a', 'i') \
                 AND (SELECT true FROM pg_sequence WHERE seqrelid = objid) \
             ORDER BY deptype DESC LIMIT 1)"
        )
    };
    format!(
        "coalesce({}, CASE WHEN {attribute}.attidentity <> '' THEN {} END)",
        of_table(&format!("{attribute}.attrelid")),
        of_table(&format!("pg_partition_root({attribute}.attrelid)::oid"))
    )
}

/// The name of the column's type, such as `numeric(19,2)`, beneath any domains.
pub fn base_type(attribute: &str) -> String {
    format!(
        "(WITH RECURSIVE layer (depth, type, modifier) AS (\
             SELECT 0, {attribute}.atttypid, {attribute}.atttypmod \
             UNION ALL SELECT depth + 1, typbasetype, typtypmod FROM layer, LATERAL (\
                 SELECT * FROM pg_type WHERE oid = type AND typtype = 'd' LIMIT 1) AS domain) \
         SELECT format_type(type, modifier) FROM layer ORDER BY depth DESC LIMIT 1)"
    )
}

/// The values that a sequence gives, as SQL expressions. Only constants let the server use an index
/// for the bounds.
pub struct Steps {
    pub min: String,
    pub max: String,
    pub increment: String,
    /// Any value on its step, such as its last.
    pub sample: String,
}

impl Steps {
    /// The condition that the sequence could give `key` itself. Other keys belong to another node.
    pub fn could_give(&self, key: &str) -> String {
        let Self {
            increment, sample, ..
        } = self;
        let is_within_bounds = self.is_within_bounds(key);
        format!("({is_within_bounds} AND mod({key}::numeric - ({sample}), {increment}) = 0)")
    }

    pub fn is_within_bounds(&self, key: &str) -> String {
        format!("{key} BETWEEN {} AND {}", self.min, self.max)
    }
}

/// The OID of a table or a sequence, or NULL. `to_regclass` would need `USAGE` on the schema.
pub(crate) fn relation(schema: &str, name: &str) -> String {
    format!(
        "(SELECT named.oid FROM pg_class AS named JOIN pg_namespace AS space ON space.oid = named.relnamespace \
         WHERE space.nspname = {} AND named.relname = {})",
        literal(schema),
        literal(name)
    )
}

/// The name of the table with this OID, or of a partition or child of it, that is unlogged, or NULL.
pub(crate) fn unlogged_part(oid: &str) -> String {
    format!(
        "(WITH RECURSIVE part (oid) AS (\
             SELECT {oid} UNION SELECT inhrelid FROM pg_inherits JOIN part ON inhparent = part.oid) \
         SELECT oid::regclass::text FROM part JOIN pg_class USING (oid) \
         WHERE relpersistence <> 'p' ORDER BY oid LIMIT 1)"
    )
}
