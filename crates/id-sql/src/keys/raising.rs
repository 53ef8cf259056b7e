//! Moving a counter that is behind past the keys of every table that it serves.

use id_core::Result;

use super::key::{Key, State};
use super::reading::{Entry, cause, read_all};
use super::request::{Raise, Request};
use super::server::{Link, Server};
use crate::fault::Missing;

/// Raises the counter if a selected table is behind, and notes the outcome. `served` has every table
/// that draws from it.
pub(super) async fn raise(
    server: &dyn Server,
    link: &mut Link,
    request: &Request,
    served: &mut [Entry],
) -> Result<()> {
    let is_behind =
        |entry: &Entry| entry.key.state(entry.reading, request.warn_at) == State::Behind;
    let Some(behind) = served
        .iter()
        .find(|entry| entry.is_selected && is_behind(entry))
    else {
        return Ok(());
    };
    let Entry { key, reading, .. } = behind;
    let next = reading.next.unwrap_or(key.counter.start);
    let ahead = served
        .iter()
        .filter_map(|entry| entry.key.key_ahead(entry.reading));
    let past = ahead
        .max_by_key(|value| value * key.counter.step.signum())
        .unwrap_or(next);

    let mut is_raised = false;
    let note = if let Some(objection) = objection(request, served, past) {
        format!("not raised: {objection}")
    } else if !server.may_raise(key, next, past) {
        for_another_role(server, key, past)
    } else if request.raise == Raise::DryRun {
        format!("would be raised past {past}")
    } else {
        match server.raise(link, key, next, past).await? {
            Ok(()) => {
                is_raised = true;
                format!("raised past {past}")
            }
            Err(fault) if fault.is_missing(Missing::Privilege) => {
                for_another_role(server, key, past)
            }
            Err(fault) => format!("the raise failed: {}", cause(&fault)),
        }
    };
    for entry in served.iter_mut().filter(|entry| is_behind(entry)) {
        entry.raise_note = Some(note.clone());
    }
    if is_raised {
        read_all(server, link, served, &|_, _| {}).await?;
    }
    Ok(())
}

fn objection(request: &Request, served: &[Entry], past: i128) -> Option<String> {
    for Entry { key, .. } in served {
        if let Some(hindrance) = &key.hindrance {
            let Key { schema, table, .. } = key;
            return Some(format!(
                "it also serves {schema}.{table}, which is unreadable: {hindrance}"
            ));
        }
        // One stray key must not use a counter up.
        let used = key.percent_used(past + key.counter.step);
        if used >= request.warn_at && request.table.is_none() {
            return Some(format!(
                "going past {past} would leave it {used:.0}% used. If that key is no stray, name \
                 the table with --table"
            ));
        }
    }
    None
}

fn for_another_role(server: &dyn Server, key: &Key, past: i128) -> String {
    let statements = server.raise_as_owner(key, past).join("; ");
    format!("this role may not raise it. Its owner can run: {statements};")
}
