//! Setting up a new connection, and learning whether its server's row locks can be trusted.

use std::sync::atomic::Ordering::Relaxed;

use id_core::{Error, ErrorKind};

use super::commit::check_own_engine;
use super::quoting::line;
use super::server::{Cluster, IDLE_TIMEOUT, MySql, Notes, RUN};
use crate::dialect::lock_slice;
use crate::fault::{Fault, Missing};
use crate::lines::line_of;
use crate::session::Session;

/// Aurora's readers have only `innodb_read_only`. MariaDB has renamed its setting for transactions.
const TAKES_NO_WRITES: &str = "(CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only \
     /*!80003 OR @@transaction_read_only */ \
     /*M! OR EXISTS (SELECT 1 FROM information_schema.SESSION_VARIABLES \
         WHERE VARIABLE_NAME IN ('TX_READ_ONLY', 'TRANSACTION_READ_ONLY') AND VARIABLE_VALUE = 'ON') */)";

pub(super) async fn prepare(server: &MySql, session: &mut Session) -> Result<(), Fault> {
    // A lock wait cannot be shorter than a second. READ COMMITTED takes no locks on gaps.
    let lock_wait = lock_slice(server.options.timeout).as_secs().max(1);
    let statements = vec![
        format!(
            "SET SESSION autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
             sql_select_limit = {}, sql_safe_updates = 0, wait_timeout = {IDLE_TIMEOUT}, \
             innodb_lock_wait_timeout = {lock_wait}, lock_wait_timeout = {lock_wait}",
            u64::MAX
        ),
        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
        format!("SELECT {}", line("server", &[TAKES_NO_WRITES])),
        format!("SELECT {}", line("database", &["DATABASE()"])),
        format!("SELECT {}", line("version", &["VERSION()"])),
    ];
    let lines = session.run(statements).await?.lines;
    server.check_writable(&lines)?;
    if server.schema.is_none() && line_of(&lines, "database")?.rest().is_empty() {
        let error = Error::new(ErrorKind::InvalidInput, "no database is selected");
        return Err(error
            .with_remedy("name one after the host in the URL, or in the pool's connect options")
            .into());
    }
    let cluster = if line_of(&lines, "version")?.rest().contains("TiDB") {
        Some(Cluster::TiDb)
    } else {
        is_galera(session).await?.then_some(Cluster::Galera)
    };
    let notes = Notes {
        has_checked_engine: false,
        cluster,
        writes_alone: cluster.is_some() && !server.options.accept_risk,
    };
    session.notes = notes;
    session.rollback = notes.end_transaction("ROLLBACK");
    server.writes_alone.store(notes.writes_alone, Relaxed);
    if server.colocation.is_undecided() {
        // In a cluster, several servers take writes, and each commit is replicated first.
        let probe = vec![format!("SELECT {}", line("run", &RUN))];
        let has_run = cluster.is_none() && session.run_if_allowed(probe).await?.is_some();
        server.colocation.decide(has_run);
    }
    if cluster == Some(Cluster::Galera) {
        // A read that lacks another node's commit would put a sound counter in doubt.
        session
            .run(vec!["SET SESSION wsrep_sync_wait = 1".into()])
            .await?;
    }
    check_own_engine(server, session).await
}

/// Only MariaDB and Percona's cluster have that variable, the latter only for a session.
/// `SHOW VARIABLES` would not fail on MySQL, but gives two columns, which a driver need not expect.
async fn is_galera(session: &mut Session) -> Result<bool, Fault> {
    let select = format!("SELECT {}", line("wsrep", &["@@wsrep_on"]));
    match session.run(vec![select]).await {
        Err(fault) if fault.is_missing(Missing::Setting) => Ok(false),
        output => Ok(line_of(&output?.lines, "wsrep")?.flag()),
    }
}
