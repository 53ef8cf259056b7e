//! Which sequence belongs to which column. Pure.

use std::collections::{HashMap, HashSet};

use id_core::{Error, ErrorKind, Result};

use super::key::{Counter, Guess, Key, largest_of_type};
use crate::args::KeysArgs;

/// What a server's catalogs hold.
#[derive(Default)]
pub(super) struct Catalog {
    /// By their counters' names.
    pub sequences: HashMap<String, Sequence>,
    /// Those that have a sequence or are a primary key, and all of a table that is to be paired.
    pub columns: Vec<Column>,
    /// The counters that need no pairing.
    pub auto_increments: Vec<Key>,
}

pub(super) struct Sequence {
    pub schema: String,
    pub name: String,
    pub counter: Counter,
    pub hindrance: Option<String>,
}

pub(super) struct Column {
    pub schema: String,
    pub table: String,
    pub name: String,
    pub sql_type: String,
    pub source: Source,
    /// Whether it is a unique key on its own, and whether that is the primary key.
    pub is_unique: bool,
    pub is_primary_key: bool,
    /// What else its values must fit, with that one's type.
    pub holders: Vec<(String, String)>,
    pub hindrance: Option<String>,
}

/// Where a column's values come from. A sequence goes by its counter's name.
pub(super) enum Source {
    Sequence(String),
    /// Its default may call this one, in a way that the catalogs do not show.
    Perhaps(String),
    /// Its default makes other values out of this one's.
    Computed(String),
    Unknown,
}

/// A key for each column that has a counter, and one for each sequence that has no column.
pub(super) fn pair(catalog: Catalog, request: &KeysArgs) -> Result<Vec<Key>> {
    let Catalog {
        sequences,
        mut columns,
        auto_increments: mut keys,
    } = catalog;
    let is_integer = |column: &Column| largest_of_type(&column.sql_type).is_some();
    // These are listed on their own, even if another column can be compared with them.
    let uncompared =
        HashSet::<_>::from_iter(columns.iter().filter_map(|column| match &column.source {
            Source::Computed(name) => Some(name.clone()),
            Source::Sequence(name) if !is_integer(column) => Some(name.clone()),
            _ => None,
        }));
    columns.retain(is_integer);
    let mut pairs = Vec::new();
    for column in &columns {
        let (name, guess) = match &column.source {
            Source::Sequence(name) => (name, None),
            Source::Perhaps(name) => (name, Some(Guess::ByDefault)),
            Source::Computed(_) | Source::Unknown => continue,
        };
        pairs.extend(sequences.get(name).map(|it| (it, column, guess)));
    }
    let free = unused(&sequences, &pairs, &uncompared);
    pairs.extend(by_name(&free, &columns));

    let is_named = |sequence: &Sequence| request.sequence.as_ref() == Some(&sequence.name);
    let is_requested = |(sequence, column, _): &Pair<'_>| {
        is_named(sequence) && request.selects(&column.schema, &column.table, Some(&column.name))
    };
    if let (Some(name), Some(table)) = (&request.sequence, &request.table)
        && !pairs.iter().any(is_requested)
    {
        let column = find_column(&columns, table, request)?;
        pairs.push((find_sequence(&sequences, name, column)?, column, None));
    }

    for pair in &pairs {
        let (sequence, column, guess) = *pair;
        keys.push(Key {
            guess: guess.filter(|_| !is_requested(pair)),
            ..key_of(sequence, column)
        });
    }
    let mut on_their_own = unused(&sequences, &pairs, &uncompared);
    on_their_own.extend(uncompared.iter().filter_map(|name| sequences.get(name)));
    keys.extend(on_their_own.into_iter().map(alone));
    Ok(keys)
}

type Pair<'a> = (&'a Sequence, &'a Column, Option<Guess>);

