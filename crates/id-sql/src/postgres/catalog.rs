//! What PostgreSQL's catalogs say about a column and its sequence, as SQL. Pure.
//!
//! Sources and `idctl keys` share these, so that they agree. None takes a lock on the table or needs
//! a privilege. `attribute` is the alias of a row of `pg_attribute`.

use super::quoting::literal;

/// The OID of the sequence that a plain INSERT takes the column's value from, or NULL.
///
/// That is its identity's, or the one that its default or else its domain's default names. A default
/// that does more than call `nextval` gives none.
pub(crate) fn default_sequence(attribute: &str) -> String {
    let of_column = called_by("pg_attrdef", "own_default.oid", "own_default.adbin");
    let of_domain = called_by("pg_type", "domain.oid", "domain.typdefaultbin");
    format!(
        "(CASE WHEN {attribute}.attidentity <> '' THEN {owned} \
             WHEN {attribute}.attgenerated <> '' THEN NULL \
             WHEN {attribute}.atthasdef THEN (SELECT {of_column} FROM pg_attrdef AS own_default \
                 WHERE adrelid = {attribute}.attrelid AND adnum = {attribute}.attnum) \
             ELSE (SELECT {of_domain} FROM pg_type AS domain \
                 WHERE domain.oid = {attribute}.atttypid AND domain.typdefaultbin IS NOT NULL) END)",
        owned = owned_sequence(attribute)
    )
}

/// The OID of the sequence that the column owns, or NULL. A partition's identity is its root's.
pub(crate) fn owned_sequence(attribute: &str) -> String {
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

/// The sequence whose `nextval` is all of `expression`, which belongs to the row `oid` of `catalog`.
/// Given a table, `pg_get_expr` would lock it, and a default names no column.
fn called_by(catalog: &str, oid: &str, expression: &str) -> String {
    format!(
        "(SELECT refobjid FROM pg_depend \
         WHERE classid = '{catalog}'::regclass AND objid = {oid} \
             AND refclassid = 'pg_class'::regclass AND pg_get_expr({expression}, 0) \
                 = format('nextval(''%s''::regclass)', replace(refobjid::regclass::text, '''', '''''')) \
         LIMIT 1)"
    )
}

/// The name of the column's type, such as `numeric(19,2)`, beneath any domains.
pub(crate) fn base_type(attribute: &str) -> String {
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
pub(crate) struct Steps {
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
            min,
            max,
            increment,
            sample,
        } = self;
        format!(
            "({key} BETWEEN {min} AND {max} AND mod({key}::numeric - ({sample}), {increment}) = 0)"
        )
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
