//! A database that has counters, one sequence and rows, and whose failover keeps a prefix of its commits.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::internal::Confirmation;
use id_core::store::{
    Get, List, Page, Record, Reply, Reserve, Reserved, ServerRun, Swap, async_trait,
};
use id_core::{Durability, Error, ErrorKind, ExternalSource, HiSource, Result};
use tokio::time::{Instant, sleep};

use super::ms;

/// The least that colocation allows between one primary's last answer and the next one's first.
const DOWNTIME: Duration = ms(500);

/// Its clones are one store.
#[derive(Clone, Default)]
pub struct ReplicatedDatabase(Arc<Mutex<State>>, Confirmation);

#[derive(Default)]
struct State {
    commits: Vec<Commit>,
    data: Data,
    run: u64,
    down_until: Option<Instant>,
    /// How long a request takes to arrive, and a reply to come back.
    delay: Option<fn() -> Duration>,
    /// How long a request waits for a server connection before that.
    queue: Option<fn() -> Duration>,
    requests: usize,
    has_asynchronous_standby: bool,
}

#[derive(Default)]
struct Data {
    records: BTreeMap<String, Record>,
    last_value: i64,
    rows: BTreeSet<i64>,
}

enum Commit {
    Record(String, Option<Record>),
    Sequence(i64),
    Row(i64),
    Truncate,
}

/// It can commit only on the server that it began on.
pub struct Transaction {
    run: u64,
}

impl Data {
    fn apply(&mut self, commit: &Commit) {
        match commit {
            Commit::Record(name, Some(record)) => {
                drop(self.records.insert(name.clone(), record.clone()))
            }
            Commit::Record(name, None) => drop(self.records.remove(name)),
            Commit::Sequence(last_value) => self.last_value = *last_value,
            Commit::Row(id) => drop(self.rows.insert(*id)),
            Commit::Truncate => (self.rows, self.last_value) = Default::default(),
        }
    }
}

impl State {
    fn commit(&mut self, commit: Commit) {
        self.data.apply(&commit);
        self.commits.push(commit);
    }

    fn is_down(&self) -> bool {
        self.down_until.is_some_and(|until| Instant::now() < until)
    }

    fn sequence(&self) -> CounterState {
        CounterState::sequence(Some(self.data.last_value), i64::MAX, 1, 1)
    }
}

impl ReplicatedDatabase {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn set_delay(&self, delay: fn() -> Duration) {
        self.state().delay = Some(delay);
    }

    pub fn set_queue(&self, queue: fn() -> Duration) {
        self.state().queue = Some(queue);
    }

    /// The store of another process.
    pub fn connect(&self) -> Self {
        Self(Arc::clone(&self.0), Confirmation::default())
    }

    pub fn add_asynchronous_standby(&self) {
        self.state().has_asynchronous_standby = true;
    }

    pub fn commits(&self) -> usize {
        self.state().commits.len()
    }

    pub fn requests(&self) -> usize {
        self.state().requests
    }

    /// Promotes a standby that has the first `kept` commits.
    pub fn fail_over(&self, kept: usize) {
        self.fail_over_within(DOWNTIME, kept);
    }

    pub fn fail_over_within(&self, downtime: Duration, kept: usize) {
        let state = &mut *self.state();
        state.commits.truncate(kept);
        state.data = Data::default();
        for commit in &state.commits {
            state.data.apply(commit);
        }
        state.run += 1;
        state.down_until = Some(Instant::now() + downtime);
    }

    pub fn begin(&self) -> Option<Transaction> {
        let state = self.state();
        (!state.is_down()).then_some(Transaction { run: state.run })
    }

    /// Whether the row was committed, or else its key if that is taken.
    pub fn insert(&self, transaction: &Transaction, id: i64) -> Result<bool, i64> {
        let mut state = self.state();
        if transaction.run != state.run {
            return Ok(false);
        }
        if state.data.rows.contains(&id) {
            return Err(id);
        }
        state.commit(Commit::Row(id));
        Ok(true)
    }

