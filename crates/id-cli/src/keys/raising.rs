//! Moving a counter past the keys of every table that it serves.

use id_core::Result;
use id_sql::internal::{Link, Missing, Progress};

use super::key::Key;
use super::reading::{cause, read_all};
use super::server::Server;
use super::state::{Entry, State};
use crate::args::KeysArgs;

/// Under Hibernate's `hilo`, a sequence rightly stands far below its keys.
const ONLY_A_GUESS: &str = "not raised: if the keys are that sequence's own values, and not those of \
     a hi/lo scheme, name it with --sequence and --table";

/// Raises the counter if a selected table has keys in its way, and notes the outcome. `served` has
/// every table that draws from it.
pub(super) async fn raise(
    server: &dyn Server,
    link: &mut Link,
    request: &KeysArgs,
    served: &mut [Entry],
) -> Result<()> {
    let is_due = |entry: &Entry| {
        let state = entry.state(request.warn_at);
        entry.key_to_pass().is_some() && !matches!(state, State::Exhausted | State::Unreadable)
    };
    served.sort_by_key(|entry| entry.key.guess.is_some());
    let (certain, guessed) =
        served.split_at_mut(served.partition_point(|it| it.key.guess.is_none()));
    for entry in guessed.iter_mut().filter(|entry| is_due(entry)) {
        entry.raise_note = Some(ONLY_A_GUESS.into());
    }
    let due = certain.iter().find(|it| it.is_selected && is_due(it));
    let Some(Entry { key, reading, .. }) = due else {
        return Ok(());
    };
    let next = reading.next.unwrap_or(key.counter.start);
    let furthest = furthest_key(key, certain).unwrap_or(next);
    let past = position_past(furthest, next, key.counter.step);

    let mut is_raised = false;
    let note = if let Some(objection) = objection(request, certain, furthest, past) {
        format!("not raised: {objection}")
    } else if !server.may_raise(key, next, past) {
        for_another_role(server, key, next, past)
    } else if !request.yes {
        let moved = due.and_then(Entry::progress).map(|it| Progress {
            next: past + it.step,
            ..it
        });
        let used = moved.map_or(0.0, |it| it.percent_used(key.limit));
        format!("would be raised past {furthest}, and then be {used:.0}% used")
    } else {
        match server.raise(link, key, next, past).await? {
            Ok(()) => {
                is_raised = true;
                format!("raised past {furthest}")
            }
            Err(fault) if fault.is_missing(Missing::Privilege) => {
                for_another_role(server, key, next, past)
            }
            Err(fault) => format!("the raise failed: {}", cause(&fault)),
        }
    };
    for entry in certain.iter_mut().filter(|entry| is_due(entry)) {
        entry.raise_note = Some(note.clone());
    }
    if is_raised {
        read_all(server, link, served, &|_, _| {}).await?;
    }
    Ok(())
}

/// A raise that passes one table's limiting key must pass the rest of that table too.
fn furthest_key(key: &Key, served: &[Entry]) -> Option<i128> {
    let counter = &key.counter;
    let mut furthest = counter.furthest(served.iter().filter_map(Entry::key_to_pass))?;
    loop {
        let is_reached = |limit| !counter.is_beyond(limit, furthest);
        let reached = (served.iter()).filter(|entry| entry.limiting_key().is_some_and(is_reached));
        match counter.furthest(reached.filter_map(|entry| entry.reading.largest)) {
            Some(largest) if counter.is_beyond(largest, furthest) => furthest = largest,
            _ => return Some(furthest),
        }
    }
}

/// Where a counter must stand to be past `key`. With a wide step, that is the first value beyond it,
/// because Hibernate's `pooled` takes the block *below* the value that it draws.
fn position_past(key: i128, next: i128, step: i128) -> i128 {
    if step.abs() == 1 {
        return key;
    }
    let whole_steps = ((key - next) * step.signum()).div_euclid(step.abs());
    next + (whole_steps + 1) * step
}

fn objection(request: &KeysArgs, served: &[Entry], furthest: i128, past: i128) -> Option<String> {
    let is_needed = served.iter().any(|entry| entry.key_ahead().is_some());
    let firsts = served.iter().filter_map(|entry| entry.reading.first);
    let first_key = firsts.min_by_key(|key| key * served[0].key.counter.step.signum());
    for entry in served {
        let Key {
            schema,
            table,
            counter,
            ..
        } = &entry.key;
        if let Some(hindrance) = &entry.key.hindrance {
            return Some(format!(
                "it also serves {schema}.{table}, which is unreadable: {hindrance}"
            ));
        }
        let Some(progress) = entry.progress().map(|it| Progress { first_key, ..it }) else {
            continue;
        };
        let next = past + progress.step;
        if !is_needed
            && (progress.has_wrapped_before(furthest) || counter.is_beyond(next, entry.limit()))
        {
            return Some(format!(
                "going past {furthest} would throw away the values that it has left"
            ));
        }
        // One stray key must not use a counter up.
        let used = Progress { next, ..progress }.percent_used(entry.limit());
        let nearest = entry.key_ahead().and(entry.reading.nearest);
        let may_be_stray = match nearest {
            Some(key) => progress.is_limited_by(key),
            None => !is_needed && progress.is_far(furthest),
        };
        if (used >= request.warn_at || may_be_stray) && request.table.is_none() {
            return Some(format!(
                "going past {furthest} would leave it {used:.0}% used. If that key is no stray, \
                 name the table with --table"
            ));
        }
    }
    None
}

fn for_another_role(server: &dyn Server, key: &Key, next: i128, past: i128) -> String {
    let statements = server.raise_as_owner(key, next, past).join("; ");
    format!("this role may not raise it. Its owner can run: {statements};")
}
