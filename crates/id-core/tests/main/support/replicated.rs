//! A database that has counters, one sequence and rows, and whose failover keeps a prefix of its commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use id_core::external::{CounterState, Inspection, Take, Taken};
use id_core::store::{
    Get, List, Page, Record, Reply, Reserve, Reserved, ServerRun, Swap, async_trait,
};
use id_core::{Durability, Error, ErrorKind, ExternalSource, HiSource, Result};
use tokio::time::{Instant, sleep};

use super::secs;

/// The least that colocation allows between one primary's last answer and the next one's first.
const DOWNTIME: Duration = secs(2);

#[derive(Clone, Default)]
pub struct ReplicatedDatabase(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    commits: Vec<Commit>,
    data: Data,
    run: u64,
    down_until: Option<Instant>,
    /// How long a request takes to arrive, and a reply to come back.
    delay: Option<fn() -> Duration>,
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

    fn server_run(&self) -> Option<ServerRun> {
        let run = ServerRun::new(&self.run.to_string());
        Some(run.with_asynchronous_standby(self.has_asynchronous_standby))
    }

    fn reply<T>(&self, value: T) -> Reply<T> {
        Reply::new(value, None).with_run(self.server_run())
    }

    fn sequence(&self) -> CounterState {
        CounterState::sequence(Some(self.data.last_value), i64::MAX, 1, 1)
            .with_run(self.server_run())
    }
}

impl ReplicatedDatabase {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn set_delay(&self, delay: fn() -> Duration) {
        self.state().delay = Some(delay);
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
        let state = &mut *self.state();
        state.commits.truncate(kept);
        state.data = Data::default();
        for commit in &state.commits {
            state.data.apply(commit);
        }
        state.run += 1;
        state.down_until = Some(Instant::now() + DOWNTIME);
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

    /// What a plain INSERT takes.
    pub fn next_value(&self) -> i64 {
        let mut state = self.state();
        let value = state.data.last_value + 1;
        state.commit(Commit::Sequence(value));
        value
    }

    /// A request that is on its way during a failover reaches the new primary, as through a pooler.
    async fn call<T>(&self, work: impl FnOnce(&mut State) -> T) -> Result<T> {
        let delay = {
            let mut state = self.state();
            state.requests += 1;
            state.delay.unwrap_or(Duration::default)
        };
        sleep(delay()).await;
        let reply = {
            let mut state = self.state();
            if state.is_down() {
                return Err(Error::new(ErrorKind::Unavailable, "there is no primary"));
            }
            work(&mut state)
        };
        sleep(delay()).await;
        Ok(reply)
    }
}

#[async_trait]
impl HiSource for ReplicatedDatabase {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.call(|state| state.reply(state.data.records.get(&request.name).cloned()))
            .await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.call(|state| {
            let current = state.data.records.get(&request.name);
            let matches = request.matches(current);
            if matches {
                let result = request.result(current);
                state.commit(Commit::Record(request.name, result));
            }
            state.reply(matches)
        })
        .await
    }

    async fn list(&self, _: List) -> Result<Page> {
        self.call(|state| Page::new(state.data.records.keys().cloned().collect(), None))
            .await
    }

    fn durability(&self) -> Durability {
        Durability::Colocated
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        self.call(|state| {
            let record = state.data.records.get(&request.name).cloned();
            let outcome = request.decide(record.as_ref());
            if let (Reserved::Granted { to, .. }, Some(mut record)) = (outcome, record) {
                record.mark = to;
                state.commit(Commit::Record(request.name, Some(record)));
            }
            state.reply(outcome)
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
        self.call(|state| {
            Inspection::new(state.sequence()).keys(state.data.rows.last().copied(), i64::MAX)
        })
        .await
    }

    async fn take(&self, request: Take) -> Result<Taken> {
        self.call(|state| {
            let before = state.sequence();
            let first = state.data.last_value + 1;
            let last = state.data.last_value + request.allowed(&before) as i64;
            if last < first {
                return Taken::new(before, Vec::new());
            }
            state.commit(Commit::Sequence(last));
            Taken::new(before, vec![first..=last])
        })
        .await
    }
}
