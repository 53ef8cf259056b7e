//! Whether a table exists, and can be trusted with a counter. Pure.

use id_core::{Error, ErrorKind, Result};

use super::quoting::{line, text};
use crate::lines::lines_of;

/// The condition that picks a table in `information_schema`.
pub(super) fn is_table(schema: Option<&str>, name: &str) -> String {
    let schema = schema.map_or("DATABASE()".into(), text);
    format!("TABLE_SCHEMA = {schema} AND TABLE_NAME = {}", text(name))
}

/// The line `engine`, if the table exists and the user has any privilege on it.
pub(super) fn select_engine(schema: Option<&str>, name: &str) -> String {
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
pub(super) fn check_engine(lines: &[String], table: &str) -> Result<bool> {
    match lines_of(lines, "engine").next().map(|fields| fields.rest()) {
        None => Ok(false),
        Some("InnoDB") => Ok(true),
        Some(kind @ ("VIEW" | "SEQUENCE" | "SYSTEM VERSIONED")) => {
            let what = match kind {
                "VIEW" => "a view",
                "SEQUENCE" => "a MariaDB sequence, whose values repeat after a crash",
                _ => "a system-versioned table",
            };
            let problem = format!("{table} is {what}. Only a plain table is supported");
            Err(Error::new(ErrorKind::Refused, problem))
        }
        Some(other) => {
            let problem =
                format!("{table} is {other}, not an InnoDB table, so its values can repeat");
            Err(Error::new(ErrorKind::Refused, problem)
                .with_remedy(format!("ALTER TABLE {table} ENGINE=InnoDB")))
        }
    }
}
