//! The store's place on PostgreSQL, and how its transactions begin and end.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use id_core::store::ServerRun;
use id_core::store::kit::StoreOptions;
use id_core::{Error, ErrorKind, Result};

use super::quoting::{literal, qualified};
use crate::colocation::Colocation;
use crate::dialect::lock_slice;
use crate::driver::Output;
use crate::fault::Fault;
use crate::lines::line_of;
use crate::session::Session;
use crate::settings::Settings;

/// Makes the commit wait for the disk. Only from `off`, since any other level is the operator's
/// choice, and only for this transaction, since a pooler passes the session on.
pub(super) const DURABLY: &str = "CASE current_setting('synchronous_commit') \
                       WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END";

/// Long enough for another client's quick transaction, whose lock then leaves no error in the log.
const PASSING_LOCK_WAIT: Duration = Duration::from_millis(10);

/// When the server was started. A promotion keeps that time, but the standby's differs from the
/// primary's.
const STARTED: &str = "(date_part('epoch', pg_postmaster_start_time()) * 1000000)::bigint";

/// Differs in a database that was dropped and created again, also as a copy. It is planned far
/// quicker than a subquery for the database's OID.
const DATABASE: &str = "pg_relation_filepath('pg_catalog.pg_class')";

pub(crate) struct Postgres {
    pub schema: String,
    pub table_name: String,
    /// Quoted, and with its schema, so that no role's search path leads to a second table.
    pub table: String,
    pub options: StoreOptions,
    pub colocation: Colocation,
    /// Whether a statement has found the table since this store last found it missing.
    pub has_seen_table: AtomicBool,
}

impl Postgres {
    pub fn new(settings: &Settings) -> Self {
        let schema = settings.schema.as_deref().unwrap_or("public");
        Self {
            schema: schema.into(),
            table: qualified(schema, &settings.table),
            table_name: settings.table.clone(),
            options: settings.options,
            colocation: Colocation::new(settings.options),
            has_seen_table: AtomicBool::new(false),
        }
    }

    pub fn begin(&self, session: &Session) -> Vec<String> {
        let slice = lock_slice(self.options.timeout);
        if session.waits_for_locks {
            begin(slice)
        } else {
            begin(slice.min(PASSING_LOCK_WAIT))
        }
    }

    /// The run for another application's counter. It is read in each transaction, since a pooler
    /// keeps our connection across a failover.
    pub fn select_run(&self) -> Option<String> {
        self.select_run_of(STARTED)
    }

    /// The run for our own counters, to which a table that was restored or created again is another.
    /// It must follow the statements on that table, whose locks then keep it from being replaced.
    pub fn select_run_of_table(&self) -> Option<String> {
        let table = literal(&self.table);
        self.select_run_of(&format!("{STARTED}, {DATABASE}, to_regclass({table})::oid"))
    }

    /// A statement that fails on a server that has no run to show.
    pub fn probe_run() -> String {
        format!("SELECT concat({STARTED}, {DATABASE}) AS line")
    }

    fn select_run_of(&self, fields: &str) -> Option<String> {
        self.colocation.is_on().then(|| {
            format!(
                "SELECT concat_ws(' ', 'server', current_setting('transaction_read_only'), \
                 {fields}) AS line"
            )
        })
    }

    /// The run in a transaction's lines. An old primary is often fenced by making it read-only, and
    /// must then confirm nothing.
    pub fn run_in(&self, lines: &[String]) -> Result<Option<ServerRun>> {
        if !self.colocation.is_on() {
            return Ok(None);
        }
        let mut fields = line_of(lines, "server")?;
        if fields.word() != "off" {
            return Err(read_only());
        }
        Ok(Some(self.colocation.run(fields.rest())))
    }

    /// Runs the statements as one transaction.
    pub async fn transact(
        &self,
        session: &mut Session,
        statements: Vec<String>,
    ) -> Result<Vec<String>, Fault> {
        run_and_commit(session, [self.begin(session), statements].concat()).await
    }
}

pub(super) fn read_only() -> Error {
    Error::new(ErrorKind::Unavailable, "it is read-only, as a standby is")
        .with_remedy("connect to the primary")
}

pub(super) fn select_if(condition: &str) -> Vec<String> {
    vec![format!("SELECT 'found' AS line WHERE {condition}")]
}

/// At a stricter isolation level, concurrent reservations would fail. Without the lock timeout,
/// backends whose client has given up would pile up behind a locked row. A warning is the only sign
/// that the commit did not reach a synchronous standby, so the server must send warnings.
pub fn begin(lock_timeout: Duration) -> Vec<String> {
    vec![
        "BEGIN ISOLATION LEVEL READ COMMITTED".into(),
        format!("SET LOCAL lock_timeout = {}", lock_timeout.as_millis()),
        "SET LOCAL client_min_messages = warning".into(),
    ]
}

/// Runs the statements and a commit, and returns only if that commit is safe.
pub(crate) async fn run_and_commit(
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
