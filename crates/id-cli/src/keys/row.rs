//! What is reported of one key. Pure.

use super::key::{Guess, Key, Kind};
use super::state::{Entry, State};

/// One key column, or one sequence that belongs to no column.
#[derive(Clone, Debug)]
pub struct Row {
    pub schema: String,
    /// The table, or the sequence if there is no column.
    pub table: String,
    pub column: Option<String>,
    /// The last value that the counter has given or skipped.
    pub position: Option<i128>,
    /// The furthest key that the counter could give itself.
    pub largest: Option<i128>,
    pub limit: i128,
    pub percent_used: Option<f64>,
    pub state: State,
    pub notes: Vec<String>,
}

pub(super) fn row(entry: Entry, warn_at: f64) -> Row {
    let state = entry.state(warn_at);
    let limit = entry.limit();
    let percent_used = match state {
        State::Exhausted => Some(100.0),
        _ => entry.progress().map(|it| it.percent_used(limit)),
    };
    let notes = [
        entry.key.hindrance.clone(),
        of_privileges(&entry),
        of_pairing(&entry),
        of_limit(&entry),
        of_keys(&entry),
        entry.raise_note,
    ];
    let Entry { key, reading, .. } = entry;
    let used_next = reading.next.filter(|&next| next != key.counter.start);
    Row {
        schema: key.schema,
        table: key.table,
        column: key.column,
        position: used_next.map(|next| next - key.counter.step),
        largest: reading.largest,
        limit,
        percent_used,
        state,
        notes: notes.into_iter().flatten().collect(),
    }
}

fn of_privileges(entry: &Entry) -> Option<String> {
    let note = if entry.reading.next.is_none() && entry.key.hindrance.is_none() {
        "the role needs SELECT or USAGE on the sequence, and USAGE on its schema"
    } else if entry.rests_on_assumption() {
        "it is unused, and without SELECT on it the role must take it to be at its start"
    } else {
        return None;
    };
    Some(note.into())
}

fn of_pairing(entry: &Entry) -> Option<String> {
    let Key { guess, column, .. } = &entry.key;
    let sequence = entry.key.sequence.as_ref()?;
    let paired = match guess {
        _ if column.is_none() => {
            return Some("its values go to no known integer column, or not only there".into());
        }
        Some(Guess::ByName) => format!("paired with {sequence} by its name"),
        Some(Guess::ByDefault) => format!("paired with {sequence}, which its default may call"),
        None => return None,
    };
    if entry.seems_unrelated() {
        return Some(format!("{paired}, but the keys lie far from its values"));
    }
    Some(paired)
}

fn of_limit(entry: &Entry) -> Option<String> {
    match entry.limiting_key().filter(|&key| key == entry.limit()) {
        Some(key) => Some(format!("limited by the key {key}")),
        None => (entry.key.limited_by.as_ref()).map(|holder| format!("limited by {holder}")),
    }
}

fn of_keys(entry: &Entry) -> Option<String> {
    if let Some(key) = entry.key_off_step() {
        return Some(format!(
            "keys off its step go up to {key}, as another node's or Hibernate's blocks do, and \
             --raise goes past them"
        ));
    }
    if entry.key_in_cache().is_some() && entry.raise_note.is_none() {
        return Some(
            "its cache hides whether it has passed the last keys, and --raise makes sure".into(),
        );
    }
    (entry.key.counter.kind == Kind::AutoIncrementPerGroup)
        .then(|| "each group of rows goes on from its own largest key".into())
}
