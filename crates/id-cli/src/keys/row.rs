//! What is reported of one key. Pure.

use serde_json::{Value, json};

use super::key::{Guess, Key, Kind};
use super::state::{Entry, State};

/// One key column, or one sequence that belongs to no column.
pub(super) fn row(entry: &Entry, warn_at: f64, is_json: bool) -> Value {
    let Entry { key, reading, .. } = entry;
    let state = entry.state(warn_at);
    let limit = entry.limit();
    let percent_used = match state {
        State::Exhausted => Some(100.0),
        _ => entry.progress().map(|it| it.percent_used(limit)),
    };
    let used = percent_used.map(|percent| percent.round() as u8);
    let notes = [
        key.hindrance.clone(),
        of_privileges(entry),
        of_pairing(entry),
        of_limit(entry),
        of_keys(entry),
        entry.raise_note.clone(),
    ];
    let note = Vec::from_iter(notes.into_iter().flatten()).join("; ");
    // The last value that the counter has given or skipped.
    let used_next = reading.next.filter(|&next| next != key.counter.start);
    let position = used_next.map(|next| next - key.counter.step);
    let state = match state {
        State::Ready => "ready",
        State::Behind => "behind",
        State::NearingEnd => "nearing-end",
        State::Exhausted => "exhausted",
        State::Unreadable => "unreadable",
        State::Unchecked => "unchecked",
    };
    let mut object = json!({
        "schema": key.schema,
        "table": key.table,
        "column": key.column,
        "position": position.map(|position| position.to_string()),
        "largest": reading.largest.map(|largest| largest.to_string()),
        "limit": limit.to_string(),
        "used": used,
        "state": state,
        "note": note,
    });
    if !is_json {
        object["used"] = used.map(|percent| format!("{percent}%")).into();
    } else if note.is_empty() {
        object["note"] = Value::Null;
    }
    object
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
