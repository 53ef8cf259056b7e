//! The store on MySQL and MariaDB.
//!
//! Neither has `UPDATE ... RETURNING`, so a write takes two round trips: one locks and reads the
//! rows, the client applies the rule, and the other writes them and commits. Text goes as
//! hexadecimal and numbers as plain digits, so no `sql_mode` or collation can change them.

mod audit;
mod records;
mod sources;

use std::time::Duration;

use data_encoding::HEXUPPER;
use id_core::external::{Inspection, Take, Taken};
use id_core::store::{Finding, List, async_trait};
use id_core::{Error, ErrorKind, Result};

use crate::Settings;
use crate::batch::{Batch, Committed};
use crate::dialect::{Sql, lock_slice};
use crate::fault::{Class, Fault};
use crate::lines::{line_of, lines_of};
use crate::session::Session;
use crate::source::Location;

/// How long an idle connection is kept, in seconds: the servers' own default.
const IDLE_TIMEOUT: u64 = 28_800;

pub(crate) struct MySql {
    schema: Option<String>,
    table_name: String,
    /// Quoted.
    table: String,
    timeout: Duration,
}

fn bytes(text: &str) -> String {
    format!("X'{}'", HEXUPPER.encode(text.as_bytes()))
}

fn text(text: &str) -> String {
    format!("_utf8mb4 {}", bytes(text))
}

fn from_hex(hex: &str) -> Option<String> {
    String::from_utf8(HEXUPPER.decode(hex.as_bytes()).ok()?).ok()
}

/// Backticks work with and without `ANSI_QUOTES`.
fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn qualified(schema: Option<&str>, name: &str) -> String {
    let schema = schema.map(|schema| identifier(schema) + ".");
    schema.unwrap_or_default() + &identifier(name)
}

/// A line of these fields, in which a NULL is empty. The cast keeps it text, whatever they are.
fn line(word: &str, fields: &[&str]) -> String {
    let fields = fields
        .iter()
        .map(|field| format!(", ' ', IFNULL({field}, '')"));
    format!(
        "CAST(CONCAT('{word}'{}) AS CHAR) AS line",
        String::from_iter(fields)
    )
}

/// The condition that picks a table in `information_schema`.
fn is_table(schema: Option<&str>, name: &str) -> String {
    let schema = schema.map_or("DATABASE()".into(), text);
    format!("TABLE_SCHEMA = {schema} AND TABLE_NAME = {}", text(name))
}

/// The line `engine`, if the table exists and the user has any privilege on it.
fn select_engine(schema: Option<&str>, name: &str) -> String {
    let engine = line(
        "engine",
        &["IF(TABLE_TYPE = 'BASE TABLE', ENGINE, TABLE_TYPE)"],
    );
    format!(
        "SELECT {engine} FROM information_schema.TABLES WHERE {}",
        is_table(schema, name)
    )
}

/// Returns whether the table exists. Other engines have no row locks, or lose writes in a crash.
fn check_engine(lines: &[String], table: &str) -> Result<bool> {
    match lines_of(lines, "engine").next().map(|it| it.rest()) {
        None => Ok(false),
        Some("InnoDB") => Ok(true),
        Some(other) => {
            let problem =
                format!("{table} is {other}, not an InnoDB table, so its values can repeat");
            Err(Error::new(ErrorKind::Refused, problem)
                .with_remedy(format!("ALTER TABLE {table} ENGINE=InnoDB")))
        }
    }
}

/// `read_only` spares a privileged user, whose writes to a replica the primary would never see.
fn check_writable(lines: &[String]) -> Result<()> {
    if !matches!(line_of(lines, "read_only")?.word(), "0" | "OFF") {
        let error = Error::new(ErrorKind::Unavailable, "it is read-only, as a replica is");
        return Err(error.with_remedy("connect to the primary, or wait for the failover to end"));
    }
    Ok(())
}

fn select_read_only() -> String {
    format!("SELECT {}", line("read_only", &["@@global.read_only"]))
}

/// `verb` is COMMIT or ROLLBACK. `completion_type` could otherwise start another transaction.
pub(crate) fn end_transaction(verb: &str) -> Vec<String> {
    vec![
        format!("{verb} AND NO CHAIN NO RELEASE"),
        "DO RELEASE_ALL_LOCKS()".into(),
        format!("SET SESSION wait_timeout = {IDLE_TIMEOUT}"),
    ]
}

