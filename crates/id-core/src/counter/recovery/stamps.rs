//! The writes that begin and end a doubt.

use crate::Result;
use crate::counter::{Counter, Mark, Snapshot};
use crate::model::{Definition, Doubt, Kind, LongStamp};

/// Creates the record unless it exists, and says whether it did.
pub(crate) async fn create(counter: &Counter, definition: &Definition, mark: i64) -> Result<bool> {
    let new = Definition {
        doubt: definition.needs_witness().then_some(Doubt::BeingCreated),
        ..Definition::new(definition.kind, definition.guarded)
    };
    let Some(revision) = counter.create(&new, mark).await? else {
        return Ok(false);
    };
    // A counter that cannot recover alone is created only by a caller who vouches that it is new.
    if new.guarded && !new.recovers_alone() {
        let ours = counter
            .read()
            .await?
            .filter(|found| found.revision == revision);
        if let Some(snapshot) = ours {
            stamp(counter, &snapshot, mark).await?;
        }
    }
    Ok(true)
}

/// Ends the doubt that `snapshot` shows, with the mark at `bound` or above. False if the record has
/// changed since.
pub(super) async fn stamp(counter: &Counter, snapshot: &Snapshot, bound: i64) -> Result<bool> {
    let mark = snapshot.mark.max(bound);
    stamp_as(counter, snapshot, snapshot.definition.kind, mark).await
}

/// As [`stamp`], with other settings and a mark that belongs to them.
pub(super) async fn stamp_as(
    counter: &Counter,
    snapshot: &Snapshot,
    kind: Kind,
    mark: i64,
) -> Result<bool> {
    let mut sound = Definition::new(kind, snapshot.definition.guarded);
    if sound.guarded {
        let seen = snapshot.seen.clone();
        sound.stamp = seen.incarnation;
        sound.long_stamp = seen.long_incarnation.map(|incarnation| LongStamp {
            incarnation,
            adopted: false,
        });
    }
    let mark = Mark::SetIfUnchanged(mark);
    Ok(counter.replace(snapshot, &sound, mark).await?.is_some())
}

/// Gives a sound record the long incarnation of the very reading that showed it sound. So if the
/// swap is delayed across a loss, it leaves a stamp that is already wrong.
pub(super) async fn adopt_long_stamp(counter: &Counter, snapshot: &Snapshot) -> Result<()> {
    debug_assert!(!snapshot.in_doubt());
    let mut definition = snapshot.definition.clone();
    let adopted = matches!(definition.kind, Kind::Snowflake(_));
    let seen = snapshot.seen.long_incarnation.clone();
    definition.long_stamp = seen.map(|incarnation| LongStamp {
        incarnation,
        adopted,
    });
    counter.replace(snapshot, &definition, Mark::Keep).await?;
    Ok(())
}

/// Puts a doubt on record. Returns false if the record has changed since `snapshot`.
pub(super) async fn record_doubt(
    counter: &Counter,
    snapshot: &Snapshot,
    doubt: Doubt,
) -> Result<bool> {
    let doubted = Definition {
        doubt: Some(doubt),
        ..snapshot.definition.clone()
    };
    Ok(counter
        .replace(snapshot, &doubted, Mark::Keep)
        .await?
        .is_some())
}
