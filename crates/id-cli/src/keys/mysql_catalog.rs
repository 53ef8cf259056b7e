//! `AUTO_INCREMENT` columns and MariaDB's sequences, from the catalogs.
//!
//! No foreign key can limit a key here, because InnoDB wants the same type on both sides.

use std::collections::{BTreeSet, HashMap, HashSet};

use id_core::Result;
use id_sql::internal::mysql::{line, qualified, text};
use id_sql::internal::{Link, line_of, lines_of};

use super::key::{Counter, Key, Kind, largest_of_type};
use super::pairing::{Catalog, Column, Sequence, Source};
use super::reading::cause;
use super::server::{Server, ask, name};
use crate::args::KeysArgs;

pub(super) async fn read(
    server: &dyn Server,
    link: &mut Link,
    request: &KeysArgs,
) -> Result<Catalog> {
    let lines = ask(server, link, queries(request)).await?;
    let mut sequences = BTreeSet::new();
    let mut views = HashSet::new();
    for mut fields in lines_of(&lines, "table") {
        let (schema, table) = (name(&mut fields)?, name(&mut fields)?);
        match fields.word() {
            "VIEW" => views.insert(table),
            _ => sequences.insert((schema, table)),
        };
    }
    let mut later_columns = HashSet::new();
    for mut fields in lines_of(&lines, "later") {
        later_columns.insert((name(&mut fields)?, name(&mut fields)?));
    }
    let mut primary_key_widths = HashMap::<String, usize>::new();
    let mut catalog = Catalog::default();
    for mut fields in lines_of(&lines, "column") {
        let schema = name(&mut fields)?;
        let table = name(&mut fields)?;
        if views.contains(&table) {
            continue;
        }
        let column = name(&mut fields)?;
        let is_auto_increment = fields.flag();
        let index = fields.word();
        let default = name(&mut fields)?;
        let sql_type = fields.rest();
        *primary_key_widths.entry(table.clone()).or_default() += usize::from(index == "PRI");
        if is_auto_increment {
            let kind = match later_columns.contains(&(table.clone(), column.clone())) {
                true => Kind::AutoIncrementPerGroup,
                false => Kind::AutoIncrement,
            };
            let key = auto_increment(schema, table, column, sql_type, kind);
            catalog.auto_increments.push(key);
            continue;
        }
        let source = match sequence_called_by(&default) {
            Some((schema, name)) => {
                let counter_name = qualified(Some(&schema), &name);
                sequences.insert((schema, name));
                Source::Sequence(counter_name)
            }
            None if default.contains("nextval(") => {
                let mut names = sequences
                    .iter()
                    .map(|(schema, name)| qualified(Some(schema), name));
                let used = names.find(|name| default.contains(&format!("nextval({name})")));
                Source::Computed(used.unwrap_or_default())
            }
            None => Source::Unknown,
        };
        catalog.columns.push(Column {
            schema,
            table,
            name: column,
            sql_type: sql_type.into(),
            source,
            is_unique: index == "UNI",
            is_primary_key: index == "PRI",
            holders: Vec::new(),
            hindrance: None,
        });
    }
    for column in &mut catalog.columns {
        column.is_primary_key &= primary_key_widths[&column.table] == 1;
        column.is_unique |= column.is_primary_key;
    }
    for (schema, name) in sequences {
        let sequence = read_sequence(server, link, schema, name).await?;
        (catalog.sequences).insert(sequence.counter.name.clone(), sequence);
    }
    Ok(catalog)
}

