//! The store on PostgreSQL.
//!
//! Values are escaped literals, because only the simple protocol runs several statements in one
//! round trip. Nothing is prepared and no setting outlasts its transaction, so a pooler can be used.

mod audit;
pub(crate) mod catalog;
pub(crate) mod error_codes;
pub(crate) mod quoting;
mod records;
mod sequences;
pub(crate) mod server;
mod sources;
mod tables;

use std::sync::atomic::Ordering::Relaxed;

use id_core::external::{Inspection, Take, Taken};
use id_core::store::{Finding, List, async_trait};
use id_core::{Durability, Result};

use self::quoting::literal;
use self::server::{Postgres, read_only, run_and_commit, select_if};
use crate::batch::{Batch, Committed};
use crate::dialect::{CHECK_OR_WAIT_LONGER, Sql, ask_each, has_any};
use crate::fault::{ErrorCodes, Fault, Missing};
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::location::{Counter, Location};

impl Postgres {
    async fn commit_on_table(
        &self,
        session: &mut Session,
        batch: &Batch<'_>,
    ) -> Result<Committed, Fault> {
        let mut statements = self.begin_with(batch.lock_timeout);
        statements.extend(records::statements(&self.table, batch));
        let lines = run_and_commit(session, statements).await?;
        Ok(records::read(batch, &lines, self.run_in(&lines)?)?)
    }

    /// Refuses a server on which guarded counters would not notice a loss.
    async fn check_that_a_loss_shows(&self, session: &mut Session) -> Result<(), Fault> {
        for check in audit::hidden_loss_checks() {
            if let Some(risk) = check.ask(session, select_if).await? {
                self.options.refuse_unless_accepted(&risk)?;
            }
        }
        match session
            .run(vec![records::select_witness(&self.table)])
            .await
        {
            Err(Fault { error, .. }) if !error.is_retryable() => {
                let remedy = format!("let the role call that function, or {}", audit::USE_TRUSTED);
                let error = error.with_context("durability=guarded cannot read the timeline");
                Err(error.with_remedy(remedy).into())
            }
            result => result.map(drop),
        }
    }

    /// A finding if commits wait for a standby, and the driver would not show a cancelled wait.
    async fn check_that_warnings_show(
        &self,
        session: &mut Session,
    ) -> Result<Option<Finding>, Fault> {
        let has_standby = select_if("current_setting('synchronous_standby_names') <> ''");
        if session.run(has_standby).await?.lines.is_empty() {
            return Ok(None);
        }
        // A second BEGIN draws a warning, and needs no privilege.
        let warned = session
            .run([self.begin(session), vec!["BEGIN".into()]].concat())
            .await?;
        session.run(vec!["ROLLBACK".into()]).await?;
        Ok((!warned.has_warning).then(|| {
            Finding::new(
                "the driver does not pass on warnings, so if a commit's wait for the synchronous \
                 standby is cancelled, its IDs are used and can repeat after a failover",
                "use id-store-postgres, or never cancel a backend that waits for the standby",
            )
        }))
    }
}

#[async_trait]
impl Sql for Postgres {
    fn error_codes(&self) -> ErrorCodes {
        error_codes::meaning
    }

    fn rollback(&self) -> Vec<String> {
        vec!["ROLLBACK".into()]
    }

    fn check_identifier(&self, what: &str, name: &str) -> Result<()> {
        quoting::check_identifier(what, name)
    }

    fn check_counter(&self, _counter: &Counter) -> Result<()> {
        Ok(())
    }

    fn timeout_remedy(&self) -> &'static str {
        if !self.is_colocated() {
            return CHECK_OR_WAIT_LONGER;
        }
        "check it, or raise timeout_ms. Behind a pooler such as PgBouncer, the store needs a pool \
         of its own, since callers that wait for an ID inside their transactions can hold every \
         server connection"
    }

    async fn prepare(&self, session: &mut Session) -> Result<(), Fault> {
        let is_read_only = select_if("current_setting('transaction_read_only') = 'on'");
        if !session.run(is_read_only).await?.lines.is_empty() {
            return Err(read_only().into());
        }
        if self.options.durability == Durability::Guarded {
            self.check_that_a_loss_shows(session).await?;
        }
        // A crash would take the counters back, and leave the rows.
        if self.is_colocated()
            && let Some(risk) = audit::unlogged_table(self).ask(session, select_if).await?
        {
            self.options.refuse_unless_accepted(&risk)?;
        }
        Ok(())
    }

    async fn commit(&self, session: &mut Session, batch: &Batch<'_>) -> Result<Committed, Fault> {
        match self.commit_on_table(session, batch).await {
            Err(fault) if fault.is_missing(Missing::Table) => {}
            result => return result,
        }
        if batch.creations.is_empty() {
            let look = records::find_table(&self.table, batch.wants_witness);
            let lines = self.transact(session, look).await?;
            if line_of(&lines, "table").is_err() {
                return Ok(records::read(batch, &lines, self.run_in(&lines)?)?);
            }
        } else {
            // Only now, because a role without CREATE fails this even if the table exists.
            self.transact(session, records::create_table(&self.table))
                .await?;
        }
        self.commit_on_table(session, batch).await
    }

    async fn list(&self, session: &mut Session, request: &List) -> Result<Vec<String>, Fault> {
        let lines = self
            .transact(session, vec![records::list(&self.table, request)])
            .await?;
        Ok(lines_of(&lines, "name")
            .map(|fields| fields.rest().into())
            .collect())
    }

    async fn audit(&self, session: &mut Session) -> Result<Vec<Finding>, Fault> {
        let mut findings = ask_each(session, audit::checks(self), select_if).await?;
        if self.is_colocated() {
            let has_standby = has_any(session, audit::standby_checks(), select_if).await?;
            self.has_asynchronous_standby.store(has_standby, Relaxed);
        } else {
            findings.extend(self.check_that_warnings_show(session).await?);
        }
        Ok(findings)
    }

    async fn check_creation(&self, session: &mut Session) -> Result<(), Fault> {
        let write_nothing = records::write_nothing(&self.table);
        match self.transact(session, write_nothing.clone()).await {
            Err(fault) if fault.is_missing(Missing::Table) => {}
            result => return result.map(drop),
        }
        let statements = [records::create_table(&self.table), write_nothing].concat();
        self.transact(session, statements).await.map(drop)
    }

    fn select_running(&self, prefix: &str) -> String {
        format!(
            "SELECT 'running ' || left(query, 64) AS line FROM pg_stat_activity \
             WHERE state = 'active' AND strpos(query, {}) = 1",
            literal(prefix)
        )
    }

    async fn inspect(&self, session: &mut Session, at: &Location) -> Result<Inspection, Fault> {
        sources::inspect(self, session, at).await
    }

    async fn take(
        &self,
        session: &mut Session,
        at: &Location,
        request: Take,
    ) -> Result<Taken, Fault> {
        sources::take(self, session, at, request).await
    }
}
