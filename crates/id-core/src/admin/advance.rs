//! Advancing one counter of many: first finding out what it needs, and then doing that.

use std::sync::Arc;

use crate::counter::recovery::{self, Past};
use crate::counter::{Counter, Snapshot, not_found};
use crate::model::time_bounds::ceiling;
use crate::model::{Definition, Doubt, Kind};
use crate::retry::{DEFAULT_TIMEOUT, once, retry};
use crate::{Error, ErrorKind, HiLo, HiLoConfig, HiSource, Result, Sequence, SequenceConfig};

/// What [`Bulk::advance`](super::Bulk::advance) does about a counter that does not exist.
///
/// To create one is to vouch that it has never given a value beyond the one in its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfMissing {
    /// Fails, and changes no counter.
    Refuse,
    /// Creates a [`Sequence`] with default settings.
    CreateSequence,
    /// Creates a [`HiLo`] with default settings.
    CreateHiLo,
}

/// The changes that one call makes.
pub(super) struct Advance {
    pub store: Arc<dyn HiSource>,
    pub if_missing: IfMissing,
}

/// What one counter needs.
pub(super) enum Step {
    Create,
    /// On a guarded store a creation takes two writes, and an earlier call was cut off between them.
    FinishCreation(Box<Snapshot>),
    MoveHiLo,
    MoveSequence,
}

impl Advance {
    /// Fails as [`apply`](Self::apply) would. `None` if the counter is past the value already.
    pub async fn plan(&self, counter: &Counter, past: i64) -> Result<Option<Step>> {
        let Some(snapshot) = retry(DEFAULT_TIMEOUT, || counter.read()).await? else {
            let (definition, _) = self.new_record(counter, past)?;
            check_pace(&definition, counter, past)?;
            return Ok(Some(Step::Create));
        };
        let definition = &snapshot.definition;
        if snapshot.in_doubt() && !definition.recovers_alone() {
            let may_create = self.if_missing != IfMissing::Refuse;
            if definition.doubt == Some(Doubt::BeingCreated) && may_create {
                recovery::check_recovery(&snapshot, Past::Value(past))?;
                return Ok(Some(Step::FinishCreation(Box::new(snapshot))));
            }
            let error = Error::new(
                ErrorKind::InDoubt,
                "it is in doubt, which an advance never ends",
            );
            return Err(error.with_remedy("recover it first"));
        }
        match definition.kind {
            Kind::HiLo(formula) => {
                if formula.mark_past(past)? <= snapshot.mark {
                    return Ok(None);
                }
                check_pace(definition, counter, past)?;
                Ok(Some(Step::MoveHiLo))
            }
            Kind::Sequence(spec) => {
                let (spec, mark) = spec.finished(snapshot.mark);
                // A value between two steps moves no mark, but a later alter must stay past it.
                let is_short = spec.series.mark_past(mark, past)? > mark
                    || spec.series.rebased_past(mark, past).is_some();
                Ok(is_short.then_some(Step::MoveSequence))
            }
            other => Err(other.is_not("hilo or a sequence")),
        }
    }

    pub async fn apply(&self, counter: &Counter, past: i64, step: Step) -> Result<()> {
        match step {
            Step::Create => self.create(counter, past).await,
            Step::FinishCreation(snapshot) => {
                let finish = recovery::recover(counter, *snapshot, Past::Value(past));
                once(DEFAULT_TIMEOUT, finish).await
            }
            Step::MoveHiLo => self.move_hilo(counter, past).await,
            Step::MoveSequence => self.move_sequence(counter, past).await,
        }
    }

    /// The record is past the value from its first write, so nobody can draw a lower one meanwhile.
    async fn create(&self, counter: &Counter, past: i64) -> Result<()> {
        let (definition, mark) = self.new_record(counter, past)?;
        let create = recovery::create(counter, &definition, mark);
        let is_ours = once(DEFAULT_TIMEOUT, create).await?;
        match definition.kind {
            // Opening a paced counter is what finishes its creation.
            _ if is_ours && !definition.recovers_alone() => Ok(()),
            Kind::HiLo(_) => self.move_hilo(counter, past).await,
            _ => self.move_sequence(counter, past).await,
        }
    }

    /// The definition and the mark of a new counter that is past the value.
    fn new_record(&self, counter: &Counter, past: i64) -> Result<(Definition, i64)> {
        let is_guarded = counter.store_is_guarded();
        let (kind, mark) = match self.if_missing {
            IfMissing::Refuse => return Err(not_found()),
            IfMissing::CreateHiLo => {
                let formula = HiLoConfig::new(counter.name()).formula(is_guarded);
                (Kind::HiLo(formula), formula.mark_past(past)?)
            }
            IfMissing::CreateSequence => {
                let spec = SequenceConfig::new(counter.name()).spec()?;
                (Kind::Sequence(spec), spec.series.mark_past(0, past)?)
            }
        };
        Ok((Definition::new(kind, is_guarded), mark))
    }

    async fn move_hilo(&self, counter: &Counter, past: i64) -> Result<()> {
        let hilo = HiLo::open(Arc::clone(&self.store), counter.name()).await?;
        hilo.advance_past(past).await
    }

    async fn move_sequence(&self, counter: &Counter, past: i64) -> Result<()> {
        let sequence = Sequence::open(Arc::clone(&self.store), counter.name()).await?;
        sequence.advance_past(past).await
    }
}

/// `counter` must have read its record, which tells it the store's time.
fn check_pace(definition: &Definition, counter: &Counter, past: i64) -> Result<()> {
    if definition.recovers_alone() && past > ceiling(counter.store_now_us()) {
        let problem = format!("it is paced by the store's clock, which has not reached {past}");
        return Err(Error::invalid(problem).with_remedy("create it with manual recovery"));
    }
    Ok(())
}
