//! What a handle knows of another application's counter, and its checks on each reply. Pure.

use std::ops::RangeInclusive;

use super::config::ExternalConfig;
use super::mending::Search;
use super::{CounterState, Inspection, Take, Taken};
use crate::model::{Room, Run, Sharing};
use crate::store::ServerRun;
use crate::{Error, ErrorKind, Result, Scheme};

/// What the replies have shown since the last loss, which is a new run of the server or a set-back.
#[derive(Clone)]
pub(super) struct Known {
    scheme: Scheme,
    max_id: i64,
    pub sharing: Sharing,
    pub is_sequence: bool,
    pub room: Room,
    /// The lower of the counter's end and the key column's.
    pub highest_id: i64,
    /// Where the counter stands, if the latest reading showed that.
    pub last: Option<i64>,
    /// The highest value that this handle was granted.
    pub granted: Option<i64>,
    /// `None` unless the source is colocated.
    pub run: Option<ServerRun>,
    low_value: Option<LowValue>,
    /// How many losses a colocated handle has gone on after.
    pub losses: u64,
    /// Whether the handle draws past keys that lie ahead.
    pub mends: bool,
    pub search: Option<Search>,
    /// No ID up to this one is handed out.
    pub floor: i64,
    /// Why this handle has stopped for good.
    pub stopped: Option<Error>,
}

/// A value below this handle's grants, from a cached sequence that showed no last value.
///
/// After a restart or `setval(.., false)`, a connection goes on with the values in its own cache,
/// which say nothing of the sequence. But the sequence may also have gone back to that value. The
/// next reading that shows a last value tells which, unless others have drawn in between.
#[derive(Clone, Copy)]
struct LowValue {
    value: i64,
    granted: i64,
}

impl Known {
    /// Checks the counter against the scheme.
    pub fn new(config: &ExternalConfig, inspection: &Inspection) -> Result<Self> {
        let counter = inspection.counter;
        let mends =
            inspection.is_columns_own && config.scheme == Scheme::Plain && counter.run.is_some();
        let limiting_key =
            (inspection.limiting_key).filter(|_| config.scheme.has_keys_as_values() && !mends);
        let max_key = limiting_key.map_or(i64::MAX, |key| key - 1);
        let max_id = config.max.min(inspection.max_key).min(max_key);
        let sharing = Sharing::new(config.scheme, counter.increment, max_id)?;
        Ok(Self {
            scheme: config.scheme,
            max_id,
            sharing,
            is_sequence: counter.increment.is_some(),
            room: sharing.room(counter.start, counter.last, counter.max),
            highest_id: max_id.min(counter.max),
            last: counter.last,
            granted: None,
            run: counter.run,
            low_value: None,
            losses: 0,
            mends,
            search: None,
            floor: 0,
            stopped: None,
        })
    }

    pub fn is_below_floor(&self) -> bool {
        let next = self
            .last
            .map(|last| last.saturating_add(self.sharing.increment()));
        self.floor > 0 && next <= Some(self.floor)
    }

    /// Where the counter stood before the values were taken, if the reply shows it.
    pub fn position_before(&self, taken: &Taken) -> Option<i64> {
        let from_first_value = || Some(self.sharing.position_before(*taken.runs.first()?.start()));
        taken.before.last.or_else(from_first_value)
    }

    /// The IDs that a reply gives, unless it stops the handle. `granted_before` is from before the
    /// request was sent, so that a grant which overtakes the request raises no alarm.
    pub fn accept(&mut self, taken: &Taken, granted_before: Option<i64>) -> Result<Vec<Run>> {
        let counter = &taken.before;
        self.sharing = Sharing::new(self.scheme, counter.increment, self.max_id)
            .inspect_err(|error| self.stopped = Some(error.clone()))?;
        if self.run.is_some() && counter.run != self.run {
            self.run = Some(counter.run.ok_or_else(no_run)?);
            let lost_earlier = self.search.and_then(|search| search.lost_grant);
            return self.start_afresh(taken, self.granted.max(lost_earlier));
        }
        self.last = counter.last;
        if counter.is_cached
            && counter.last.is_none()
            && let (Some(run), Some(granted)) = (taken.runs.first(), granted_before)
            && self.sharing.position_before(*run.start()) < granted
        {
            let value = *run.start();
            self.low_value = Some(LowValue { value, granted });
            return Ok(Vec::new());
        }
        let checked = self.check_low_value(counter);
        match checked.and_then(|()| self.check_not_set_back(taken, granted_before)) {
            Ok(()) => self.note_values(taken),
            Err(_) if self.run.is_some() => self.start_afresh(taken, None),
            Err(error) => Err(self.stopped.insert(error).clone()),
        }
    }

