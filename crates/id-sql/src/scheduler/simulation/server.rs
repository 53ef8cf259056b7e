//! A scripted server with its driver. It keeps the evidence that the simulation checks.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use id_core::internal::lock;
use id_core::store::async_trait;
use id_core::{Error, ErrorKind};
use tokio::time::{Instant, sleep};

use crate::driver::{Connection, Dialect, Driver, Failure, Output};

/// How long a statement waits for a lock, when it may.
const LOCK_WAIT: Duration = Duration::from_millis(500);
/// How long the slow source takes, which is longer than any timeout here.
const SLOW_SOURCE: Duration = Duration::from_secs(10);

/// How the server behaves. A name may also start with `locked`, `refused`, `forbidden` or `slow`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Script {
    /// The least that a transaction takes. It may take a fifth more.
    pub latency: Duration,
    /// The share of commits whose reply is lost.
    pub lost_replies: f64,
    pub is_privilege_revoked: bool,
    /// A batch of more requests runs into the statement timeout.
    pub largest_batch: Option<usize>,
}

#[derive(Default)]
pub struct Server {
    pub script: Script,
    pub transactions: usize,
    pub connects: usize,
    /// Counts those that the client has dropped while the server still runs them.
    pub most_connections: usize,
    /// The requests that arrived again after they had been committed.
    pub repeated: Vec<u64>,
    committed: HashSet<u64>,
    open_connections: HashSet<String>,
    /// When each connection's transaction ends, by its tag.
    busy_until: HashMap<String, Instant>,
}

/// What the client sees of a transaction.
enum Ending {
    Reply(Vec<String>),
    Error(&'static str),
    /// An error that looks like a rollback, and then a broken connection.
    ErrorAndBreak,
    Break,
    Silence,
}

impl Server {
    /// Each statement is `ID NAME MODE`. The mode is `skip`, `nowait` or `wait`.
    fn transact(&mut self, statements: &[&str]) -> (Duration, Ending) {
        self.transactions += 1;
        let mut duration = self.script.latency.mul_f64(1.0 + fastrand::f64() / 5.0);
        if (self.script.largest_batch).is_some_and(|largest| statements.len() > largest) {
            return (duration, Ending::Error("57014"));
        }
        let mut applied = Vec::new();
        for statement in statements {
            let [id, name, mode] = Vec::from_iter(statement.split(' '))[..] else {
                panic!("cannot read {statement:?}");
            };
            let id: u64 = id.parse().unwrap();
            if self.committed.contains(&id) {
                self.repeated.push(id);
            }
            if self.script.is_privilege_revoked {
                return (duration, Ending::Error("42501"));
            }
            match (name.split('/').next().unwrap(), mode) {
                ("refused", _) => return (duration, Ending::Error("23514")),
                ("forbidden", _) => return (duration, Ending::Error("42501")),
                ("locked", "wait") => return (duration + LOCK_WAIT, Ending::Error("55P03")),
                ("locked", "nowait") => return (duration, Ending::Error("55P03")),
                ("locked", _) => continue,
                ("slow", _) => duration = SLOW_SOURCE,
                _ => {}
            }
            applied.push(id);
        }
        self.committed.extend(&applied);
        if fastrand::f64() < self.script.lost_replies {
            let endings = [Ending::ErrorAndBreak, Ending::Break, Ending::Silence];
            return (duration, fastrand::choice(endings).unwrap());
        }
        let lines = applied.iter().map(|id| format!("applied {id}"));
        (duration, Ending::Reply(lines.collect()))
    }

    fn running(&mut self) -> impl Iterator<Item = &String> {
        let now = Instant::now();
        self.busy_until.retain(|_, until| *until > now);
        self.busy_until.keys()
    }

    fn count_connections(&mut self) {
        let mut connections = self.open_connections.clone();
        connections.extend(self.running().cloned());
        self.most_connections = self.most_connections.max(connections.len());
    }
}

pub struct ScriptedDriver(pub Arc<Mutex<Server>>);

impl fmt::Display for ScriptedDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the scripted server")
    }
}

#[async_trait]
impl Driver for ScriptedDriver {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        sleep(Duration::from_millis(5)).await;
        Ok(Box::new(ScriptedConnection {
            server: Arc::clone(&self.0),
            tag: String::new(),
            is_broken: false,
        }))
    }
}

struct ScriptedConnection {
    server: Arc<Mutex<Server>>,
    tag: String,
    is_broken: bool,
}

impl ScriptedConnection {
    fn receive(&mut self, tagged: &[String]) -> (Duration, Ending) {
        let mut server = lock(&self.server);
        let untagged = tagged.iter().map(|text| text.trim_start_matches(&self.tag));
        let statements = Vec::from_iter(untagged);
        let at_once = |lines| (Duration::ZERO, Ending::Reply(lines));
        match statements[..] {
            _ if self.is_broken => (Duration::ZERO, Ending::Break),
            ["rollback"] => at_once(Vec::new()),
            ["look"] => at_once(
                server
                    .running()
                    .map(|tag| format!("running {tag}"))
                    .collect(),
            ),
            [first] if first.ends_with("prepare") => {
                self.tag = first.trim_end_matches("prepare").into();
                server.connects += 1;
                server.open_connections.insert(self.tag.clone());
                server.count_connections();
                at_once(Vec::new())
            }
            _ => {
                let (duration, ending) = server.transact(&statements);
                let until = Instant::now() + duration;
                server.busy_until.insert(self.tag.clone(), until);
                (duration, ending)
            }
        }
    }
}

#[async_trait]
impl Connection for ScriptedConnection {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let (duration, ending) = self.receive(statements);
        if !duration.is_zero() {
            sleep(duration).await;
        }
        let from_server = |code| Failure::from_server(code, code, code);
        match ending {
            Ending::Reply(lines) => Ok(Output::new(lines)),
            Ending::Error(code) => Err(from_server(code)),
            Ending::ErrorAndBreak => {
                self.is_broken = true;
                Err(from_server("40001"))
            }
            Ending::Break => Err(Error::new(ErrorKind::Unavailable, "it broke").into()),
            Ending::Silence => std::future::pending().await,
        }
    }
}

impl Drop for ScriptedConnection {
    fn drop(&mut self) {
        lock(&self.server).open_connections.remove(&self.tag);
    }
}
