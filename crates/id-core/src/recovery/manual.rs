//! Recovery by an operator, for counters that the clock does not bound.

use super::stamp;
use crate::counter::{Counter, Snapshot, not_found};
use crate::definition::{Definition, Kind};
use crate::retry::{ROUNDS, contended};
use crate::{Error, ErrorKind, Result};

/// Refuses `create_if_missing` for a counter that would start again after a flush.
pub(crate) fn check_implicit_creation(definition: &Definition) -> Result<()> {
    if definition.guarded && !definition.recovers_alone() {
        return Err(Error::new(
            ErrorKind::NotFound,
            "it does not exist, and on a guarded store create_if_missing cannot tell a new counter \
             from a lost one. Create it once with `create` or `idctl create` (if it was lost, with \
             a start past every value it gave out), or add durability=trusted to the URL of a \
             store that never loses a write",
        ));
    }
    Ok(())
}

/// `remembered` is the furthest value that this handle was granted.
pub(super) fn in_doubt(snapshot: &Snapshot, remembered: Option<i64>) -> Error {
    let Snapshot {
        definition, mark, ..
    } = snapshot;
    let furthest = match definition.kind {
        Kind::HiLo(formula) => {
            let known = formula.last_id(*mark).max(definition.doubt).max(remembered);
            known.filter(|&id| id > 0)
        }
        Kind::Sequence(spec) => {
            let known = spec.series.last(*mark).into_iter().chain(remembered);
            known.max_by_key(|&value| i128::from(value) * i128::from(spec.series.shape.increment))
        }
        Kind::Snowflake(_) | Kind::Slot => None,
    };
    let cause = match definition.doubt {
        None => "the store's server has restarted or been replaced, and may have lost writes",
        Some(0) => "its creation was interrupted",
        Some(_) => "its mark has gone back below what was granted",
    };
    let known = furthest.map_or("knows of no reserved value".into(), |value| {
        format!("knows of values reserved up to {value}")
    });
    Error::new(
        ErrorKind::InDoubt,
        format!(
            "it is in doubt and grants nothing: {cause}. This process {known}; others may hold \
             more. Stop the processes that use it and take the furthest value in your data, or \
             pick one far past every block still held. Then run `idctl recover NAME --past VALUE`, \
             or call `admin::recover`"
        ),
    )
}

/// Ends the doubt that `first` shows, and no later one.
pub(crate) async fn recover(counter: &Counter, first: Snapshot, past: i64) -> Result<()> {
    if !first.in_doubt() {
        return Err(Error::invalid(
            "it is not in doubt, so there is nothing to recover; to move it on, advance it",
        ));
    }
    let mut snapshot = first.clone();
    for _ in 0..ROUNDS {
        let stamped = stamp(counter, &snapshot, bound(&snapshot, past)?).await?;
        // Discarded grants can still move the mark, which fails the swap but is the same doubt.
        snapshot = counter.read().await?.ok_or_else(not_found)?;
        if stamped && !snapshot.in_doubt() {
            tracing::info!(counter = counter.name(), past, "recovered");
            return Ok(());
        }
        if (snapshot.revision, &snapshot.seen.incarnation)
            != (first.revision, &first.seen.incarnation)
        {
            return Err(Error::new(
                ErrorKind::InDoubt,
                "it changed during the recovery; look at it again, and recover it again if it is \
                 still in doubt",
            ));
        }
    }
    Err(contended())
}

fn bound(snapshot: &Snapshot, past: i64) -> Result<i64> {
    match snapshot.definition.kind {
        Kind::HiLo(formula) if !formula.paced => {
            let known = snapshot.definition.doubt.unwrap_or(0).min(formula.max);
            if past < known {
                return Err(Error::invalid(format!(
                    "IDs up to {known} are known to have been granted, so {past} is too low"
                )));
            }
            formula.mark_past(past)
        }
        Kind::Sequence(spec) => spec.series.mark_past(snapshot.mark, past),
        _ => Err(Error::invalid(
            "it recovers by itself the next time it is used, and takes no value",
        )),
    }
}
