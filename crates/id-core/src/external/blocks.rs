//! Turning another application's values into blocks of IDs, and stopping if its counter goes back.

use std::sync::Mutex;

use super::{CounterState, ExternalConfig, ExternalSource, Take, Taken};
use crate::lock::lock;
use crate::model::{Room, Run, Sharing};
use crate::refill::{Block, BlockSource, Delivery, Demand, Scale};
use crate::retry::retry;
use crate::{Error, ErrorKind, Result, Scheme};

/// The most values that one reservation draws from a sequence. Each costs the server time.
const MAX_SEQUENCE_VALUES: u64 = 100_000;

const WIDEN: &str = "widen the counter and the key column, then open it again";

/// Position 1 stands for the ID `lowest`, and each further position for `step` more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stepped {
    lowest: i64,
    step: i64,
}

impl Scale for Stepped {
    fn run(&self, position: i64) -> Run {
        Run {
            first: self.lowest + (position - 1) * self.step,
            step: self.step,
            len: u64::MAX,
        }
    }
}

/// Runs that continue each other get the same scale, so that their blocks are joined.
fn block_of(ids: Run) -> Block<Stepped> {
    let from = (ids.first - 1) / ids.step;
    let scale = Stepped {
        lowest: ids.first - from * ids.step,
        step: ids.step,
    };
    let to = from + ids.len as i64;
    Block { from, to, scale }
}

pub(super) struct ExternalBlocks {
    source: Box<dyn ExternalSource>,
    scheme: Scheme,
    max_id: i64,
    known: Mutex<Known>,
}

/// What the replies so far have shown.
#[derive(Clone)]
struct Known {
    sharing: Sharing,
    is_sequence: bool,
    room: Room,
    /// The highest value that this handle was granted.
    granted: Option<i64>,
    /// Why this handle has stopped for good.
    stopped: Option<Error>,
}

impl ExternalBlocks {
    /// Checks the counter against the scheme and the keys.
    pub async fn open(
        source: Box<dyn ExternalSource>,
        config: &ExternalConfig,
    ) -> Result<(Self, Delivery<Stepped>)> {
        let inspection = retry(config.timeout, || source.inspect()).await?;
        let (counter, max_id) = (inspection.counter, config.max.min(inspection.max_key));
        let sharing = Sharing::new(config.scheme, counter.increment, max_id)?;
        let room = sharing.room(counter.last.unwrap_or(0), counter.max);
        let known = Known {
            sharing,
            is_sequence: counter.increment.is_some(),
            room,
            granted: None,
            stopped: None,
        };
        let this = Self {
            source,
            scheme: config.scheme,
            max_id,
            known: Mutex::new(known),
        };
        let blocks = Vec::new();
        let (position, opening) = match (counter.last, inspection.largest_key) {
            // Only a draw shows where such a sequence stands.
            (None, Some(_)) => {
                let draw_one = || this.source.take(Take::new(1, 0, i64::MAX));
                let taken = retry(config.timeout, draw_one).await?;
                (position_of(&sharing, &taken), this.accept(&taken, None)?)
            }
            (last, _) => (last, Delivery { blocks, room }),
        };
        if let Some(position) = position {
            check_not_negative(&sharing, position)?;
            this.check_key(&sharing, position, inspection.largest_key)?;
        }
        Ok((this, opening))
    }

    pub fn ids_per_value(&self) -> u64 {
        lock(&self.known).sharing.ids_per_value()
    }

    fn check_key(&self, sharing: &Sharing, position: i64, largest_key: Option<i64>) -> Result<()> {
        let (scheme, highest) = (self.scheme, sharing.highest_given(position).max(0));
        let Some(key) = largest_key.filter(|&key| key > highest) else {
            return Ok(());
        };
        let problem = format!(
            "the largest key is {key}, but with the scheme {scheme:?} this counter can have given \
             out no ID above {highest}"
        );
        Err(Error::new(ErrorKind::Mismatch, problem).with_remedy(
            "check the scheme and the key column against the other writers' configuration. If \
             rows were imported with their own keys, move the counter past them",
        ))
    }

    /// Turns a reply into blocks, or stops the handle. `granted_before` is from before the request
    /// was sent, so that a grant which overtakes the request raises no alarm.
    fn accept(&self, taken: &Taken, granted_before: Option<i64>) -> Result<Delivery<Stepped>> {
        let mut known = lock(&self.known);
        let counter = &taken.before;
        let sharing = Sharing::new(self.scheme, counter.increment, self.max_id)
            .and_then(|sharing| check_not_set_back(sharing, taken, granted_before))
            .inspect_err(|error| known.stopped = Some(error.clone()))?;
        let highest = taken.runs.iter().map(|run| *run.end()).max();
        known.sharing = sharing;
        known.granted = known.granted.max(highest);
        if let Some(last) = highest.max(counter.last) {
            check_not_negative(&sharing, last)?;
            known.room = sharing.room(last, counter.max);
        }
        let ids = taken.runs.iter().filter_map(|run| sharing.ids_of(run));
        Ok(Delivery {
            blocks: ids.map(block_of).collect(),
            room: known.room,
        })
    }
}

impl BlockSource for ExternalBlocks {
    type Scale = Stepped;

    async fn reserve(&self, demand: Demand<Stepped>) -> Result<Delivery<Stepped>> {
        let known = lock(&self.known).clone();
        if let Some(error) = known.stopped {
            return Err(error);
        }
        let (sharing, needed) = (known.sharing, demand.needed.max(1));
        let count = if demand.wanted == 0 || known.room.left < needed {
            // Only look: the counter may have been widened.
            0
        } else if known.is_sequence {
            sharing.values_for(demand.wanted).min(MAX_SEQUENCE_VALUES)
        } else {
            sharing.values_for(demand.wanted)
        };
        let request = Take::new(count, sharing.values_for(needed), sharing.limit());
        let taken = self.source.take(request).await?;
        let delivery = self.accept(&taken, known.granted)?;
        if taken.runs.is_empty() && delivery.room.left < needed {
            return Err(delivery.room.exhausted(needed, WIDEN));
        }
        Ok(delivery)
    }

    fn still_valid(&self, block: Block<Stepped>) -> Option<Block<Stepped>> {
        lock(&self.known).stopped.is_none().then_some(block)
    }
}

/// Where the counter stood before the values were taken, if the reply shows it.
fn position_of(sharing: &Sharing, taken: &Taken) -> Option<i64> {
    let from_first_value = || Some(sharing.position_before(*taken.runs.first()?.start()));
    taken.before.last.or_else(from_first_value)
}

fn check_not_set_back(sharing: Sharing, taken: &Taken, granted: Option<i64>) -> Result<Sharing> {
    let CounterState { is_cached, .. } = taken.before;
    if let (Some(position), Some(granted)) = (position_of(&sharing, taken), granted)
        && position < granted
    {
        return Err(set_back(position, granted));
    }
    // It can also be set back between the reading and the draws, or among them.
    let mut reached = granted;
    for run in taken.runs.iter().filter(|_| !is_cached) {
        let position = sharing.position_before(*run.start());
        if let Some(reached) = reached.filter(|&reached| position < reached) {
            return Err(set_back(position, reached));
        }
        reached = Some(*run.end());
    }
    Ok(sharing)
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

fn check_not_negative(sharing: &Sharing, last: i64) -> Result<()> {
    if sharing.is_below_zero(last) {
        let problem = format!("it stands at {last}, and no ID is below 1");
        return Err(Error::new(ErrorKind::Mismatch, problem).with_remedy("move it to 0 or above"));
    }
    Ok(())
}
