//! Asking another application's counter for values, and turning them into blocks of IDs.

use std::sync::Mutex;

use super::config::ExternalConfig;
use super::known::{Known, check_grant};
use super::request_size::RequestSize;
use super::source::{ExternalSource, Take, Taken};
use crate::lock::lock;
use crate::model::Run;
use crate::refill::{Block, BlockSource, Delivery, Demand, Scale};
use crate::retry::{ROUNDS, contended, retry};
use crate::store::ServerRun;
use crate::{Error, ErrorKind, Result, Scheme};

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

fn delivery(known: &Known, ids: Vec<Run>) -> Delivery<Stepped> {
    Delivery {
        blocks: ids.into_iter().map(block_of).collect(),
        room: known.room,
        run: known.run,
    }
}

pub(super) struct ExternalBlocks {
    source: Box<dyn ExternalSource>,
    config: ExternalConfig,
    known: Mutex<Known>,
    /// A run whose server has answered, and has not passed the checks of `open` yet.
    unchecked_run: Mutex<Option<ServerRun>>,
    request_size: Mutex<RequestSize>,
}

impl ExternalBlocks {
    pub async fn open(
        source: Box<dyn ExternalSource>,
        config: &ExternalConfig,
    ) -> Result<(Self, Delivery<Stepped>)> {
        let (known, ids) = retry(config.timeout, || inspect(&*source, config)).await?;
        if config.scheme != Scheme::Plain
            && known.run.is_some_and(ServerRun::has_asynchronous_standby)
        {
            tracing::warn!(
                counter = source.name(),
                "durability=colocated does not cover the blocks that the other writers hold. If \
                 the asynchronous standby is promoted, restart them before they insert"
            );
        }
        let opening = delivery(&known, ids);
        let blocks = Self {
            source,
            config: config.clone(),
            known: Mutex::new(known),
            unchecked_run: Mutex::default(),
            request_size: Mutex::default(),
        };
        Ok((blocks, opening))
    }

    pub fn ids_per_value(&self) -> u64 {
        lock(&self.known).sharing.ids_per_value()
    }

    /// Sends the request that `plan` makes, under a run that has been checked. Returns whether any
    /// value was taken, and the IDs.
    async fn take(&self, plan: impl Fn(&Known) -> Take) -> Result<(bool, Delivery<Stepped>)> {
        for _ in 0..ROUNDS {
            if let Some(error) = &lock(&self.known).stopped {
                return Err(error.clone());
            }
            if lock(&self.unchecked_run).is_some() {
                // Boxed, because it is rare and its future is large.
                Box::pin(self.enter_run()).await?;
            }
            let before = lock(&self.known).clone();
            let taken = self.send(plan(&before), before.is_sequence).await?;
            let mut known = lock(&self.known);
            if known.run.is_none() || (taken.before.run == known.run && before.run == known.run) {
                let ids = known.accept(&taken, before.granted)?;
                return Ok((!taken.runs.is_empty(), delivery(&known, ids)));
            }
            if taken.before.run != known.run {
                *lock(&self.unchecked_run) = Some(taken.before.run.ok_or_else(no_run)?);
            }
        }
        Err(contended())
    }

    async fn send(&self, mut request: Take, is_sequence: bool) -> Result<Taken> {
        let now_us = self.config.time.monotonic_us();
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

    /// Forgets the old run's grants, if the new run passes the checks of `open`.
    async fn enter_run(&self) -> Result<()> {
        let context = "the server has restarted or been replaced, so the keys are checked again";
        let inspected = inspect(&*self.source, &self.config).await;
        let (inspected, _gap) = inspected.map_err(|error| error.with_context(context))?;
        inspected.run.ok_or_else(no_run)?;
        let mut known = lock(&self.known);
        // Another call may have entered it meanwhile, and been granted values.
        if known.run != inspected.run {
            *known = inspected;
        }
        *lock(&self.unchecked_run) = None;
        Ok(())
    }
}

impl BlockSource for ExternalBlocks {
    type Scale = Stepped;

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
        let (took_values, delivery) = self.take(plan).await?;
        if !took_values && delivery.room.left < needed {
            return Err(delivery.room.exhausted(needed, WIDEN));
        }
        Ok(delivery)
    }

    async fn confirm(&self) -> Result<Delivery<Stepped>> {
        let (_, delivery) = self.take(|_| Take::new(0, 0, i64::MAX)).await?;
        Ok(delivery)
    }

    fn still_valid(&self, block: Block<Stepped>) -> Option<Block<Stepped>> {
        lock(&self.known).stopped.is_none().then_some(block)
    }
}

/// Checks the counter against the scheme and the keys. Returns any IDs that it had to draw for that.
async fn inspect(
    source: &dyn ExternalSource,
    config: &ExternalConfig,
) -> Result<(Known, Vec<Run>)> {
    let inspection = source.inspect().await?;
    let mut known = Known::new(config, &inspection)?;
    let key = known.key_to_pass(&inspection);
    if let Some(position) = inspection.counter.last {
        known.check_position(position, key)?;
    }
    if inspection.counter.last.is_some() || inspection.largest_key.is_none() {
        return Ok((known, Vec::new()));
    }
    // Only a draw shows where such a sequence stands.
    let take = async |count| {
        let request = Take::new(count, 0, i64::MAX);
        let taken = source.take(request).await?;
        check_grant(request, &taken)?;
        if taken.before.run != inspection.counter.run {
            return Err(contended());
        }
        Ok(taken)
    };
    loop {
        let taken = take(1).await?;
        let position = known.position_before(&taken);
        let checked = position.map_or(Ok(()), |position| known.check_position(position, key));
        // A value from this connection's own cache leaves the sequence as it was, and shows nothing.
        if checked.is_err() && taken.before.is_cached && take(0).await?.before.last.is_none() {
            continue;
        }
        // Its step shows only now, and the key may be another node's.
        if checked.is_err() && !taken.before.is_cached && config.scheme == Scheme::Plain {
            let again = source.inspect().await?;
            if let (Some(position), None) = (again.counter.last, again.largest_own_key) {
                let known = Known::new(config, &again)?;
                known.check_position(position, None)?;
                return Ok((known, Vec::new()));
            }
        }
        checked?;
        let ids = known.accept(&taken, None)?;
        return Ok((known, ids));
    }
}

fn no_run() -> Error {
    let problem = "the source is colocated, but this reply does not name the server's run";
    Error::new(ErrorKind::Refused, problem)
        .with_remedy("have it set the run in every reading, with `CounterState::with_run`")
}