impl MySql {
    pub fn new(settings: &Settings) -> Self {
        Self {
            schema: settings.schema.clone(),
            table_name: settings.table.clone(),
            table: qualified(settings.schema.as_deref(), &settings.table),
            timeout: settings.options.timeout,
        }
    }

    /// Rows stay locked for a round trip, and a client that freezes must not keep them.
    fn begin(&self) -> Vec<String> {
        vec![
            format!("SET SESSION wait_timeout = {}", self.timeout.as_secs() + 1),
            "START TRANSACTION".into(),
            select_read_only(),
        ]
    }

    async fn check_own_engine(&self, session: &mut Session) -> Result<(), Fault> {
        let select = select_engine(self.schema.as_deref(), &self.table_name);
        let lines = session.run(vec![select]).await?.lines;
        session.has_checked_engine = check_engine(&lines, &self.table)?;
        Ok(())
    }

    async fn commit_on_table(
        &self,
        session: &mut Session,
        batch: &Batch<'_>,
    ) -> Result<Committed, Fault> {
        if !batch.writes() {
            let lines = session.run(records::reads(&self.table, batch)).await?.lines;
            return Ok(records::read(batch, &lines)?);
        }
        let mut statements = self.begin();
        statements.extend(records::locks(&self.table, batch));
        statements.extend(records::reads(&self.table, batch));
        let found = session.run(statements).await?.lines;
        check_writable(&found)?;
        if !session.has_checked_engine {
            self.check_own_engine(session).await?;
        }
        let mut committed = records::read(batch, &found)?;
        let writes = records::Writes::decide(batch, &found, &mut committed.effects);
        let statements = [writes.statements(&self.table), end_transaction("COMMIT")].concat();
        writes.confirm(&session.run(statements).await?.lines)?;
        Ok(committed)
    }
}

#[async_trait]
impl Sql for MySql {
    async fn prepare(&self, session: &mut Session) -> Result<(), Fault> {
        // A lock wait cannot be shorter than a second. READ COMMITTED takes no locks on gaps.
        let lock_wait = lock_slice(self.timeout).as_secs().max(1);
        let statements = vec![
            format!(
                "SET SESSION autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
                 sql_select_limit = {}, sql_safe_updates = 0, wait_timeout = {IDLE_TIMEOUT}, \
                 innodb_lock_wait_timeout = {lock_wait}, lock_wait_timeout = {lock_wait}",
                u64::MAX
            ),
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
            select_read_only(),
            format!("SELECT {}", line("database", &["DATABASE()"])),
        ];
        let lines = session.run(statements).await?.lines;
        check_writable(&lines)?;
        if self.schema.is_none() && line_of(&lines, "database")?.rest().is_empty() {
            let error = Error::new(ErrorKind::InvalidInput, "no database is selected");
            return Err(error
                .with_remedy("name one in the URL, after the host")
                .into());
        }
        self.check_own_engine(session).await
    }

    async fn commit(&self, session: &mut Session, batch: &Batch<'_>) -> Result<Committed, Fault> {
        match self.commit_on_table(session, batch).await {
            Err(fault) if fault.class == Class::MissingTable => {}
            result => return result,
        }
        if batch.creations.is_empty() {
            let lines = session.run(vec![records::select_time()]).await?.lines;
            return Ok(records::read(batch, &lines)?);
        }
        session
            .run(vec![records::create_table(&self.table)])
            .await?;
        self.commit_on_table(session, batch).await
    }

    async fn list(&self, session: &mut Session, request: &List) -> Result<Vec<String>, Fault> {
        let lines = session
            .run(vec![records::list(&self.table, request)])
            .await?
            .lines;
        Ok(lines_of(&lines, "name")
            .filter_map(|it| from_hex(it.rest()))
            .collect())
    }

    async fn audit(&self, session: &mut Session) -> Result<Vec<Finding>, Fault> {
        audit::audit(session).await
    }

    fn select_running(&self, prefix: &str) -> String {
        format!(
            "SELECT {} FROM information_schema.PROCESSLIST WHERE INFO LIKE CONCAT({}, '%')",
            line("running", &["LEFT(INFO, 64)"]),
            text(prefix)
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
