//! One record of a store, with typed definitions and checked replies. Every generator does its I/O
//! through here.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;

use super::store_clock::StoreClock;
use super::{Grant, Seen, Snapshot};
use crate::clock::{Time, unix_us};
use crate::config::BaseConfig;
use crate::model::{Definition, damaged};
use crate::store::{
    Confirmation, Durability, GROUP_SEPARATOR, Get, HiSource, Moment, Record, Reply, Reserve,
    Reserved, Revision, ServerRun, Swap, Witness,
};
use crate::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct Counter {
    name: String,
    shared: Arc<Shared>,
}

/// What the records of one handle share.
struct Shared {
    store: Box<dyn HiSource>,
    time: Time,
    timeout: Duration,
    /// Whether requests ask for a witness, which costs time and, on Redis, a privilege.
    witnessed: AtomicBool,
    is_colocated: bool,
    /// A colocated store's, from its first reply on.
    confirmation: OnceLock<Confirmation>,
    store_clock: StoreClock,
    recoveries: AtomicU64,
    has_vanished: AtomicBool,
}

/// What a replacement does with the mark.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Keep,
    Set(i64),
    /// Only if the mark is still the snapshot's.
    SetIfUnchanged(i64),
}

impl Counter {
    pub fn new(store: impl HiSource + 'static, base: &BaseConfig) -> Result<Self> {
        base.check()?;
        let shared = Shared {
            witnessed: AtomicBool::new(store.durability() == Durability::Guarded),
            is_colocated: store.durability() == Durability::Colocated,
            confirmation: OnceLock::new(),
            store: Box::new(store),
            time: base.time.clone(),
            timeout: base.timeout,
            store_clock: StoreClock::default(),
            recoveries: AtomicU64::new(0),
            has_vanished: AtomicBool::new(false),
        };
        Ok(Self {
            name: base.name.clone(),
            shared: Arc::new(shared),
        })
    }

