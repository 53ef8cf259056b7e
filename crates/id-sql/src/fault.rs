//! What each of a server's errors means for the request, and what the user can do about it. Pure.

use id_core::ErrorKind::{Refused, Unavailable};
use id_core::{Error, ErrorKind};

use crate::Dialect;

/// An error, with what the store may do next.
#[derive(Debug)]
pub(crate) struct Fault {
    pub class: Class,
    pub error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Another transaction was in the way.
    Contended,
    /// One request of a batch may be to blame, as when a trigger refuses its row.
    OneRow,
    MissingTable,
    MissingColumn,
    MissingPrivilege,
    /// The statement ran into its timeout, or was cancelled.
    TooSlow,
    /// The transaction may have been committed, and the connection is of no further use.
    Other,
}

impl Class {
    /// Whether the transaction has certainly not been committed. A session reports such a class
    /// only after the server has confirmed the rollback, so the requests may be sent again.
    pub fn is_rolled_back(self) -> bool {
        self != Self::Other
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let class = Class::Other;
        Self { class, error }
    }
}

type Verdict = (Class, ErrorKind, &'static str);

const TOO_SLOW: Verdict = (Class::TooSlow, Unavailable, "check the server");
const LOGIN: Verdict = (Class::Other, Refused, "check the user and password");
const SERVER: Verdict = (Class::Other, Unavailable, "check the server");
const READ_ONLY: Verdict = (
    Class::Other,
    Unavailable,
    "connect to the primary, or wait for the failover to end",
);
const CONNECTIONS: Verdict = (
    Class::Other,
    Unavailable,
    "close some connections, or raise the server's limit",
);
const CONTENDED: Verdict = (
    Class::Contended,
    Unavailable,
    "find the transaction that holds the lock, and end it",
);
const ONE_ROW: Verdict = (
    Class::OneRow,
    Refused,
    "check the table's triggers and constraints",
);
const PLACE_REMEDY: &str = "check the database, schema and table in the URL";
const PLACE: Verdict = (Class::Other, Refused, PLACE_REMEDY);
const NO_TABLE: Verdict = (Class::MissingTable, Refused, PLACE_REMEDY);
const NO_COLUMN: Verdict = (Class::MissingColumn, Refused, PLACE_REMEDY);
const PRIVILEGE: Verdict = (
    Class::MissingPrivilege,
    Refused,
    "the role needs SELECT, INSERT, UPDATE and DELETE on the table, and CREATE on the schema if the \
     table is missing",
);

pub(crate) fn classify(dialect: Dialect, code: &str, message: &str) -> Verdict {
    match dialect {
        Dialect::Postgres => classify_sqlstate(code, message),
        Dialect::MySql => classify_mysql(code.parse().unwrap_or(0), message),
    }
}

fn classify_sqlstate(code: &str, message: &str) -> Verdict {
    match (code, code.get(..2).unwrap_or(code)) {
        ("28000", _) => (
            Class::Other,
            Refused,
            "check the user, sslmode, sslcert and the server's pg_hba.conf",
        ),
        (_, "28") => LOGIN,
        // PgBouncer reports a wrong password under class 08.
        _ if message.contains("authentication failed") => LOGIN,
        ("55P03" | "40001" | "40P01", _) => CONTENDED,
        ("42P01", _) => NO_TABLE,
        ("42703", _) => NO_COLUMN,
        ("42501", _) => PRIVILEGE,
        ("57014", _) => TOO_SLOW,
        ("25006", _) => READ_ONLY,
        ("53300", _) => CONNECTIONS,
        // Another writer took a sequence's last values first. The next attempt sees its end.
        ("2200H", _) => (Class::OneRow, Unavailable, "widen the sequence"),
        (_, "22" | "23" | "P0") => ONE_ROW,
        // The connection, the transaction's state, resources, a shutdown, the disk. The proxies of
        // Neon and Supabase report passing faults as internal errors.
        (_, "08" | "25" | "40" | "53" | "55" | "57" | "58") | ("XX000", _) => SERVER,
        _ => PLACE,
    }
}

fn classify_mysql(number: u32, message: &str) -> Verdict {
    match number {
        1045 | 1130 | 1251 | 1698 | 1820 | 1862 | 3118 | 4151 => LOGIN,
        3159 => (Class::Other, Refused, "connect with TLS"),
        1044 | 1142 | 1143 | 1227 => PRIVILEGE,
        1969 | 3024 => TOO_SLOW,
        1146 => NO_TABLE,
        1054 => NO_COLUMN,
        1046 | 1049 | 1103 => PLACE,
        1064 => (
            Class::Other,
            Refused,
            "use MySQL 8 or MariaDB 10.6, or a later version",
        ),
        1665 => (Class::Other, Refused, "set binlog_format to ROW or MIXED"),
        // A lock wait, a deadlock, and a name that someone else has just created.
        1205 | 1213 | 1062 => CONTENDED,
        // A trigger's SIGNAL, a constraint, and a value that does not fit its column.
        1644 | 3819 | 4025 | 1264 | 1406 | 1451 | 1452 => ONE_ROW,
        1290 | 1792 | 1836 if message.to_lowercase().contains("read") => READ_ONLY,
        1040 | 1203 | 1226 => CONNECTIONS,
        _ => SERVER,
    }
}