    /// `setval(sequence, max(id))`
    pub fn set_to_largest_key(&self) {
        let mut state = self.state();
        let largest = state.data.rows.last().copied().unwrap_or(0);
        state.commit(Commit::Sequence(largest));
    }

    /// `TRUNCATE ... RESTART IDENTITY`
    pub fn truncate(&self) {
        self.state().commit(Commit::Truncate);
    }

    /// What a plain INSERT takes.
    pub fn next_value(&self) -> i64 {
        let mut state = self.state();
        let value = state.data.last_value + 1;
        state.commit(Commit::Sequence(value));
        value
    }

    /// A request that is on its way during a failover reaches the new primary, as through a pooler.
    async fn call<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<(T, Option<ServerRun>)> {
        let [queue, delay] = {
            let mut state = self.state();
            state.requests += 1;
            [state.queue, state.delay].map(|it| it.unwrap_or(Duration::default))
        };
        sleep(queue()).await;
        let sent_at = Instant::now();
        sleep(delay()).await;
        let reply = {
            let mut state = self.state();
            if state.is_down() {
                return Err(Error::new(ErrorKind::Unavailable, "there is no primary"));
            }
            let run = ServerRun::new(&state.run.to_string()).with_sent_at(sent_at);
            let run = run.with_asynchronous_standby(state.has_asynchronous_standby);
            (work(&mut state), Some(run))
        };
        sleep(delay()).await;
        Ok(reply)
    }

    async fn reply<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<Reply<T>> {
        let (value, run) = self.call(work).await?;
        Ok(Reply::new(value, None)
            .with_run(run)
            .with_confirmation(self.1.clone()))
    }
}

#[async_trait]
impl HiSource for ReplicatedDatabase {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.reply(|state| state.data.records.get(&request.name).cloned())
            .await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.reply(|state| {
            let current = state.data.records.get(&request.name);
            let matches = request.matches(current);
            if matches {
                let result = request.result(current);
                state.commit(Commit::Record(request.name, result));
            }
            matches
        })
        .await
    }

    async fn list(&self, _: List) -> Result<Page> {
        let names = self.call(|state| state.data.records.keys().cloned().collect());
        Ok(Page::new(names.await?.0, None))
    }

    fn durability(&self) -> Durability {
        Durability::Colocated
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.reply(|state| {
            let record = state.data.records.get(&request.name).cloned();
            let outcome = request.decide(record.as_ref());
            if let (Reserved::Granted { to, .. }, Some(mut record)) = (outcome, record) {
                record.mark = to;
                state.commit(Commit::Record(request.name, Some(record)));
            }
            outcome
        })
        .await
    }
}

#[async_trait]
impl ExternalSource for ReplicatedDatabase {
    fn name(&self) -> &str {
        "rows.id"
    }

    async fn inspect(&self) -> Result<Inspection> {
        let read = self.call(|state| (state.sequence(), state.data.rows.last().copied()));
        let ((counter, largest_key), run) = read.await?;
        let mut inspection = Inspection::new(counter.with_run(run)).keys(largest_key, i64::MAX);
        inspection.is_columns_own = true;
        Ok(inspection)
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        let take = self.call(|state| {
            let before = state.sequence();
            let first = state.data.last_value + 1;
            let last = state.data.last_value + request.allowed(&before) as i64;
            if last < first {
                return (before, Vec::new());
            }
            state.commit(Commit::Sequence(last));
            (before, vec![first..=last])
        });
        let ((before, runs), run) = take.await?;
        Ok(Taken::new(before.with_run(run), runs))
    }

    async fn largest_key(&self, values: RangeInclusive<i64>, _: i64) -> Result<Option<i64>> {
        let key = self.call(|state| state.data.rows.range(values).next_back().copied());
        Ok(key.await?.0)
    }
}
