#![doc = include_str!("../README.md")]

mod admission;
mod audit;
mod batcher;
mod cluster;
mod connection;
mod deployment;
mod errors;
mod info;
mod keys;
mod load;
mod peers;
mod quorum;
mod recent;
mod record;
mod request;
mod scan;
mod script;
mod sentinel;
mod server;
mod tally;
mod target;
#[cfg(feature = "_tls")]
mod tls;
mod url;

use std::fmt;
use std::sync::Arc;

use futures_util::future::try_join_all;
use id_core::internal::log_findings;
use id_core::store::kit::PasswordSource;
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, Error, ErrorKind, HiSource, Result};

use self::deployment::Deployment;
use self::request::{Operation, Outcome, Request};
use self::target::Target;

/// Counters in Redis. Clones share one connection to each server.
#[derive(Clone)]
pub struct RedisStore {
    target: Arc<Target>,
    deployment: Arc<Deployment>,
}

impl RedisStore {
    /// Connects, and checks that the server is safe to use.
    ///
    /// ```text
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB]
    /// redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../MASTER[/DB]
    /// redis+cluster://[USER:PASSWORD@]HOST[:PORT],...
    /// redis+unix://[USER:PASSWORD@]/PATH[?db=DB]
    /// ```
    ///
    /// `rediss` in place of `redis` turns on TLS, and `valkey` and `valkeys` mean the same as those
    /// two. The options are `prefix`, `durability`, `timeout_ms` and `accept_risk`; with TLS,
    /// `cacert`, `cert`, `key` and `insecure`; and with Sentinel, `sentinel_username` and
    /// `sentinel_password`.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password, a missing privilege, an eviction policy that can evict a counter, or a
    /// server that only resembles Redis and on which IDs could repeat.
    pub fn connect(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        let target = url::parse(url);
        async move { Self::open(target?).await }
    }

    /// Like [`connect`](Self::connect), but asks `password` each time it opens a connection to a
    /// server, in place of any password in the URL. Sentinels still get `sentinel_password`.
    ///
    /// ```no_run
    /// use id_core::store::kit::PasswordSource;
    /// use id_store_redis::RedisStore;
    ///
    /// # async fn example() -> id_core::Result<()> {
    /// let password = PasswordSource::new(|| async { std::fs::read_to_string("redis-token") });
    /// let store = RedisStore::connect_with_password("redis://app@127.0.0.1", password).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`connect`](Self::connect), and `Unavailable` if the password cannot be fetched.
    pub fn connect_with_password(
        url: &str,
        password: PasswordSource,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let target = url::parse(url);
        async move {
            let mut target = target?;
            target.login.password_source = Some(password);
            Self::open(target).await
        }
    }

    async fn open(target: Target) -> Result<Self> {
        let target = Arc::new(target);
        let deployment = Arc::new(Deployment::new(&target));
        // A user who may not run scripts, or not on these keys, learns it now.
        let probe = Get::new("?").witness(target.is_guarded());
        let probe = Request::new(&target.prefix, Operation::Get(probe));
        deployment.check(&Arc::new(probe)).await?;
        let store = Self { target, deployment };
        log_findings(&store).await;
        Ok(store)
    }

    async fn run(&self, operation: Operation) -> Result<Outcome> {
        let request = Arc::new(Request::new(&self.target.prefix, operation));
        self.deployment.run(&request).await
    }
}

#[async_trait]
impl HiSource for RedisStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let outcome = self.run(Operation::Get(request)).await?;
        Ok(Reply::new(outcome.found, outcome.witness))
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let outcome = self.run(Operation::Swap(request)).await?;
        Ok(Reply::new(outcome.applied, outcome.witness))
    }

    async fn list(&self, request: List) -> Result<Page> {
        scan::scan(&self.deployment, &self.target, &request).await
    }

    fn durability(&self) -> Durability {
        self.target.options.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let outcome = self.run(Operation::Reserve(request.clone())).await?;
        let reserved = request.decide(outcome.found.as_ref());
        if matches!(reserved, Reserved::Granted { .. }) != outcome.applied {
            let problem = "its script broke the rule for a grant";
            return Err(Error::new(ErrorKind::Corrupt, problem).with_context(&self.target));
        }
        Ok(Reply::new(reserved, outcome.witness))
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        audit::audit(&self.deployment, &self.target).await
    }

    async fn check_creation(&self) -> Result<()> {
        let check = |name| {
            let absent = Get::new(name).witness(self.target.is_guarded());
            self.run(Operation::CheckCreation(absent))
        };
        let names = self.deployment.unused_names().await?;
        try_join_all(names.into_iter().map(check)).await.map(drop)
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RedisStore({})", self.target)
    }
}
