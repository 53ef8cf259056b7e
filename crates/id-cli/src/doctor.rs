//! `doctor`: each unsafe setting or counter, with its fix.

use anyhow::{Result, ensure};
use id_core::admin::{Description, Settings, State};
use id_core::store::Finding;
use id_core::{Durability, ErrorKind};
use serde_json::{Value, json};

use crate::report::survey;
use crate::{Output, connect};

pub async fn run(url: &str, output: &mut Output) -> Result<()> {
    let (findings, checked) = match connect(url, false).await {
        Err(error) if error.kind() == ErrorKind::Refused => (vec![from_error(&error)], 0),
        store => {
            let store = store?;
            let (mut findings, counters) = (store.audit().await?, survey(&store, "").await?);
            for (_, counter) in &counters {
                match counter {
                    Ok(counter) => findings.extend(examine(counter, store.durability())),
                    Err(error) => findings.push(from_error(error)),
                }
            }
            (findings, counters.len())
        }
    };
    let lines = |it: &Finding| format!("problem: {}\n    fix: {}\n", it.problem, it.fix);
    let text: String = findings.iter().map(lines).collect();
    let object = |it: &Finding| json!({ "problem": it.problem, "fix": it.fix });
    let problems = Value::from_iter(findings.iter().map(object));
    let written = output.either(
        format!("{text}counters: {checked}, problems: {}", findings.len()),
        json!({ "counters": checked, "problems": problems }),
    );
    ensure!(findings.is_empty(), "the store needs attention");
    written
}

/// The libraries' messages end in their remedy.
fn from_error(error: &id_core::Error) -> Finding {
    let message = error.to_string();
    let (problem, fix) = message
        .rsplit_once("; ")
        .unwrap_or((&message, "repair or delete it"));
    Finding::new(problem, fix)
}

fn examine(counter: &Description, store: Durability) -> Vec<Finding> {
    let (name, left) = (&counter.name, counter.headroom);
    let finding =
        |problem: &str, fix: &str| Finding::new(format!("counter {name:?} {problem}"), fix);
    let more_room = match counter.settings {
        Settings::Sequence { .. } => "widen it with `idctl alter NAME --max N` or `--min N`",
        Settings::Snowflake { .. } => "move to a layout that ends later",
        _ => "widen the column, then move to a new counter that starts past this one's max",
    };
    let state = match counter.state {
        State::InDoubt => Some(finding(
            "is in doubt, and grants nothing",
            "run `idctl recover NAME --past N`, with N beyond every value handed out or still held",
        )),
        State::Exhausted => Some(finding("has no values left", more_room)),
        State::NearingEnd => Some(finding(&format!("has only {left} values left"), more_room)),
        _ => None,
    };
    let unprotected = store == Durability::Guarded && counter.durability == Durability::Trusted;
    let unprotected = unprotected.then(|| {
        finding(
            "was created as trusted, so it can repeat IDs if this store loses data",
            "stop its users, drop it, and create it through this URL past every ID it gave out",
        )
    });
    state.into_iter().chain(unprotected).collect()
}
