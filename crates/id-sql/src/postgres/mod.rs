//! The store on PostgreSQL.
//!
//! Values are escaped literals, because only the simple protocol runs several statements in one
//! round trip. Nothing is prepared and no setting outlasts its transaction, so a pooler can be used.

mod audit;
mod records;
mod sources;

use std::time::Duration;

use id_core::external::{Inspection, Take, Taken};
use id_core::store::kit::StoreOptions;
use id_core::store::{Finding, List, async_trait};
use id_core::{Durability, Error, ErrorKind, Result};

use crate::batch::{Batch, Committed};
use crate::dialect::{Sql, ask_each, lock_slice};
use crate::fault::{Class, Fault};
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::Location;
use crate::{Output, Settings};

/// Makes the commit wait for the disk. Only from `off`, since any other level is the operator's
/// choice, and only for this transaction, since a pooler passes the session on.
const DURABLY: &str = "CASE current_setting('synchronous_commit') \
                       WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

pub(crate) struct Postgres {
    schema: String,
    /// Quoted, and with its schema, so that no role's search path leads to a second table.
    table: String,
    options: StoreOptions,
}

/// Text as a literal, whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", identifier(schema), identifier(name))
}

/// At a stricter isolation level, concurrent reservations would fail. Without the lock timeout,
/// backends whose client has given up would pile up behind a locked row. A warning is the only sign
/// that the commit did not reach a synchronous standby, so the server must send warnings.
fn begin(lock_timeout: Duration) -> Vec<String> {
    vec![
        "BEGIN ISOLATION LEVEL READ COMMITTED".into(),
        format!("SET LOCAL lock_timeout = {}", lock_timeout.as_millis()),
        "SET LOCAL client_min_messages = warning".into(),
    ]
}

/// Runs the statements and a commit, and returns only if that commit is safe.
async fn run_and_commit(
    session: &mut Session,
    mut statements: Vec<String>,
) -> Result<Vec<String>, Fault> {
    statements.push("COMMIT".into());
    let Output { lines, has_warning } = session.run(statements).await?;
    if has_warning {
        let problem = "the commit ended with a warning, as it does when the wait for a synchronous \
                       standby is cancelled, so a failover could lose it";
        let error = Error::new(ErrorKind::Unavailable, problem);
        return Err(error.with_remedy("check the standby").into());
    }
    Ok(lines)
}

fn select_if(condition: &str) -> Vec<String> {
    vec![format!("SELECT 'found' AS line WHERE {condition}")]
}

impl Postgres {
    pub fn new(settings: &Settings) -> Self {
        let schema = settings.schema.as_deref().unwrap_or("public");
        Self {
            schema: schema.into(),
            table: qualified(schema, &settings.table),
            options: settings.options,
        }
    }

    fn begin(&self) -> Vec<String> {
        begin(lock_slice(self.options.timeout))
    }

    /// Runs the statements as one transaction.
    async fn transact(
        &self,
        session: &mut Session,
        statements: Vec<String>,
    ) -> Result<Vec<String>, Fault> {
        run_and_commit(session, [self.begin(), statements].concat()).await
    }

    async fn commit_on_table(
        &self,
        session: &mut Session,
        batch: &Batch<'_>,
    ) -> Result<Committed, Fault> {
        let mut statements = begin(batch.lock_timeout);
        statements.extend(records::statements(&self.table, batch));
        Ok(records::read(
            batch,
            &run_and_commit(session, statements).await?,
        )?)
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
            .run([self.begin(), vec!["BEGIN".into()]].concat())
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
    async fn prepare(&self, session: &mut Session) -> Result<(), Fault> {
        let is_read_only = select_if("current_setting('transaction_read_only') = 'on'");
        if !session.run(is_read_only).await?.lines.is_empty() {
            let error = Error::new(ErrorKind::Unavailable, "it is read-only, as a standby is");
            return Err(error.with_remedy("connect to the primary").into());
        }
        if self.options.durability == Durability::Guarded {
            self.check_that_a_loss_shows(session).await?;
        }
        Ok(())
    }

    async fn commit(&self, session: &mut Session, batch: &Batch<'_>) -> Result<Committed, Fault> {
        match self.commit_on_table(session, batch).await {
            Err(fault) if fault.class == Class::MissingTable => {}
            result => return result,
        }
        if batch.creations.is_empty() {
            let look = records::find_table(&self.table, batch.wants_witness);
            let lines = self.transact(session, look).await?;
            if line_of(&lines, "table").is_err() {
                return Ok(records::read(batch, &lines)?);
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
            .map(|it| it.rest().into())
            .collect())
    }

    async fn audit(&self, session: &mut Session) -> Result<Vec<Finding>, Fault> {
        let checks = audit::checks(&self.table, self.options.durability);
        let mut findings = ask_each(session, checks, select_if).await?;
        findings.extend(self.check_that_warnings_show(session).await?);
        Ok(findings)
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
