//! The settings of a MySQL server that put the promise at risk.

use id_core::Result;
use id_core::store::Finding;

use crate::dialect::{Check, ask_each};
use crate::fault::Fault;
use crate::session::Session;

/// Without it, the process list shows only the user's own connections.
const SEES_ALL_CONNECTIONS: &str = "EXISTS (SELECT 1 FROM information_schema.USER_PRIVILEGES \
     WHERE PRIVILEGE_TYPE = 'PROCESS' AND REPLACE(GRANTEE, '''', '') = CURRENT_USER())";

const AFTER_A_FAILOVER: &str = "make sure that only a replica with every commit can be promoted, as \
     semi-synchronous replication without a timeout does. Otherwise advance every counter after a \
     failover, before any client starts";

pub(super) async fn audit(session: &mut Session) -> Result<Vec<Finding>, Fault> {
    let checks = vec![
        Check {
            subject: "innodb_flush_log_at_trx_commit",
            condition: "@@global.innodb_flush_log_at_trx_commit IN (0, 2)".into(),
            problem: "innodb_flush_log_at_trx_commit is 0 or 2, so a crash or a power loss undoes commits",
            fix: "set innodb_flush_log_at_trx_commit = 1 on the server; no client can raise it"
                .into(),
        },
        Check {
            subject: "sync_binlog",
            condition: "@@global.log_bin AND @@global.sync_binlog <> 1".into(),
            problem: "sync_binlog is not 1, so after a power loss, commits that the binary log \
                      lacks are rolled back",
            fix: "set sync_binlog = 1".into(),
        },
        Check {
            subject: "its replicas",
            condition: "EXISTS (SELECT 1 FROM information_schema.PROCESSLIST \
                        WHERE COMMAND LIKE 'Binlog Dump%')"
                .into(),
            problem: "it has a replica, whose promotion can lose commits",
            fix: AFTER_A_FAILOVER.into(),
        },
        Check {
            subject: "the user's privileges",
            condition: format!("@@global.log_bin AND NOT {SEES_ALL_CONNECTIONS}"),
            problem: "could not check whether it has a replica, whose promotion can lose commits",
            fix: format!("grant PROCESS to see. If it has one, {AFTER_A_FAILOVER}"),
        },
    ];
    let select_if = |condition: &str| {
        vec![format!(
            "SELECT 'found' AS line FROM DUAL WHERE {condition}"
        )]
    };
    ask_each(session, checks, select_if).await
}
