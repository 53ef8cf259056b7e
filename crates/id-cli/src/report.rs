//! `show` and `list`. Both forms come from one JSON object, so they cannot disagree.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use id_core::ErrorKind;
use id_core::admin::{self, Description, Lease, Settings, State};
use serde_json::{Value, json};

use crate::{Output, Store, tell};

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
    let fields = [&common, &settings].into_iter().flat_map(entries);
    Value::from_iter(fields.map(|(key, value)| (key, value.clone())))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) => items.len().to_string(),
        // A name that this library did not write can hold anything.
        Value::String(text) if text.contains(char::is_control) => format!("{text:?}"),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

fn columns(keys: &[&str], objects: &[Value]) -> String {
    let header = keys.iter().map(|key| key.to_uppercase()).collect();
    let row = |object: &Value| keys.iter().map(|key| cell(&object[key])).collect();
    table([header].into_iter().chain(objects.iter().map(row)))
}

pub async fn show(store: Store, name: &str, output: &mut Output) -> Result<()> {
    let counter = object(&admin::describe(store, name).await?);
    let mut text = table(entries(&counter).map(|(key, value)| vec![key.clone(), cell(value)]));
    if let Some(leases) = counter["leases"].as_array().filter(|it| !it.is_empty()) {
        text += &format!(
            "\n\n{}",
            columns(&["datacenter", "worker", "ends_at"], leases)
        );
    }
    output.either(text, counter)
}

/// Each counter, or why its record cannot be read. A failing store ends the survey.
pub async fn survey(
    store: &Store,
    prefix: &str,
) -> Result<Vec<(String, id_core::Result<Description>)>> {
    let mut counters = Vec::new();
    for name in admin::list(store.clone(), prefix).await? {
        match admin::describe(store.clone(), &name).await {
            Err(error) if error.is_retryable() => return Err(error.into()),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            counter => counters.push((name, counter)),
        }
    }
    Ok(counters)
}

pub async fn list(store: Store, prefix: &str, output: &mut Output) -> Result<()> {
    let (mut rows, mut unreadable) = (Vec::new(), 0);
    for (name, counter) in survey(&store, prefix).await? {
        rows.push(counter.as_ref().map_or_else(
            |error| {
                tell(error);
                unreadable += 1;
                json!({ "name": name, "state": "unreadable" })
            },
            object,
        ));
    }
    let text = columns(&["name", "kind", "state", "position", "headroom"], &rows);
    output.either(text, rows.into())?;
    ensure!(
        unreadable == 0,
        "{unreadable} of the counters cannot be read"
    );
    Ok(())
}