    /// Another record in this one's group.
    pub fn member(&self, member: impl std::fmt::Display) -> Self {
        Self {
            name: format!("{}{GROUP_SEPARATOR}{member}", self.name),
            shared: Arc::clone(&self.shared),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn store(&self) -> &dyn HiSource {
        &*self.shared.store
    }

    pub fn store_is_guarded(&self) -> bool {
        self.store().durability() == Durability::Guarded
    }

    pub fn confirmation(&self) -> Option<&Confirmation> {
        self.shared.confirmation.get()
    }

    pub fn time(&self) -> &Time {
        &self.shared.time
    }

    pub fn timeout(&self) -> Duration {
        self.shared.timeout
    }

    pub fn ask_for_witnesses(&self) {
        self.shared.witnessed.store(true, Relaxed);
    }

    /// The store's last reported time, plus the monotonic time since. Needs a witnessed reply first.
    pub fn store_now_us(&self) -> i64 {
        let now_us = self.shared.store_clock.at(self.time().monotonic_us());
        debug_assert!(now_us.is_some());
        now_us.unwrap_or(0)
    }

    pub fn count_recovery(&self) {
        self.shared.recoveries.fetch_add(1, Relaxed);
    }

    pub fn recoveries(&self) -> u64 {
        self.shared.recoveries.load(Relaxed)
    }

    pub fn set_vanished(&self, has_vanished: bool) {
        self.shared.has_vanished.store(has_vanished, Relaxed);
    }

    pub fn has_vanished(&self) -> bool {
        self.shared.has_vanished.load(Relaxed)
    }

    pub async fn read(&self) -> Result<Option<Snapshot>> {
        Ok(self.look().await?.ok())
    }

    /// The record, or what the reply showed of the server if it is missing.
    pub async fn look(&self) -> Result<Result<Snapshot, Seen>> {
        // Twice at most: the second time with a witness.
        loop {
            let get = |witness| self.store().get(Get::new(&self.name).witness(witness));
            let (record, seen) = self.call(get).await?;
            let Some(record) = record else {
                return Ok(Err(seen));
            };
            let definition = Definition::decode(&record.definition)?;
            if record.mark < 0 {
                return Err(damaged(format!("its mark is {}", record.mark)));
            }
            if definition.needs_witness() && seen.incarnation.is_none() {
                self.ask_for_witnesses();
                continue;
            }
            return Ok(Ok(Snapshot {
                definition,
                revision: record.revision,
                mark: record.mark,
                seen,
            }));
        }
    }

    /// The new record's revision, or `None` if the name is taken.
    pub async fn create(&self, definition: &Definition, mark: i64) -> Result<Option<Revision>> {
        let record = Record::new(mark, definition.encode(), new_revision()?);
        self.swap(Swap::create(&self.name, record)).await
    }

    /// The new revision, or `None` if the record is no longer as `snapshot` has it.
    pub async fn replace(
        &self,
        snapshot: &Snapshot,
        definition: &Definition,
        mark: Mark,
    ) -> Result<Option<Revision>> {
        let text = definition.encode();
        let revision = new_revision()?;
        let to = |mark| {
            Swap::replace(
                &self.name,
                snapshot.revision,
                Record::new(mark, text, revision),
            )
        };
        let swap = match mark {
            Mark::Keep => to(snapshot.mark).keep_mark(),
            Mark::Set(mark) => to(mark),
            Mark::SetIfUnchanged(mark) => to(mark).if_mark(snapshot.mark),
        };
        self.swap(swap).await
    }

    /// Stores `after` if the record is exactly as `before` has it, and then returns the witness.
    /// The caller picks the new revision, so that it can recognise the write if the reply is lost.
    pub async fn advance(&self, before: &Snapshot, after: &Snapshot) -> Result<Option<Seen>> {
        let record = Record::new(after.mark, after.definition.encode(), after.revision);
        let swap = Swap::replace(&self.name, before.revision, record).if_mark(before.mark);
        let send = |witness| self.store().swap(swap.witness(witness));
        let (swapped, seen) = self.call(send).await?;
        Ok(swapped.then_some(seen))
    }

    /// Asks for the store's time, also on a trusted store, which may not be able to tell.
    pub async fn ask_store_time_us(&self) -> Result<Option<i64>> {
        let reply = self.store().get(Get::new(&self.name).witness(true)).await?;
        Ok(reply.witness.map(|witness| unix_us(witness.time)))
    }

    async fn swap(&self, swap: Swap) -> Result<Option<Revision>> {
        let revision = swap.replacement.as_ref().map(|record| record.revision);
        let swapped = self.store().swap(swap).await?.value;
        Ok(revision.filter(|_| swapped))
    }

    pub fn request(&self, snapshot: &Snapshot, least: u64, most: u64) -> Reserve {
        Reserve::new(&self.name, snapshot.revision, least, most)
    }

    /// `None` if it was refused. Generators call `recovery::grant`, which also checks for doubt.
    ///
    /// It is no `async fn`, which would hold the request twice for as long as it waits.
    pub fn reserve(&self, request: Reserve) -> impl Future<Output = Result<Option<Grant>>> + Send {
        let rule = Reserve {
            name: String::new(),
            ..request
        };
        let reply = self.call(|witness| self.store().reserve(request.witness(witness)));
        reply.map(move |reply| {
            let (outcome, seen) = reply?;
            let Reserved::Granted { found, from, to } = outcome else {
                return Ok(None);
            };
            let before = Record::new(found, "", rule.revision);
            if found < 0 || rule.decide(Some(&before)) != outcome {
                return Err(broken_store(format!("answered {rule:?} with {outcome:?}")));
            }
            Ok(Some(Grant {
                found,
                from,
                to,
                seen,
            }))
        })
    }

    /// `send` is told whether to ask for a witness.
    fn call<T, F>(&self, send: impl FnOnce(bool) -> F) -> impl Future<Output = Result<(T, Seen)>>
    where
        F: Future<Output = Result<Reply<T>>>,
    {
        let is_witnessed = self.shared.witnessed.load(Relaxed);
        let sent_us = is_witnessed.then(|| self.time().monotonic_us());
        let asked = self.shared.is_colocated.then(|| Moment::now(self.time()));
        send(is_witnessed).map(move |reply| {
            let Reply {
                value,
                witness,
                run,
                confirmation,
            } = reply?;
            let seen = match sent_us {
                Some(sent_us) => self.observe(witness, sent_us)?,
                None => Seen::default(),
            };
            let confirm = |asked| self.confirm(run, confirmation, asked);
            let run = asked.map(confirm).transpose()?;
            Ok((value, Seen { run, ..seen }))
        })
    }

    /// Learns the store's time from the witness of a request that was sent at `sent_us`.
    fn observe(&self, witness: Option<Witness>, sent_us: i64) -> Result<Seen> {
        let witness =
            witness.ok_or_else(|| broken_store("did not report its incarnation and time"))?;
        let time_us = unix_us(witness.time);
        let received_us = self.time().monotonic_us();
        (self.shared.store_clock).observe(time_us, sent_us, received_us);
        Ok(Seen {
            incarnation: Some(witness.incarnation),
            long_incarnation: witness.long_incarnation,
            time_us,
            run: None,
        })
    }

    /// Without the run, a colocated handle would hand out lost IDs in silence.
    fn confirm(
        &self,
        run: Option<ServerRun>,
        of_store: Option<Confirmation>,
        asked: Moment,
    ) -> Result<ServerRun> {
        let run = run.ok_or_else(|| {
            let problem = "the store is colocated, but its reply does not name the server's run";
            Error::new(ErrorKind::Refused, problem).with_remedy(
                "use another durability, or have the store, and any wrapper around it, set the run \
                 with `Reply::with_run`",
            )
        })?;
        let first = || of_store.unwrap_or_default().for_clock(self.time());
        self.shared.confirmation.get_or_init(first).note(run, asked);
        Ok(run)
    }
}

/// From the operating system, because a seeded generator could give two processes one token.
pub(crate) fn new_revision() -> Result<Revision> {
    let token = getrandom::u64().map_err(|cause| {
        Error::new(
            ErrorKind::Unavailable,
            format!("the system gave no random number: {cause}"),
        )
    })?;
    Ok(Revision::new(token as i64))
}

fn broken_store(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("the store {what}"))
        .with_remedy("run the conformance suite on it")
}

pub(crate) fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "it does not exist in this store")
        .with_remedy("check the name, or create it")
}
