//! `show` and `list`. Both forms come from one JSON object, so they cannot disagree.

use std::io::Write;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use id_core::admin::{self, Description, Lease, Outcome, Settings, State};
use serde_json::{Value, json};
use tabwriter::TabWriter;

use crate::bulk::with_progress;
use crate::{Output, Store, tell};

/// These can make a terminal show a name, and the rest of its line, in another order.
fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A name, in quotes and with escapes if it could mislead a terminal.
pub fn printable(name: &str) -> String {
    if name.contains(|it: char| it.is_control() || is_direction_mark(it)) {
        return format!("{name:?}");
    }
    name.into()
}

/// JSON for the same value, with direction marks as escapes.
pub fn json_text(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        if is_direction_mark(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// RFC 3339, in UTC, to the millisecond.
pub fn timestamp(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).map_or("after 9999".into(), |time| format!("{time:.3}"))
}

fn object(counter: &Description) -> Value {
    let (kind, settings) = match &counter.settings {
        Settings::HiLo {
            start,
            max,
            increment_size,
            recovery,
            ..
        } => (
            "hilo",
            json!({
                "start": start.to_string(),
                "max": max.to_string(),
                "increment_size": increment_size.to_string(),
                "recovery": recovery.to_string(),
            }),
        ),
        Settings::Sequence {
            integer_type,
            start,
            increment,
            min,
            max,
            cycle,
            ..
        } => (
            "sequence",
            json!({
                "type": integer_type.to_string(),
                "start": start.to_string(),
                "increment": increment.to_string(),
                "min": min.to_string(),
                "max": max.to_string(),
                "cycle": cycle,
            }),
        ),
        Settings::Snowflake { layout, leases, .. } => {
            let lease = |it: &Lease| {
                let ends_at = timestamp(it.ends_at);
                json!({ "datacenter": it.datacenter, "worker": it.worker, "ends_at": ends_at })
            };
            let settings = json!({
                "layout": layout.to_string(),
                "ends_at": timestamp(layout.ends_at()),
                "leases": Value::from_iter(leases.iter().map(lease)),
            });
            ("snowflake", settings)
        }
        _ => ("unknown", json!({})),
    };
    let state = match counter.state {
        State::Ready => "ready",
        State::NearingEnd => "nearing-end",
        State::Exhausted => "exhausted",
        State::Recovering => "recovering",
        State::InDoubt => "in-doubt",
        State::AheadOfClock => "ahead-of-clock",
        _ => "unknown",
    };
    let common = json!({
        "name": counter.name,
        "kind": kind,
        "state": state,
        "durability": counter.durability.to_string(),
        "position": counter.position.map(|it| it.to_string()),
        "headroom": counter.headroom.to_string(),
    });
    let ahead = counter
        .ahead_until
        .map(|it| json!({ "ahead_until": timestamp(it) }));
    let fields = [&common, &ahead.unwrap_or_default(), &settings].map(Value::clone);
    let fields = fields.iter().flat_map(entries);
    Value::from_iter(fields.map(|(key, value)| (key, value.clone())))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) => items.len().to_string(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    }
}

fn write_table(output: &mut Output, rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut table = TabWriter::new(&mut output.text).minwidth(0);
    for row in rows {
        writeln!(table, "{}", row.join("\t"))?;
    }
    Ok(table.flush()?)
}

fn write_columns(
    output: &mut Output,
    keys: &[&str],
    objects: impl Iterator<Item = Value>,
) -> Result<()> {
    let header = keys.iter().map(|key| key.to_uppercase()).collect();
    let row = |object: Value| keys.iter().map(|key| cell(&object[key])).collect();
    write_table(output, [header].into_iter().chain(objects.map(row)))
}

pub async fn show(store: Store, name: &str, output: &mut Output) -> Result<()> {
    let counter = object(&admin::describe(store, name).await?);
    if output.json {
        return output.either("", counter);
    }
    write_table(
        output,
        entries(&counter).map(|(key, value)| vec![key.clone(), cell(value)]),
    )?;
    if let Some(leases) = counter["leases"].as_array().filter(|it| !it.is_empty()) {
        writeln!(output.text)?;
        write_columns(
            output,
            &["datacenter", "worker", "ends_at"],
            leases.iter().cloned(),
        )?;
    }
    Ok(())
}

pub async fn list(store: Store, prefix: &str, output: &mut Output) -> Result<()> {
    let counters = with_progress(store).describe(prefix).await?;
    let errors = counters.iter().filter_map(|it| it.result.as_ref().err());
    let unreadable = errors.inspect(|error| tell(error)).count();
    // One at a time, because a hundred thousand objects would take hundreds of megabytes.
    let objects = counters
        .into_iter()
        .map(|Outcome { name, result, .. }| match result {
            Ok(counter) => object(&counter),
            Err(_) => json!({ "name": name, "state": "unreadable" }),
        });
    if output.json {
        write!(output.text, "[")?;
        for (index, object) in objects.enumerate() {
            write!(
                output.text,
                "{}{}",
                if index > 0 { "," } else { "" },
                json_text(&object)
            )?;
        }
        writeln!(output.text, "]")?;
    } else {
        write_columns(
            output,
            &["name", "kind", "state", "position", "headroom"],
            objects,
        )?;
    }
    ensure!(
        unreadable == 0,
        "{unreadable} of the counters cannot be read"
    );
    Ok(())
}
