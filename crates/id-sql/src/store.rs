//! The store.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use id_core::store::kit::log_findings;
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, Swap, async_trait,
};
use id_core::{Durability, Error, ErrorKind, HiSource, Result};
use tokio::time::{Instant, timeout};

use crate::batch::{Answer, Request};
use crate::dialect::{PAGE, Sql};
use crate::fault::{Class, Fault};
use crate::lanes::{Lanes, runtime};
use crate::mysql::MySql;
use crate::pool::Pool;
use crate::postgres::Postgres;
use crate::session::Session;
use crate::{Dialect, Driver, Settings, Source};

/// The longest name that a store must take.
const MAX_NAME_BYTES: usize = 300;

/// Counters in a table of PostgreSQL or MySQL, over any [`Driver`].
///
/// All the requests that are waiting share one commit. Clones share the connections, of which there
/// are at most four.
#[derive(Clone)]
pub struct SqlStore {
    lanes: Arc<Lanes>,
    durability: Durability,
}

impl SqlStore {
    /// Connects, checks that the server is safe to use, and logs what the audit finds.
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password or database, a missing privilege, or a server or table that is not safe.
    pub async fn connect(driver: impl Driver, settings: Settings) -> Result<Self> {
        let (dialect, options) = (driver.dialect(), settings.options);
        settings.check(dialect)?;
        let sql: Box<dyn Sql> = match dialect {
            Dialect::Postgres => Box::new(Postgres::new(&settings)),
            Dialect::MySql => Box::new(MySql::new(&settings)),
        };
        let store = Self {
            lanes: Lanes::new(Pool::new(Box::new(driver), sql, options.timeout)),
            durability: options.durability,
        };
        match dialect {
            // A role that may not read the table learns it now.
            Dialect::Postgres => drop(store.get(Get::new("")).await?),
            // MySQL refuses to read even a missing table without a privilege on it, and a user who
            // only shares another application's counter has none.
            Dialect::MySql => {
                store
                    .run_alone(&(), |_, _, ()| Box::pin(async { Ok(()) }))
                    .await?
            }
        }
        log_findings(&store).await;
        Ok(store)
    }

    /// The sequence behind a `serial` or identity column, which is also the key column.
    /// PostgreSQL only.
    pub fn column(&self, table: impl Into<String>, column: impl Into<String>) -> Source {
        Source::column(self.clone(), table.into(), column.into())
    }

    /// A sequence by its name. It needs [`keys`](Source::keys). PostgreSQL only.
    pub fn sequence(&self, name: impl Into<String>) -> Source {
        Source::sequence(self.clone(), name.into())
    }

    /// A counter in a column of a table that has one row, or in the [`row`](Source::row) that you
    /// name. It needs [`keys`](Source::keys).
    pub fn table(&self, table: impl Into<String>, column: impl Into<String>) -> Source {
        Source::table(self.clone(), table.into(), column.into())
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.lanes.pool.driver.dialect()
    }

    fn name_server(&self, error: Error) -> Error {
        error.with_context(&self.lanes.pool.driver)
    }

    async fn call(&self, request: Request) -> Result<Reply<Answer>> {
        // One such name would fail the whole batch.
        if request.name().contains('\0') || request.name().len() > MAX_NAME_BYTES {
            let problem = format!("a name must be at most {MAX_NAME_BYTES} bytes, without NUL");
            return Err(Error::new(ErrorKind::InvalidInput, problem));
        }
        let reply = self.lanes.call(request).await;
        reply.map_err(|error| self.name_server(error))
    }

    /// Runs work that shares its transaction with nothing, and again if it met a lock.
    pub(crate) async fn run_alone<I: Sync, T>(
        &self,
        input: &I,
        work: impl for<'a> Fn(&'a dyn Sql, &'a mut Session, &'a I) -> BoxFuture<'a, Result<T, Fault>>,
    ) -> Result<T> {
        runtime()?;
        let (pool, began) = (&self.lanes.pool, Instant::now());
        let attempts = async {
            loop {
                let mut working = pool.acquire_side().await?;
                let result = work(&*pool.sql, working.session(), input).await;
                let has_time = began.elapsed() < pool.timeout * 2 / 3;
                match working.finish(result) {
                    Err(fault) if fault.class == Class::Contended && has_time => {}
                    result => return result,
                }
            }
        };
        let result = match timeout(pool.timeout, attempts).await {
            Ok(result) => result.map_err(|fault: Fault| fault.error),
            Err(_elapsed) => Err(pool.timed_out()),
        };
        result.map_err(|error| self.name_server(error))
    }
}

#[async_trait]
impl HiSource for SqlStore {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        let reply = self.call(Request::Get(request)).await?;
        let Answer::Get(record) = reply.value else {
            unreachable!("an answer has the kind of its request")
        };
        Ok(Reply::new(record, reply.witness))
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        let reply = self.call(Request::Swap(request)).await?;
        let Answer::Swap(swapped) = reply.value else {
            unreachable!("an answer has the kind of its request")
        };
        Ok(Reply::new(swapped, reply.witness))
    }

    async fn list(&self, request: List) -> Result<Page> {
        if request.prefix.contains('\0') {
            return Ok(Page::new(Vec::new(), None));
        }
        let list = self.run_alone(&request, |sql, session, request| {
            Box::pin(async move {
                match sql.list(session, request).await {
                    Err(fault) if fault.class == Class::MissingTable => Ok(Vec::new()),
                    names => names,
                }
            })
        });
        let mut names = list.await?;
        names.retain(|name| name.starts_with(&request.prefix));
        Ok(Page::ordered(names, PAGE))
    }

    fn durability(&self) -> Durability {
        self.durability
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let reply = self.call(Request::Reserve(request)).await?;
        let Answer::Reserve(outcome) = reply.value else {
            unreachable!("an answer has the kind of its request")
        };
        Ok(Reply::new(outcome, reply.witness))
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        let findings = self
            .run_alone(&(), |sql, session, ()| sql.audit(session))
            .await?;
        let server = &self.lanes.pool.driver;
        let name_server = |it: Finding| Finding::new(format!("{server}: {}", it.problem), it.fix);
        Ok(findings.into_iter().map(name_server).collect())
    }
}

/// The server's name.
impl fmt::Display for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lanes.pool.driver.fmt(f)
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SqlStore({self})")
    }
}
