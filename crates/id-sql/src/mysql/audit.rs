//! The settings of a MySQL server that put the promise at risk. Pure.

use id_core::store::Finding;

use super::server::{Cluster, Notes};
use crate::dialect::Check;

/// Without it, the process list shows only the user's own connections.
const SEES_ALL_CONNECTIONS: &str = "EXISTS (SELECT 1 FROM information_schema.USER_PRIVILEGES \
     WHERE PRIVILEGE_TYPE = 'PROCESS' AND REPLACE(GRANTEE, '''', '') = CURRENT_USER())";

const FOR_A_REPLICA_THAT_LAGS: &str = "if the rows that get the IDs are on this server, and it is \
     no cluster, use durability=colocated. If not, make sure that only a replica with every commit \
     can be promoted. Semi-synchronous replication without a timeout does that, except that on \
     MariaDB, KILL QUERY makes a waiting commit succeed in silence. Otherwise advance every counter \
     after a failover, before any client starts";

const NO_PLAIN_COPY: &str = "as a replica it would filter commits or apply them out of order, and IDs \
     can repeat if such a replica is promoted";

pub(super) fn select_if(condition: &str) -> Vec<String> {
    vec![format!(
        "SELECT 'found' AS line FROM DUAL WHERE {condition}"
    )]
}

/// The settings with which a crash undoes commits.
pub(super) fn crash_checks() -> Vec<Check> {
    vec![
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
        redo_log(),
    ]
}

/// Only MySQL can turn it off, and MariaDB passes over that comment.
pub(super) fn redo_log() -> Check {
    Check {
        subject: "the redo log",
        condition: "FALSE /*!80021 OR EXISTS (SELECT 1 FROM performance_schema.global_status \
                    WHERE VARIABLE_NAME = 'Innodb_redo_log_enabled' AND VARIABLE_VALUE = 'OFF') */"
            .into(),
        problem: "InnoDB's redo log is disabled, so a crash undoes commits",
        fix: "ALTER INSTANCE ENABLE INNODB REDO_LOG".into(),
    }
}

/// The replicas whose promotion could lose a commit.
pub(super) fn replica_checks() -> Vec<Check> {
    vec![
        Check {
            subject: "its replicas",
            condition: "EXISTS (SELECT 1 FROM information_schema.PROCESSLIST \
                        WHERE COMMAND LIKE 'Binlog Dump%')"
                .into(),
            problem: "it has a replica, whose promotion can lose commits",
            fix: FOR_A_REPLICA_THAT_LAGS.into(),
        },
        Check {
            subject: "the user's privileges",
            condition: format!("@@global.log_bin AND NOT {SEES_ALL_CONNECTIONS}"),
            problem: "could not check whether it has a replica, whose promotion can lose commits",
            fix: format!("grant PROCESS to see. If it has one: {FOR_A_REPLICA_THAT_LAGS}"),
        },
    ]
}

/// A primary does not show its replicas' settings, but they usually have its own.
pub(super) fn copy_checks() -> Vec<Check> {
    let has_rule = |table: &str| {
        format!(
            "EXISTS (SELECT 1 FROM performance_schema.replication_applier_{table} WHERE FILTER_RULE <> '')"
        )
    };
    vec![
        Check {
            subject: "its replication filters",
            condition: format!(
                "FALSE /*M! OR CONCAT_WS('', @@replicate_do_db, @@replicate_ignore_db, @@replicate_do_table, \
                     @@replicate_ignore_table, @@replicate_wild_do_table, @@replicate_wild_ignore_table) <> '' */ \
                 /*!80002 OR {} OR {} */",
                has_rule("global_filters"),
                has_rule("filters")
            ),
            problem: NO_PLAIN_COPY,
            fix: "on each server that can be promoted, remove the replicate_* filters".into(),
        },
        Check {
            subject: "the order of its replication",
            condition: "FALSE /*!80026 OR @@replica_parallel_workers > 1 AND NOT @@replica_preserve_commit_order */".into(),
            problem: NO_PLAIN_COPY,
            fix: "on each server that can be promoted, set replica_preserve_commit_order = ON".into(),
        },
    ]
}

/// The risk that remains on a cluster.
pub(super) fn of_cluster(notes: Notes) -> Option<Finding> {
    let (problem, fix) = match (notes.cluster?, notes.writes_alone) {
        (Cluster::Galera, true) => (
            "it is a Galera node, whose row locks do not reach the other nodes. This client is safe \
             on any node, but Hibernate is not, and Galera has been reported to lose commits in crashes",
            "send the writes of all such clients, and of this one beside them, to one node",
        ),
        (Cluster::TiDb, true) => return None,
        (Cluster::Galera, false) => (
            "it is a Galera node, and with accept_risk=true IDs repeat if two nodes take writes. \
             Galera has also been reported to lose commits in crashes",
            "send every client's writes to one node, or leave accept_risk out",
        ),
        (Cluster::TiDb, false) => (
            "it is TiDB, which takes no lock for SKIP LOCKED, so with accept_risk=true IDs may repeat",
            "leave accept_risk out",
        ),
    };
    Some(Finding::new(problem, fix))
}
