#![doc = include_str!("../README.md")]

mod admission;
mod audit;
mod connection;
mod errors;
mod keys;
mod scan;
mod script;
mod sentinel;
mod target;
mod url;

use std::fmt;
use std::sync::Arc;

use id_core::store::kit::{Reconnecting, first_to_succeed, log_findings};
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, HiSource, Result};

use self::connection::Connection;
use self::script::{Call, Outcome};
use self::target::{Target, Topology};

/// Counters in Redis. Clones share one connection.
#[derive(Clone)]
pub struct RedisStore(Arc<Shared>);

struct Shared {
    target: Target,
    shared_connection: Reconnecting<Connection>,
}

impl RedisStore {
    /// Connects, and checks that the server is safe to use.
    ///
    /// ```text
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB]
    /// redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../MASTER[/DB]
    /// redis+cluster://[USER:PASSWORD@]HOST[:PORT],...
    /// ```
    ///
    /// `rediss` in place of `redis` turns on TLS. The options are `prefix`, `durability`,
    /// `timeout_ms`, `cacert`, `sentinel_username` and `sentinel_password`.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password, a missing privilege or an `allkeys-*` eviction policy.
    pub fn connect(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        let target = Target::parse(url);
        async move {
            let target = target?;
            let shared_connection = Reconnecting::new(target.options.timeout);
            let store = Self(Arc::new(Shared {
                target,
                shared_connection,
            }));
            // A user who may not run scripts, or not on these keys, learns it now.
            let probe = Get::new("?").witness(store.durability() == Durability::Guarded);
            match store.invoke(&Call::get(&probe)).await {
                // The other nodes may be up. If none is, this fails too.
                Err(error) if error.is_retryable() && store.is_cluster() => {
                    store.call(|_| async { Ok(()) }).await?;
                }
                result => drop(result?),
            }
            log_findings(&store).await;
            Ok(store)
        }
    }

    fn is_cluster(&self) -> bool {
        self.0.target.topology == Topology::Cluster
    }

    /// Connects through the first host that leads to a server fit for use.
    async fn open(&self) -> Result<Connection> {
        let target = &self.0.target;
        let attempt = |host| async move {
            let mut connection = Connection::open(target, host).await?;
            // On every connection, because a failover leads to another server.
            admission::admit(&mut connection, target).await?;
            Ok(connection)
        };
        let hosts = match self.is_cluster() {
            true => &target.hosts[..1],
            false => &target.hosts[..],
        };
        first_to_succeed(hosts.iter().map(attempt).collect(), target.options.timeout).await
    }

    async fn call<T, F>(&self, work: impl FnOnce(Connection) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let Shared {
            target,
            shared_connection,
        } = &*self.0;
        let work = |connection: Connection| async {
            let sentinel = connection.sentinel();
            let reply = work(connection).await?;
            if let Some(sentinel) = sentinel {
                sentinel.confirm(target).await?;
            }
            Ok(reply)
        };
        shared_connection.call(target, || self.open(), work).await
    }

    async fn invoke(&self, call: &Call<'_>) -> Result<script::Raw> {
        self.call(|connection| call.invoke(connection, &self.0.target))
            .await
    }

    async fn run(&self, call: Call<'_>) -> Result<Outcome> {
        call.read(self.invoke(&call).await?, &self.0.target)
    }
}

#[async_trait]
impl HiSource for RedisStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let outcome = self.run(Call::get(&request)).await?;
        Ok(Reply::new(outcome.found, outcome.witness))
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let outcome = self.run(Call::swap(&request)).await?;
        Ok(Reply::new(outcome.applied, outcome.witness))
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.call(|connection| scan::scan(connection, &self.0.target, &request))
            .await
    }

    fn durability(&self) -> Durability {
        self.0.target.options.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let outcome = self.run(Call::reserve(&request)).await?;
        let reserved = request.decide(outcome.found.as_ref());
        if matches!(reserved, Reserved::Granted { .. }) != outcome.applied {
            return Err(self
                .0
                .target
                .damaged("its script broke the rule for a grant"));
        }
        Ok(Reply::new(reserved, outcome.witness))
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        self.call(|connection| audit::audit(connection, &self.0.target))
            .await
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RedisStore({})", self.0.target)
    }
}