    /// Goes on from a reply that shows a loss, as the database's own counter does.
    fn start_afresh(&mut self, taken: &Taken, lost_grant: Option<i64>) -> Result<Vec<Run>> {
        self.losses += 1;
        (self.last, self.granted, self.low_value, self.floor) = (None, None, None, 0);
        self.search = self.mends.then_some(Search::after_loss(lost_grant));
        // It may have been set back among these very draws.
        if self.check_not_set_back(taken, None).is_err() {
            return Ok(Vec::new());
        }
        self.note_values(taken)
    }

    fn note_values(&mut self, taken: &Taken) -> Result<Vec<Run>> {
        let counter = &taken.before;
        let highest = taken.runs.iter().map(|run| *run.end()).max();
        self.granted = self.granted.max(highest);
        self.last = counter.last.and(highest.max(counter.last));
        if let Some(last) = highest.max(counter.last) {
            self.check_not_negative(last)?;
            self.room = self.sharing.room(counter.start, Some(last), counter.max);
        }
        let is_new = |run: &&RangeInclusive<i64>| {
            self.low_value.is_none_or(|low| *run.start() > low.granted)
        };
        let runs = taken.runs.iter().filter(is_new);
        Ok(runs.filter_map(|run| self.sharing.ids_of(run)).collect())
    }

    /// Fails if the sequence stands where filling one cache from the low value would have left it.
    fn check_low_value(&self, counter: &CounterState) -> Result<()> {
        let (Some(low), Some(last)) = (self.low_value, counter.last) else {
            return Ok(());
        };
        let one_cache = counter.cache.saturating_mul(counter.increment.unwrap_or(1));
        if last < low.value.saturating_add(one_cache) {
            return Err(set_back(
                self.sharing.position_before(low.value),
                low.granted,
            ));
        }
        Ok(())
    }

    fn check_not_set_back(&self, taken: &Taken, granted: Option<i64>) -> Result<()> {
        if let (Some(position), Some(granted)) = (self.position_before(taken), granted)
            && position < granted
        {
            return Err(set_back(position, granted));
        }
        if taken.before.is_cached {
            return Ok(());
        }
        // It can also be set back between the reading and the draws, or among them.
        let mut reached = granted.max(taken.before.last);
        for run in &taken.runs {
            let position = self.sharing.position_before(*run.start());
            if let Some(reached) = reached.filter(|&reached| position < reached) {
                return Err(set_back(position, reached));
            }
            reached = Some(*run.end());
        }
        Ok(())
    }

    pub fn check_not_negative(&self, last: i64) -> Result<()> {
        if self.sharing.is_below_zero(last) {
            let problem = format!("it stands at {last}, and no ID is below 1");
            return Err(Error::new(ErrorKind::Mismatch, problem).with_remedy(
                "let the database number this table, or move the counter past its largest key",
            ));
        }
        Ok(())
    }
}

/// Fails unless the values are what a sound source could have taken for the request.
pub(super) fn check_grant(request: Take, taken: &Taken) -> Result<()> {
    let broken = |what: &str| {
        let problem = format!("the source answered {request:?} with {what}");
        Err(Error::new(ErrorKind::Corrupt, problem).with_remedy("run the conformance suite on it"))
    };
    let step = taken.before.increment.unwrap_or(1).max(1).unsigned_abs();
    let mut count = 0_u128;
    for run in &taken.runs {
        let distance = run.end().abs_diff(*run.start());
        if run.is_empty() || distance % step != 0 {
            return broken(&format!("{run:?}, which is no run of values {step} apart"));
        }
        count += u128::from(distance / step) + 1;
    }
    if count > request.count.into() {
        return broken(&format!("{count} values"));
    }
    // Runs that overlap on a sequence without a cache show that it was set back.
    if taken.before.is_cached {
        let mut runs = taken.runs.clone();
        runs.sort_by_key(|run| *run.start());
        if runs.windows(2).any(|pair| pair[0].end() >= pair[1].start()) {
            return broken("a value twice");
        }
    }
    if let (None, Some(last), [first, rest @ ..]) =
        (taken.before.increment, taken.before.last, &taken.runs[..])
        && (last.checked_add(1) != Some(*first.start()) || !rest.is_empty())
    {
        return broken(&format!("{first:?} from a table that stood at {last}"));
    }
    Ok(())
}

fn set_back(position: i64, granted: i64) -> Error {
    let problem = format!(
        "it has gone back to {position} after this handle was granted {granted}, as it does \
         through setval, a restart or a restore. Others can be given the same IDs, so this handle \
         has discarded those it held, and gives no more"
    );
    Error::new(ErrorKind::InDoubt, problem).with_remedy(
        "move the counter past every ID that any process has used or still holds, then open it again",
    )
}

fn no_run() -> Error {
    let problem = "the source is colocated, but this reply does not name the server's run";
    Error::new(ErrorKind::Refused, problem)
        .with_remedy("have it set the run in every reading, with `CounterState::with_run`")
}