/// The sequences that no column is known to draw from.
fn unused<'a>(
    sequences: &'a HashMap<String, Sequence>,
    pairs: &[Pair<'_>],
    uncompared: &HashSet<String>,
) -> Vec<&'a Sequence> {
    let paired = pairs.iter().map(|(sequence, ..)| &sequence.counter.name);
    let used = HashSet::<&String>::from_iter(paired.chain(uncompared));
    (sequences.values())
        .filter(|it| !used.contains(&it.counter.name))
        .collect()
}

/// Pairs `orders_seq` and `orders_id_seq` with the primary key of `orders`, if that has no sequence.
fn by_name<'a>(sequences: &[&'a Sequence], columns: &'a [Column]) -> Vec<Pair<'a>> {
    let mut named = HashMap::<_, Vec<&Sequence>>::new();
    for &sequence in sequences {
        let place = (&sequence.schema, sequence.name.to_lowercase());
        named.entry(place).or_default().push(sequence);
    }
    let mut pairs = Vec::new();
    let is_free = |it: &&Column| it.is_primary_key && matches!(it.source, Source::Unknown);
    for column in columns.iter().filter(is_free) {
        let Column { table, name, .. } = column;
        let stems = [table, &format!("{table}_id"), &format!("{table}_{name}")];
        for name in HashSet::from(stems.map(|stem| format!("{stem}_seq").to_lowercase())) {
            let found = named.get(&(&column.schema, name)).into_iter().flatten();
            pairs.extend(found.map(|&sequence| (sequence, column, Some(Guess::ByName))));
        }
    }
    pairs
}

fn find_column<'a>(columns: &'a [Column], table: &str, request: &KeysArgs) -> Result<&'a Column> {
    let is_meant = |it: &&Column| {
        request.selects(&it.schema, &it.table, Some(&it.name))
            && (it.is_primary_key || request.column.is_some())
    };
    match Vec::from_iter(columns.iter().filter(is_meant))[..] {
        [column] => Ok(column),
        [] => Err(not_found(
            format!("no table {table:?} has such a key of whole numbers"),
            "give names exactly, and a key that is not the whole primary key with --column",
        )),
        _ => Err(not_found(
            format!("several schemas have a table {table:?}"),
            "pick one with --schema",
        )),
    }
}

/// The one in the column's schema, or else the only one of that name.
fn find_sequence<'a>(
    sequences: &'a HashMap<String, Sequence>,
    name: &str,
    column: &Column,
) -> Result<&'a Sequence> {
    let named = Vec::from_iter(sequences.values().filter(|it| it.name == name));
    let beside = named.iter().find(|it| it.schema == column.schema);
    match (beside, &named[..]) {
        (Some(sequence), _) | (None, [sequence]) => Ok(sequence),
        _ => Err(not_found(
            format!("the schema {:?} has no sequence {name:?}", column.schema),
            "give its name exactly, with no quotes and no schema",
        )),
    }
}

fn not_found(problem: String, remedy: &str) -> Error {
    Error::new(ErrorKind::NotFound, problem).with_remedy(remedy)
}

fn alone(sequence: &Sequence) -> Key {
    let Sequence { schema, name, .. } = sequence;
    Key {
        sequence: Some(name.clone()),
        hindrance: sequence.hindrance.clone(),
        ..Key::new(schema.clone(), name.clone(), None, sequence.counter.clone())
    }
}

fn key_of(sequence: &Sequence, column: &Column) -> Key {
    let counter = &sequence.counter;
    let end = (counter.end_of_type(&column.sql_type)).unwrap_or(counter.end());
    let mut key = Key {
        schema: column.schema.clone(),
        table: column.table.clone(),
        column: Some(column.name.clone()),
        end,
        limit: end,
        is_unique: column.is_unique,
        hindrance: (column.hindrance.as_ref().or(sequence.hindrance.as_ref())).cloned(),
        ..alone(sequence)
    };
    for (holder, sql_type) in &column.holders {
        let end = counter.end_of_type(sql_type);
        if let Some(end) = end.filter(|&end| counter.is_beyond(key.limit, end)) {
            key.limit = end;
            key.limited_by = Some(holder.clone());
        }
    }
    key
}
