//! Asking another application's counter for values, and turning them into blocks of IDs.

use std::sync::{Arc, Mutex};

use super::config::ExternalConfig;
use super::key_check::check_keys;
use super::known::{Known, check_grant};
use super::mending::Search;
use super::request_size::RequestSize;
use super::{ExternalSource, Take, Taken};
use crate::lock::lock;
use crate::model::Run;
use crate::refill::{Block, BlockSource, Delivery, Demand, Scale};
use crate::retry::{ROUNDS, contended};
use crate::store::{Confirmation, Moment, ServerRun};
use crate::{Result, Scheme};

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

/// The part of `ids` that is above `floor`, if there is any.
fn block_above(ids: Run, floor: i64) -> Option<Block<Stepped>> {
    let block = block_of(ids);
    block.above((floor - block.scale.lowest).div_euclid(ids.step) + 1)
}

/// What one request gave.
pub(super) struct Drawn {
    pub took_values: bool,
    ids: Vec<Run>,
    /// How many losses the handle had seen with it.
    losses: u64,
    run: Option<ServerRun>,
    asked: Moment,
}

pub(super) struct ExternalBlocks {
    pub(super) source: Arc<dyn ExternalSource>,
    pub(super) config: ExternalConfig,
    pub(super) known: Mutex<Known>,
    /// Its own, since only a reading of this counter shows a set-back.
    confirmation: Confirmation,
    request_size: Mutex<RequestSize>,
}

impl ExternalBlocks {
    /// Checks the counter against the scheme and the keys. It delivers any ID that it had to draw
    /// for that.
    pub async fn open(
        source: Arc<dyn ExternalSource>,
        config: &ExternalConfig,
    ) -> Result<(Self, Delivery<Stepped>)> {
        let asked = Moment::now(&config.base.time);
        let inspection = source.inspect().await?;
        let blocks = Self {
            known: Mutex::new(Known::new(config, &inspection)?),
            source,
            config: config.clone(),
            confirmation: Confirmation::default(),
            request_size: Mutex::default(),
        };
        let run = inspection.counter.run;
        let mut drawn = Drawn {
            took_values: false,
            ids: Vec::new(),
            losses: 0,
            run,
            asked,
        };
        let mut known = lock(&blocks.known).clone();
        if !known.mends {
            drawn.ids = check_keys(&*blocks.source, config, &inspection, &mut known).await?;
            *lock(&blocks.known) = known;
        } else if inspection.has_unread_keys {
            blocks.warn_of_unread_keys("that takes too long, as it does with no index");
        } else if inspection.largest_own_key > known.last {
            lock(&blocks.known).search = Some(Search::AT_OPEN);
            let count = u64::from(known.last.is_none());
            drawn = blocks.take(|_| Take::new(count, 0, i64::MAX)).await?;
        } else if let Some(position) = known.last {
            known.check_not_negative(position)?;
        }
        if config.scheme != Scheme::Plain && run.is_some_and(ServerRun::has_asynchronous_standby) {
            tracing::warn!(
                counter = blocks.source.name(),
                "the other writers hold blocks that the asynchronous standby may lack. If it is \
                 promoted, restart them before they insert"
            );
        }
        let opening = blocks.deliver(drawn);
        Ok((blocks, opening))
    }

    /// Whether it is a sequence whose values other writers use at once, on a colocated store.
    pub fn is_plain_colocated_sequence(&self) -> bool {
        let known = lock(&self.known);
        self.config.scheme == Scheme::Plain && known.is_sequence && known.run.is_some()
    }

    pub fn ids_per_value(&self) -> u64 {
        lock(&self.known).sharing.ids_per_value()
    }

    /// Sends the request that `plan` makes, and mends the sequence if that is due.
    async fn take(&self, plan: impl Fn(&Known) -> Take) -> Result<Drawn> {
        for _ in 0..ROUNDS {
            let drawn = self.exchange(&plan).await?;
            let must_mend = {
                let known = lock(&self.known);
                known.search.is_some() || known.is_below_floor()
            };
            if must_mend {
                // Boxed, because it is rare and its future is large.
                Box::pin(self.mend(drawn.ids.first().map(|ids| ids.first))).await?;
            }
            if lock(&self.known).losses == drawn.losses {
                return Ok(drawn);
            }
        }
        Err(contended())
    }

    /// Sends the request that `plan` makes, and checks its reply.
    pub(super) async fn exchange(&self, plan: impl Fn(&Known) -> Take) -> Result<Drawn> {
        let before = lock(&self.known).clone();
        if let Some(error) = before.stopped {
            return Err(error);
        }
        let asked = Moment::now(&self.config.base.time);
        let taken = self.send(plan(&before), before.is_sequence).await?;
        let mut known = lock(&self.known);
        // Another call has seen a loss meanwhile, and this reply may be from before it.
        if known.losses != before.losses {
            return Err(contended());
        }
        Ok(Drawn {
            took_values: !taken.runs.is_empty(),
            ids: known.accept(&taken, before.granted)?,
            losses: known.losses,
            run: known.run.and(taken.before.run),
            asked,
        })
    }

    fn deliver(&self, drawn: Drawn) -> Delivery<Stepped> {
        let run = drawn.run.map(|run| run.after_losses(drawn.losses));
        if let Some(run) = run {
            self.confirmation.note(run, drawn.asked);
        }
        let known = lock(&self.known);
        let blocks = (drawn.ids.into_iter()).filter_map(|ids| block_above(ids, known.floor));
        Delivery {
            blocks: blocks.collect(),
            room: known.room,
            run,
        }
    }

    async fn send(&self, mut request: Take, is_sequence: bool) -> Result<Taken> {
        let now_us = self.config.base.time.monotonic_us();
        let size = *lock(&self.request_size);
        if is_sequence {
            request.count = request.count.min(size.most(now_us));
            // Noted before it is sent, because a request that times out is dropped here.
            *lock(&self.request_size) = size.after_failure(request.count, now_us);
        }
        let taken = self.source.take(request).await?;
        *lock(&self.request_size) = size;
        check_grant(request, &taken)?;
        Ok(taken)
    }
}

impl BlockSource for ExternalBlocks {
    type Scale = Stepped;

    const IS_SCATTERED: bool = true;

    async fn reserve(&self, demand: &Demand<Stepped>) -> Result<Delivery<Stepped>> {
        let needed = demand.needed.max(1);
        let plan = |Known { sharing, room, .. }: &Known| {
            let count = if demand.wanted == 0 || room.left < needed {
                // Only look: the counter may have been widened.
                0
            } else {
                sharing.values_for(demand.wanted)
            };
            Take::new(count, sharing.values_for(needed), sharing.limit())
        };
        let drawn = self.take(plan).await?;
        let took_values = drawn.took_values;
        let delivery = self.deliver(drawn);
        if !took_values && delivery.room.left < needed {
            return Err(delivery.room.exhausted(needed, WIDEN));
        }
        Ok(delivery)
    }

    async fn confirm(&self) -> Result<Delivery<Stepped>> {
        let drawn = self.take(|_| Take::new(0, 0, i64::MAX)).await?;
        Ok(self.deliver(drawn))
    }

    fn confirmation(&self) -> Option<&Confirmation> {
        Some(&self.confirmation)
    }

    fn still_valid(&self, block: Block<Stepped>) -> Option<Block<Stepped>> {
        lock(&self.known).stopped.is_none().then_some(block)
    }
}