fn queries(request: &KeysArgs) -> Vec<String> {
    let hex = |name: &str| format!("HEX(CONVERT({name} USING utf8mb4))");
    let schema = request.schema.as_deref().map_or("DATABASE()".into(), text);
    let [of_schema, of_table, of_column] = ["TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME"].map(hex);
    let is_auto_increment = "EXTRA LIKE '%auto_increment%'";
    let column = [
        &of_schema,
        &of_table,
        &of_column,
        is_auto_increment,
        "COLUMN_KEY",
        // MySQL has no sequences, and would show a text that looks like a call without its quotes.
        &hex("IF(FALSE /*M! OR TRUE */, COLUMN_DEFAULT, '')"),
        "COLUMN_TYPE",
    ];
    vec![
        format!(
            "SELECT {} FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {schema} \
                 AND ({is_auto_increment} OR COLUMN_DEFAULT LIKE '%nextval(%' OR COLUMN_KEY = 'PRI' \
                     OR TABLE_NAME = {})",
            line("column", &column),
            request.table_to_pair().map_or("NULL".into(), text)
        ),
        format!(
            "SELECT {} FROM information_schema.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_TYPE IN ('SEQUENCE', 'VIEW')",
            line("table", &[&of_schema, &of_table, "TABLE_TYPE"])
        ),
        // The columns that lead no index. InnoDB has no AUTO_INCREMENT among them.
        format!(
            "SELECT {} FROM (SELECT {of_table} AS owner, {of_column} AS name, SEQ_IN_INDEX AS place \
                 FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = {schema}) AS part \
             GROUP BY owner, name HAVING MIN(place) > 1",
            line("later", &["owner", "name"])
        ),
    ]
}

/// The schema and the name of the sequence whose value a default takes as it is, or only casts.
fn sequence_called_by(default: &str) -> Option<(String, String)> {
    let is_whole = |(_, sql_type): &(&str, &str)| matches!(*sql_type, "signed)" | "unsigned)");
    let cast = default.strip_prefix("cast(");
    let cast = cast.and_then(|rest| rest.rsplit_once(" as ").filter(is_whole));
    let call = cast.map_or(default, |(call, _)| call);
    let names = call.strip_prefix("nextval(`")?.strip_suffix("`)")?;
    let (schema, name) = names.split_once("`.`")?;
    let [schema, name] = [schema, name].map(|part| part.replace("``", "`"));
    (call == format!("nextval({})", qualified(Some(&schema), &name))).then_some((schema, name))
}

/// A counter from 1 in steps of 1. Only trying tells what the user may do, since privileges can come
/// through roles and patterns.
fn plain_counter(name: String, kind: Kind, max: i128) -> Counter {
    Counter {
        name,
        kind,
        start: 1,
        step: 1,
        min: 1,
        max,
        cycles: false,
        may_select: true,
        may_draw: false,
        may_alter: true,
    }
}

fn auto_increment(
    schema: String,
    table: String,
    column: String,
    sql_type: &str,
    kind: Kind,
) -> Key {
    let max = largest_of_type(sql_type);
    let name = qualified(Some(&schema), &table);
    let counter = plain_counter(name, kind, max.unwrap_or(i64::MAX.into()));
    Key {
        hindrance: (max.is_none())
            .then(|| format!("its type, {sql_type}, is not one of whole numbers")),
        ..Key::new(schema, table, Some(column), counter)
    }
}

/// A sequence is a table of one row, which alone has its settings.
async fn read_sequence(
    server: &dyn Server,
    link: &mut Link,
    schema: String,
    name: String,
) -> Result<Sequence> {
    let unread = Kind::MariaDbSequence {
        cached: 0,
        round: 0,
    };
    let mut counter = plain_counter(qualified(Some(&schema), &name), unread, i64::MAX.into());
    let settings = [
        "GREATEST(cache_size, 1) - 1",
        "cycle_count",
        "start_value",
        // 0 stands for the server's `auto_increment_increment`, whose offset may change.
        "IF(increment = 0, 1, increment)",
        "minimum_value",
        "maximum_value",
        "cycle_option",
    ];
    let select = format!(
        "SELECT {} FROM {}",
        line("settings", &settings),
        counter.name
    );
    let mut hindrance = None;
    match link
        .run(server.look(vec![select], link.timeout), link.timeout)
        .await?
    {
        Ok(lines) => {
            let mut fields = line_of(&lines, "settings")?;
            counter = Counter {
                kind: Kind::MariaDbSequence {
                    cached: fields.required()?,
                    round: fields.required()?,
                },
                start: fields.required()?,
                step: fields.required()?,
                min: fields.required()?,
                max: fields.required()?,
                cycles: fields.flag(),
                ..counter
            };
        }
        Err(fault) => {
            counter.may_select = false;
            hindrance = Some(cause(&fault));
        }
    }
    Ok(Sequence {
        schema,
        name,
        counter,
        hindrance,
    })
}
