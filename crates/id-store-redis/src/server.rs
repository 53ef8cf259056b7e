//! One server that holds records, and the connection to it that all callers share.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use id_core::store::kit::{Reconnecting, first_to_succeed};
use id_core::{Error, Result};

use crate::admission::{admit, read_info};
use crate::connection::Connection;
use crate::errors::code_of;
use crate::info::Info;
use crate::quorum::Quorum;
use crate::request::{Outcome, Request};
use crate::script::{self, Answer, Route};
use crate::sentinel::{self, Panel};
use crate::target::{Address, Target, Topology};

pub(crate) struct Server {
    target: Arc<Target>,
    location: Location,
    session: Reconnecting<Session>,
    quorum: Option<Quorum>,
    needs_one_slot_per_script: AtomicBool,
}

/// A server that holds a share of the keys.
pub(crate) struct Primary {
    /// The lowest hash slot that it serves.
    pub first_slot: u16,
    pub server: Arc<Server>,
}

enum Location {
    At(Address),
    /// Wherever the first of these panels that leads to a usable server says.
    NamedBy(Vec<Arc<Panel>>),
}

/// A connection to a server that was admitted.
#[derive(Clone)]
struct Session {
    connection: Connection,
    /// The sentinels that must go on naming this server, and the address that they gave.
    named: Option<(Arc<Panel>, Address)>,
}

impl Server {
    pub fn at(target: &Arc<Target>, address: Address) -> Self {
        Self::new(target, Location::At(address))
    }

    pub fn named_by_sentinels(target: &Arc<Target>) -> Self {
        Self::new(target, Location::NamedBy(sentinel::panels(target)))
    }

    fn new(target: &Arc<Target>, location: Location) -> Self {
        Self {
            target: Arc::clone(target),
            location,
            session: Reconnecting::new(target.options.timeout),
            quorum: Quorum::if_needed(target),
            needs_one_slot_per_script: AtomicBool::new(target.is_cluster()),
        }
    }

    /// Whether its keys may be spread over several servers. A proxy could then send a script to the
    /// server of its first key, where the other records would seem to be missing.
    pub fn needs_one_slot_per_script(&self) -> bool {
        self.needs_one_slot_per_script.load(Relaxed)
    }

    /// Serves `requests` in one script, at most once.
    pub async fn run(&self, requests: &[&Request], route: Route) -> Result<Answer> {
        self.call(|connection| async move {
            match script::run(&connection, requests, route).await? {
                Answer::Ran(outcomes) => {
                    if let Some(error) = refusal_of_all_writes(&outcomes) {
                        return Err(error.clone());
                    }
                    if let Some(quorum) = &self.quorum {
                        quorum.confirm(&connection).await?;
                    }
                    let name_server =
                        |outcome: Result<_>| outcome.map_err(|error| error.with_context(self));
                    Ok(Answer::Ran(outcomes.into_iter().map(name_server).collect()))
                }
                // Smaller scripts or a redirect come next, so the connection stays.
                Answer::Rejected(error) if requests.len() > 1 || self.target.is_cluster() => {
                    if code_of(&error) == Some("CROSSSLOT") {
                        self.needs_one_slot_per_script.store(true, Relaxed);
                    }
                    Ok(Answer::Rejected(error.with_context(self)))
                }
                Answer::Rejected(error) => Err(error),
            }
        })
        .await
    }

    /// The sentinels that name it, if any do.
    pub fn panels(&self) -> &[Arc<Panel>] {
        match &self.location {
            Location::At(_) => &[],
            Location::NamedBy(panels) => panels,
        }
    }

    /// Runs `work` once, within the timeout. An error names this server, and costs the connection.
    pub async fn call<T, F>(&self, work: impl FnOnce(Connection) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let name_server = |error: Error| error.with_context(self);
        let connect = || async { self.connect().await.map_err(name_server) };
        let confirmed_work = |session: Session| async move {
            let reply = work(session.connection).await.map_err(name_server)?;
            if let Some((panel, address)) = &session.named {
                panel.confirm(address).await.map_err(name_server)?;
            }
            Ok(reply)
        };
        self.session.call(self, connect, confirmed_work).await
    }

    async fn connect(&self) -> Result<Session> {
        match &self.location {
            Location::At(address) => Ok(Session {
                connection: self.connect_to(address).await?,
                named: None,
            }),
            Location::NamedBy(panels) => {
                let attempts = panels.iter().map(|panel| self.connect_through(panel));
                first_to_succeed(attempts.collect(), self.target.options.timeout).await
            }
        }
    }

    async fn connect_through(&self, panel: &Arc<Panel>) -> Result<Session> {
        let address = panel.primary().await?;
        let connection = self.connect_to(&address).await;
        let name_primary = |error: Error| error.with_context(format!("primary {address}"));
        Ok(Session {
            connection: connection.map_err(name_primary)?,
            named: Some((Arc::clone(panel), address)),
        })
    }

    async fn connect_to(&self, address: &Address) -> Result<Connection> {
        let target = &*self.target;
        let connection = Connection::open(target, address, &target.login, target.database).await?;
        // On every connection, because a failover or a restart leads to another server.
        let info = read_info(&connection).await?;
        admit(info.as_ref(), target)?;
        if !info.as_ref().is_some_and(Info::is_standalone) {
            self.needs_one_slot_per_script.store(true, Relaxed);
        }
        Ok(connection)
    }
}

/// An error such as `READONLY`, if nothing was written. A new connection may lead to a server that
/// takes writes.
fn refusal_of_all_writes(outcomes: &[Result<Outcome>]) -> Option<&Error> {
    if outcomes.iter().flatten().any(|outcome| outcome.applied) {
        return None;
    }
    let mut errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    errors.find(|error| error.is_retryable())
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.target.topology, &self.location) {
            (Topology::Cluster, Location::At(node)) => write!(f, "Redis Cluster at {node}"),
            _ => self.target.fmt(f),
        }
    }
}
