//! `show` and `list`. Both forms come from one JSON object, so they cannot disagree.

use std::io::Write;

use anyhow::{Result, ensure};
use id_core::admin::{self, Bulk, Description, Lease, Outcome, Settings, State};
use serde_json::{Value, json};

use crate::output::{Output, cell, progress_bar, tell, timestamp};
use crate::store::Store;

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
            let lease = |lease: &Lease| {
                let ends_at = timestamp(lease.ends_at);
                json!({ "datacenter": lease.datacenter, "worker": lease.worker, "ends_at": ends_at })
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
        "position": counter.position.map(|position| position.to_string()),
        "headroom": counter.headroom.to_string(),
    });
    let ahead = counter
        .ahead_until
        .map(|time| json!({ "ahead_until": timestamp(time) }));
    let fields = [&common, &ahead.unwrap_or_default(), &settings].map(Value::clone);
    let fields = fields.iter().flat_map(entries);
    Value::from_iter(fields.map(|(key, value)| (key, value.clone())))
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub async fn show(store: Store, name: &str, output: &mut Output) -> Result<()> {
    let counter = object(&admin::describe(store, name).await?);
    if output.json {
        return output.either("", counter);
    }
    output.table(entries(&counter).map(|(key, value)| vec![key.clone(), cell(value)]))?;
    if let Some(leases) = counter["leases"].as_array()
        && !leases.is_empty()
    {
        writeln!(output.text)?;
        output.list(&["datacenter", "worker", "ends_at"], leases.iter().cloned())?;
    }
    Ok(())
}

pub async fn list(store: Store, prefix: &str, output: &mut Output) -> Result<()> {
    let counters = Bulk::new(store)
        .on_progress(progress_bar())
        .describe(prefix)
        .await?;
    let mut unreadable = 0;
    for error in counters
        .iter()
        .filter_map(|counter| counter.result.as_ref().err())
    {
        tell(error);
        unreadable += 1;
    }
    let objects = counters
        .into_iter()
        .map(|Outcome { name, result, .. }| match result {
            Ok(counter) => object(&counter),
            Err(_) => json!({ "name": name, "state": "unreadable" }),
        });
    output.list(&["name", "kind", "state", "position", "headroom"], objects)?;
    ensure!(
        unreadable == 0,
        "{unreadable} of the counters cannot be read"
    );
    Ok(())
}
