//! One server that holds records, and the connection to it that all callers share.

use std::fmt;
use std::sync::Arc;

use id_core::Result;
use id_core::store::kit::{Reconnecting, first_to_succeed};

use crate::admission::admit;
use crate::connection::Connection;
use crate::sentinel::{self, Panel};
use crate::target::{Address, Target, Topology};

pub(crate) struct Server {
    target: Arc<Target>,
    location: Location,
    session: Reconnecting<Session>,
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
        }
    }

    /// Runs `work` once, within the timeout. An error names this server, and costs the connection.
    pub async fn call<T, F>(&self, work: impl FnOnce(Connection) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let name_server = |error: id_core::Error| error.with_context(self);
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
        Ok(Session {
            connection: connection.map_err(|it| it.with_context(format!("primary {address}")))?,
            named: Some((Arc::clone(panel), address)),
        })
    }

    async fn connect_to(&self, address: &Address) -> Result<Connection> {
        let target = &*self.target;
        let connection = Connection::open(target, address, &target.login, target.database).await?;
        // On every connection, because a failover or a restart leads to another server.
        admit(&connection, target).await?;
        Ok(connection)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.target.topology, &self.location) {
            (Topology::Cluster, Location::At(node)) => write!(f, "Redis Cluster at {node}"),
            _ => self.target.fmt(f),
        }
    }
}
