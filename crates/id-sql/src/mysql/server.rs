//! The store's place on MySQL, and how its transactions begin and end. Pure.

use std::sync::atomic::AtomicBool;

use id_core::store::ServerRun;
use id_core::store::kit::StoreOptions;
use id_core::{Durability, Error, ErrorKind, Result};

use super::quoting::{line, qualified};
use crate::colocation::Colocation;
use crate::lines::line_of;
use crate::settings::Settings;

/// How long an idle connection is kept, in seconds: the servers' own default.
pub(super) const IDLE_TIMEOUT: u64 = 28_800;

/// The high bits of `UUID_SHORT` are the start time and the low byte of the server's ID. They also
/// move once in 16 million calls, which costs a gap.
pub(super) const RUN: [&str; 4] = [
    "UUID_SHORT() >> 24",
    "@@global.server_id",
    "@@global.hostname",
    "@@global.port",
];

pub(crate) struct MySql {
    pub schema: Option<String>,
    pub table_name: String,
    /// Quoted.
    pub table: String,
    pub options: StoreOptions,
    /// Whether the latest connection [writes alone](Notes::writes_alone).
    pub writes_alone: AtomicBool,
    pub colocation: Colocation,
}

/// A server on which two transactions can lock the same row, and both commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cluster {
    Galera,
    TiDb,
}

/// What is known about one connection.
#[derive(Clone, Copy, Default)]
pub(crate) struct Notes {
    /// Whether the store's table was seen to be InnoDB.
    pub has_checked_engine: bool,
    pub cluster: Option<Cluster>,
    /// Whether each write is a single autocommit statement that carries its own condition. On
    /// Galera, a condition inside a transaction still loses updates.
    pub writes_alone: bool,
}

impl Notes {
    /// Some clusters refuse `GET_LOCK`, and on none does it reach the other nodes.
    pub fn has_named_locks(self) -> bool {
        self.cluster.is_none()
    }

    /// `verb` is COMMIT or ROLLBACK. `completion_type` could otherwise start another transaction.
    pub fn end_transaction(self, verb: &str) -> Vec<String> {
        let mut statements = vec![format!("{verb} AND NO CHAIN NO RELEASE")];
        if self.has_named_locks() {
            statements.push("DO RELEASE_ALL_LOCKS()".into());
        }
        statements.push(format!("SET SESSION wait_timeout = {IDLE_TIMEOUT}"));
        statements
    }
}

impl MySql {
    pub fn new(settings: &Settings) -> Result<Self> {
        if settings.options.durability == Durability::Guarded {
            let problem = "durability=guarded cannot work on MySQL, because nothing there shows \
                           that a restart or a failover has lost a commit";
            return Err(Error::new(ErrorKind::Refused, problem).with_remedy(
                "leave the durability out if the rows that get the IDs are on this server, or use \
                 durability=trusted on a server that loses no commit",
            ));
        }
        Ok(Self {
            schema: settings.schema.clone(),
            table_name: settings.table.clone(),
            table: qualified(settings.schema.as_deref(), &settings.table),
            options: settings.options,
            writes_alone: AtomicBool::new(false),
            colocation: Colocation::new(settings.options),
        })
    }

    /// Rows stay locked for a round trip, and a client that freezes must not keep them.
    pub fn begin(&self) -> Vec<String> {
        vec![
            format!(
                "SET SESSION wait_timeout = {}",
                self.options.timeout.as_secs() + 1
            ),
            "START TRANSACTION".into(),
            self.select_state(),
        ]
    }

    /// The line for [`check_writable`](Self::check_writable).
    pub fn select_state(&self) -> String {
        let mut fields = vec!["@@global.read_only"];
        if self.colocation.is_on() {
            fields.extend(RUN);
        }
        format!("SELECT {}", line("server", &fields))
    }

    /// Returns the run of a colocated server. `read_only` spares a privileged user, whose writes to
    /// a replica the primary would never see.
    pub fn check_writable(&self, lines: &[String]) -> Result<Option<ServerRun>> {
        let mut fields = line_of(lines, "server")?;
        if !matches!(fields.word(), "0" | "OFF") {
            let error = Error::new(ErrorKind::Unavailable, "it is read-only, as a replica is");
            return Err(
                error.with_remedy("connect to the primary, or wait for the failover to end")
            );
        }
        Ok((self.colocation.is_on()).then(|| self.colocation.run(fields.rest())))
    }
}

/// For a conditional write that missed although its row was locked.
pub(super) fn lock_did_not_hold() -> Error {
    let problem = "a row changed while it was locked, so nothing of that write is used";
    Error::new(ErrorKind::Unavailable, problem)
        .with_remedy("check that the table is InnoDB, and that only one server takes its writes")
}
