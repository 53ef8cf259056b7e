//! The store.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::BoxFuture;
use id_core::internal::{Confirmation, log_findings};
use id_core::store::{
    Finding, Get, List, Page, Record, Reply, Reserve, Reserved, ServerRun, Swap, Witness,
    async_trait,
};
use id_core::{Durability, Error, ErrorKind, ExternalSource, HiSource, Result};

use crate::batch::{Answer, Request};
use crate::dialect::{PAGE, Sql};
use crate::driver::Driver;
use crate::fault::{Fault, Missing};
use crate::pool::Pool;
use crate::scheduler::Scheduler;
use crate::servers::sql_for;
use crate::session::Session;
use crate::settings::Settings;

/// The longest name that a store must take.
const MAX_NAME_BYTES: usize = 300;

/// Counters in a table of PostgreSQL or MySQL, over any [`Driver`].
///
/// All the requests that are waiting share one commit. Clones share the connections, of which there
/// are at most four.
#[derive(Clone)]
pub struct SqlStore {
    scheduler: Arc<Scheduler>,
    confirmation: Confirmation,
    /// Whether the audit left out the finding about a standby, because there were no counters.
    owes_standby_finding: Arc<AtomicBool>,
}

impl SqlStore {
    /// Connects, checks that the server is safe to use, and logs what the audit finds.
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password or database, or a server or table that is not safe.
    pub async fn connect(driver: impl Driver, settings: Settings) -> Result<Self> {
        let sql = sql_for(driver.dialect(), &settings)?;
        let pool = Pool::new(Box::new(driver), sql, settings.options.timeout);
        let store = Self {
            scheduler: Scheduler::new(pool),
            confirmation: Confirmation::default(),
            owes_standby_finding: Arc::default(),
        };
        // Our table is not looked at, since a role that only shares a counter has no right to it.
        store
            .run_alone(None, &(), |_, _, ()| Box::pin(async { Ok(()) }))
            .await?;
        log_findings(&store).await;
        Ok(store)
    }

    pub(crate) fn sql(&self) -> &dyn Sql {
        &*self.scheduler.pool.sql
    }

    fn name_server(&self, error: Error) -> Error {
        error.with_context(&self.scheduler.pool.driver)
    }

    fn reply<T>(&self, value: T, witness: Option<Witness>, run: Option<ServerRun>) -> Reply<T> {
        let reply = Reply::new(value, witness).with_run(run);
        reply.with_confirmation(self.confirmation.clone())
    }

    async fn call(&self, request: Request) -> Result<Reply<Answer>> {
        // One such name would fail the whole batch.
        if request.name().contains('\0') || request.name().len() > MAX_NAME_BYTES {
            let problem = format!("a name must be at most {MAX_NAME_BYTES} bytes, without NUL");
            return Err(Error::new(ErrorKind::InvalidInput, problem));
        }
        let reply = self.scheduler.call(request).await;
        reply.map_err(|error| self.name_server(error))
    }

    /// Runs work that shares its transaction with nothing, and again if it met a lock. The
    /// scheduler keeps a slow or locked `source` from delaying others.
    pub(crate) async fn run_alone<I: Sync, T>(
        &self,
        source: Option<&str>,
        input: &I,
        work: impl for<'a> Fn(&'a dyn Sql, &'a mut Session, &'a I) -> BoxFuture<'a, Result<T, Fault>>,
    ) -> Result<T> {
        let result = self.scheduler.run_alone(source, input, work).await;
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
        Ok(self.reply(record, reply.witness, reply.run))
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        if self.owes_standby_finding.swap(false, Relaxed)
            && let Some(Finding { problem, fix, .. }) = self.sql().colocation().standby_finding()
        {
            tracing::warn!("{self}: {problem}; {fix}");
        }
        let reply = self.call(Request::Swap(request)).await?;
        let Answer::Swap(swapped) = reply.value else {
            unreachable!("an answer has the kind of its request")
        };
        Ok(self.reply(swapped, reply.witness, reply.run))
    }

    async fn list(&self, request: List) -> Result<Page> {
        if request.prefix.contains('\0') {
            return Ok(Page::new(Vec::new(), None));
        }
        let list = self.run_alone(None, &request, |sql, session, request| {
            Box::pin(async move {
                match sql.list(session, request).await {
                    Err(fault) if fault.is_missing(Missing::Table) => Ok(Vec::new()),
                    names => names,
                }
            })
        });
        let mut names = list.await?;
        names.retain(|name| name.starts_with(&request.prefix));
        Ok(Page::ordered(names, PAGE))
    }

    fn durability(&self) -> Durability {
        self.sql().colocation().durability()
    }

    async fn reserve(&self, request: Reserve) -> Result<Reply<Reserved>> {
        let reply = self.call(Request::Reserve(request)).await?;
        let Answer::Reserve(outcome) = reply.value else {
            unreachable!("an answer has the kind of its request")
        };
        Ok(self.reply(outcome, reply.witness, reply.run))
    }

    async fn audit(&self) -> Result<Vec<Finding>> {
        let mut findings = self
            .run_alone(None, &(), |sql, session, ()| sql.audit(session))
            .await?;
        if let Some(finding) = self.sql().colocation().standby_finding() {
            let select = self.run_alone(None, &(), |sql, session, ()| {
                Box::pin(session.run(vec![sql.select_table()]))
            });
            let has_counters = !select.await?.lines.is_empty();
            self.owes_standby_finding.store(!has_counters, Relaxed);
            findings.extend(has_counters.then_some(finding));
        }
        let server = &self.scheduler.pool.driver;
        findings.extend(server.findings());
        let name_server =
            |finding: Finding| Finding::new(format!("{server}: {}", finding.problem), finding.fix);
        Ok(findings.into_iter().map(name_server).collect())
    }

    async fn check_creation(&self) -> Result<()> {
        self.run_alone(None, &(), |sql, session, ()| sql.check_creation(session))
            .await
    }

    fn column_source(&self, table: &str, column: &str) -> Result<Arc<dyn ExternalSource>> {
        Ok(Arc::new(self.column(table, column)))
    }
}

/// The server's name.
impl fmt::Display for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheduler.pool.driver.fmt(f)
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SqlStore({self})")
    }
}
