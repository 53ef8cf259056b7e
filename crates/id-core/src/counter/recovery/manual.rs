//! Recovery by an operator, for counters that the clock does not bound.

use super::stamps::stamp_as;
use crate::counter::{Counter, Snapshot, not_found};
use crate::model::{Definition, Doubt, Kind};
use crate::retry::{ROUNDS, contended};
use crate::{Error, ErrorKind, Result};

/// Refuses `create_if_missing` for a counter that would start again after a flush.
pub(crate) fn check_implicit_creation(definition: &Definition) -> Result<()> {
    if definition.guarded && !definition.recovers_alone() {
        let problem = "it does not exist, and on a guarded store create_if_missing cannot tell a \
                       new counter from a lost one";
        return Err(Error::new(ErrorKind::NotFound, problem).with_remedy(
            "create it once with `create` or `idctl create` (if it was lost, with a start past \
             every value it gave out), or add durability=trusted to the URL of a store that never \
             loses a write",
        ));
    }
    Ok(())
}

/// `remembered` is the furthest value that this handle was granted.
pub(super) fn in_doubt(snapshot: &Snapshot, remembered: Option<i64>) -> Error {
    let Snapshot {
        definition, mark, ..
    } = snapshot;
    let on_record = definition.doubt.and_then(Doubt::known_grant);
    let furthest = match definition.kind {
        Kind::HiLo(formula) => {
            let known = formula.last_id(*mark).max(on_record).max(remembered);
            known.filter(|&id| id > 0)
        }
        Kind::Sequence(spec) => {
            let mark = on_record.unwrap_or(0).max(*mark);
            let known = spec.series.last(mark).into_iter().chain(remembered);
            known.max_by_key(|&value| i128::from(value) * i128::from(spec.series.shape.increment))
        }
        Kind::Snowflake(_) | Kind::Slot => None,
    };
    let cause = match definition.doubt {
        None => {
            "the store's server has restarted, or was restored or replaced, and may have lost writes"
        }
        Some(Doubt::BeingCreated) => "its creation was interrupted",
        Some(_) if on_record.is_some() => "its mark has gone back below what was granted",
        Some(_) => "the store's data was restored or replaced, or its mark has gone back",
    };
    let known = furthest.map_or("knows of no reserved value".into(), |value| {
        format!("knows of values reserved up to {value}")
    });
    let problem = format!(
        "it is in doubt and grants nothing: {cause}. This process {known}, and others may hold more"
    );
    Error::new(ErrorKind::InDoubt, problem).with_remedy(
        "stop the processes that use it and take the furthest value in your data, or pick one far \
         past every block still held. Then run `idctl recover NAME --past VALUE`, or call \
         `admin::recover`",
    )
}

/// Where a recovered counter goes on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Past {
    Value(i64),
    /// The operator vouches that the store has lost nothing.
    StoredPosition,
}

/// Fails as [`recover`] would, and changes nothing.
pub(crate) fn check_recovery(snapshot: &Snapshot, past: Past) -> Result<()> {
    moved_past(snapshot, past).map(drop)
}

/// Fails if a counter that is not in doubt could still give `value`, or one before it.
pub(crate) fn check_is_past(snapshot: &Snapshot, value: i64) -> Result<()> {
    let is_past = match snapshot.definition.kind {
        Kind::HiLo(formula) => formula.mark_past(value)? <= snapshot.mark,
        Kind::Sequence(spec) => {
            let (spec, mark) = spec.finished(snapshot.mark);
            spec.series.mark_past(mark, value)? <= mark
        }
        other => return Err(other.is_not("hilo or a sequence")),
    };
    if !is_past {
        let problem = format!("it is not in doubt, but has not got as far as {value}");
        return Err(Error::invalid(problem).with_remedy("check that value, or advance the counter"));
    }
    Ok(())
}

/// Ends the doubt that `first` shows, and no later one.
pub(crate) async fn recover(counter: &Counter, first: Snapshot, past: Past) -> Result<()> {
    if !first.in_doubt() {
        return Err(
            Error::invalid("it is not in doubt, so there is nothing to recover")
                .with_remedy("to move it on, advance it"),
        );
    }
    let mut snapshot = first.clone();
    for _ in 0..ROUNDS {
        let (kind, mark) = moved_past(&snapshot, past)?;
        let stamped = stamp_as(counter, &snapshot, kind, mark).await?;
        // Discarded grants can still move the mark, which fails the swap but is the same doubt.
        snapshot = counter.read().await?.ok_or_else(not_found)?;
        if stamped && !snapshot.in_doubt() {
            tracing::info!(counter = counter.name(), ?past, "recovered");
            return Ok(());
        }
        if snapshot.revision != first.revision || !snapshot.seen.has_incarnation_of(&first.seen) {
            return Err(
                Error::new(ErrorKind::InDoubt, "it changed during the recovery")
                    .with_remedy("look at it again, and recover it again if it is still in doubt"),
            );
        }
    }
    Err(contended())
}

/// The settings and the mark with which the counter goes on after `past`. It never goes back.
fn moved_past(snapshot: &Snapshot, past: Past) -> Result<(Kind, i64)> {
    let on_record = snapshot.definition.doubt.and_then(Doubt::known_grant);
    let past = match past {
        Past::Value(value) => value,
        Past::StoredPosition if on_record.is_some() => {
            let problem = "a client saw its mark go back, so something was lost";
            return Err(Error::invalid(problem).with_remedy("recover it past a value"));
        }
        Past::StoredPosition => return Ok((snapshot.definition.kind, snapshot.mark)),
    };
    // The loss may have taken a wider bound with it.
    let widen_first = |error: Error| {
        error.with_remedy(
            "if values got that far, first raise the max with `idctl alter NAME --max N` (or lower \
             the min), which works while the counter is in doubt",
        )
    };
    match snapshot.definition.kind {
        kind @ Kind::HiLo(formula) if !formula.paced => {
            let known = on_record.unwrap_or(0).min(formula.max);
            if past < known {
                return Err(Error::invalid(format!(
                    "IDs up to {known} are known to have been granted, so {past} is too low"
                )));
            }
            Ok((
                kind,
                formula
                    .mark_past(past)
                    .map_err(widen_first)?
                    .max(snapshot.mark),
            ))
        }
        Kind::Sequence(spec) => {
            let (mut spec, mark) = spec.finished(on_record.unwrap_or(0).max(snapshot.mark));
            let mark = spec
                .series
                .mark_past(mark, past)
                .map_err(widen_first)?
                .max(mark);
            let Some(series) = spec.series.rebased_past(mark, past) else {
                return Ok((Kind::Sequence(spec), mark));
            };
            spec.series = series;
            Ok((Kind::Sequence(spec), 0))
        }
        _ => Err(Error::invalid(
            "it recovers by itself the next time it is used, and takes no value",
        )),
    }
}
