//! What each error number means for the request, and what the user can do about it. Pure.

use crate::fault::{Blame, Meaning, Missing};

pub(crate) fn meaning(code: &str, message: &str) -> Meaning {
    let refused_by_server = Meaning::refused(Blame::Server);
    match code.parse::<u32>().unwrap_or(0) {
        1045 | 1130 | 1251 | 1698 | 1820 | 1862 | 3118 | 4151 => Meaning::LOGIN,
        3159 => refused_by_server.remedy("connect with TLS"),
        1044 | 1142 | 1143 | 1227 => Meaning::NO_PRIVILEGE,
        1969 | 3024 => Meaning::TOO_SLOW,
        1146 => Meaning::NO_TABLE,
        1193 => Meaning::refused(Blame::Table(Missing::Setting)),
        1054 => Meaning::NO_COLUMN,
        1046 | 1049 | 1103 => Meaning::WRONG_PLACE,
        1064 => refused_by_server.remedy("use MySQL 8 or MariaDB 10.6, or a later version"),
        1665 => refused_by_server.remedy("set binlog_format to ROW or MIXED"),
        // A lock wait, NOWAIT, a deadlock, and a name that someone else has just created.
        1205 | 3572 | 1213 | 1062 => Meaning::LOCKED,
        // A trigger's SIGNAL, a check, and a foreign key.
        1644 | 3819 | 4025 | 1451 | 1452 => Meaning::TRIGGER_OR_CONSTRAINT,
        // A value that does not fit its column, or text that its character set cannot hold.
        1264 | 1406 | 1267 | 1366 | 3988 => Meaning::refused(Blame::Request),
        1290 | 1792 | 1836 if message.to_lowercase().contains("read") => Meaning::READ_ONLY,
        1040 | 1203 | 1226 => Meaning::TOO_MANY_CONNECTIONS,
        _ => Meaning::SERVER,
    }
}
