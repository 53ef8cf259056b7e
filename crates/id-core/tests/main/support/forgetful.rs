//! A guarded store in memory that loses data on demand.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use id_core::store::{Get, List, Page, Record, Reply, Reserve, Reserved, Swap};
use id_core::store::{Witness, async_trait};
use id_core::{Clock, Durability, HiSource, Result};
use tokio::sync::Notify;

use super::TokioClock;

type Records = BTreeMap<String, Arc<Record>>;

#[derive(Clone)]
pub struct ForgetfulStore {
    server: Arc<Mutex<Server>>,
    losses: Arc<Notify>,
    durability: Durability,
    shows_long_incarnation: bool,
    /// The server's clock.
    pub clock: TokioClock,
}

struct Server {
    /// Every state that it has been in. The last is the present one.
    states: Vec<Records>,
    incarnation: u64,
    restores: u64,
}

impl Server {
    fn records(&self) -> &Records {
        self.states.last().unwrap()
    }

    fn get(&self, name: &str) -> Option<&Record> {
        self.records().get(name).map(Arc::as_ref)
    }

    fn put(&mut self, name: String, record: Option<Record>) {
        let mut records = self.records().clone();
        match record {
            Some(record) => records.insert(name, Arc::new(record)),
            None => records.remove(&name),
        };
        self.states.push(records);
    }
}

impl ForgetfulStore {
    pub fn new() -> Self {
        let server = Server {
            states: vec![Records::new()],
            incarnation: 0,
            restores: 0,
        };
        Self {
            server: Arc::new(Mutex::new(server)),
            losses: Arc::default(),
            durability: Durability::Guarded,
            shows_long_incarnation: true,
            clock: TokioClock::new(),
        }
    }

    /// The same server, for a client that was told that it never loses a write.
    pub fn trusted(&self) -> Self {
        Self {
            durability: Durability::Trusted,
            ..self.clone()
        }
    }

    /// The same server with no long incarnation.
    pub fn without_long_incarnation(&self) -> Self {
        Self {
            shows_long_incarnation: false,
            ..self.clone()
        }
    }

    /// The number of the present state. States count from 0.
    pub fn version(&self) -> usize {
        self.server().states.len() - 1
    }

    /// Goes back to an earlier state, under a new incarnation.
    pub fn roll_back(&self, version: usize) {
        self.server().incarnation += 1;
        self.restore(version);
    }

    /// Goes back to an earlier state, and changes only the long incarnation.
    pub fn restore(&self, version: usize) {
        let mut server = self.server();
        let earlier = server.states[version].clone();
        server.states.push(earlier);
        server.restores += 1;
        self.losses.notify_waiters();
    }

    /// Changes the incarnation and loses nothing.
    pub fn restart(&self) {
        self.roll_back(self.version());
    }

    /// Loses everything and keeps the incarnation.
    pub fn flush(&self) {
        self.server().states.push(Records::new());
        self.losses.notify_waiters();
    }

    pub async fn next_loss(&self) {
        self.losses.notified().await;
    }

    fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap()
    }

    fn reply<T>(&self, server: &Server, value: T, witness: bool) -> Result<Reply<T>> {
        let seen = || {
            let seen = Witness::new(server.incarnation.to_string(), self.clock.wall());
            if !self.shows_long_incarnation {
                return seen;
            }
            seen.with_long_incarnation(format!("{}-{}", server.incarnation, server.restores))
        };
        Ok(Reply::new(value, witness.then(seen)))
    }
}

#[async_trait]
impl HiSource for ForgetfulStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let server = self.server();
        self.reply(&server, server.get(&request.name).cloned(), request.witness)
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let mut server = self.server();
        let current = server.get(&request.name);
        let (matches, result) = (request.matches(current), request.result(current));
        if matches {
            server.put(request.name, result);
        }
        self.reply(&server, matches, request.witness)
    }

    async fn list(&self, request: List) -> Result<Page> {
        let mut names: Vec<String> = self.server().records().keys().cloned().collect();
        names.retain(|name| name.starts_with(&request.prefix));
        Ok(Page::new(names, None))
    }

    fn durability(&self) -> Durability {
        self.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let mut server = self.server();
        let current = server.get(&request.name).cloned();
        let outcome = request.decide(current.as_ref());
        if let (Reserved::Granted { to, .. }, Some(mut record)) = (outcome, current) {
            record.mark = to;
            server.put(request.name, Some(record));
        }
        self.reply(&server, outcome, request.witness)
    }
}
