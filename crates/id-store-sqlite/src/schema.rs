//! The tables, and every statement on them.

use id_core::store::{List, Page, Record, Revision};
use rusqlite::{Connection, OptionalExtension, params};

use crate::failure::Failure;

const VERSION: i64 = 1;
const PAGE: usize = 256;

/// The version has a table, because `user_version` may be the application's. STRICT, because an
/// ordinary column would take a REAL.
const CREATE: &str = "
    CREATE TABLE id_format (version INTEGER NOT NULL) STRICT;
    CREATE TABLE id_records (
        name       TEXT NOT NULL PRIMARY KEY,
        mark       INTEGER NOT NULL CHECK (mark >= 0),
        definition TEXT NOT NULL,
        revision   INTEGER NOT NULL
    ) STRICT, WITHOUT ROWID;";

pub(crate) fn create(sql: &Connection) -> Result<(), Failure> {
    sql.execute_batch(CREATE)?;
    sql.execute("INSERT INTO id_format VALUES (?1)", [VERSION])?;
    Ok(())
}

/// Whether the tables exist. Those of another version are an error.
pub(crate) fn exists(sql: &Connection) -> Result<bool, Failure> {
    let mut query = sql.prepare_cached("SELECT 1 FROM sqlite_master WHERE name = 'id_format'")?;
    let exists = query.exists([])?;
    if exists {
        check_version(sql)?;
    }
    Ok(exists)
}

pub(crate) fn check_version(sql: &Connection) -> Result<(), Failure> {
    let mut query = sql.prepare_cached("SELECT max(version) FROM id_format")?;
    match query.query_row([], |row| row.get(0))? {
        Some(VERSION) => Ok(()),
        Some(found) if found > VERSION => Err(Failure::NewerFormat {
            found,
            known: VERSION,
        }),
        _ => Err(Failure::NoVersion),
    }
}

pub(crate) fn get(sql: &Connection, name: &str) -> Result<Option<Record>, Failure> {
    let select = "SELECT mark, definition, revision FROM id_records WHERE name = ?1";
    let record = sql.prepare_cached(select)?.query_row([name], |row| {
        let definition: String = row.get(1)?;
        Ok(Record::new(
            row.get(0)?,
            definition,
            Revision::new(row.get(2)?),
        ))
    });
    Ok(record.optional()?)
}

pub(crate) fn put(sql: &Connection, name: &str, record: Option<Record>) -> Result<(), Failure> {
    match record {
        Some(Record {
            mark,
            definition,
            revision,
            ..
        }) => sql
            .prepare_cached("REPLACE INTO id_records VALUES (?1, ?2, ?3, ?4)")?
            .execute(params![name, mark, definition, revision.get()])?,
        None => sql.execute("DELETE FROM id_records WHERE name = ?1", [name])?,
    };
    Ok(())
}

pub(crate) fn set_mark(sql: &Connection, name: &str, mark: i64) -> Result<(), Failure> {
    let mut update = sql.prepare_cached("UPDATE id_records SET mark = ?2 WHERE name = ?1")?;
    match update.execute(params![name, mark])? {
        1 => Ok(()),
        changed => Err(rusqlite::Error::StatementChangedRows(changed).into()),
    }
}

/// Given two lower bounds, SQLite would start at the first, and pass over every earlier page.
const LIST: &str =
    "SELECT name FROM id_records WHERE name >= max(?1, ?2) AND name <> ?2 ORDER BY name LIMIT ?3";

pub(crate) fn list(sql: &Connection, request: &List) -> Result<Page, Failure> {
    let after = request.cursor.as_deref().unwrap_or("");
    let mut names: Vec<String> = sql
        .prepare_cached(LIST)?
        .query_map(params![request.prefix, after, PAGE as i64], |row| {
            row.get(0)
        })?
        .collect::<Result<_, _>>()?;
    names.retain(|name| name.starts_with(&request.prefix));
    Ok(Page::ordered(names, PAGE))
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus::VmStep;

    use super::*;

    #[test]
    fn a_late_page_takes_no_more_steps_than_an_early_one() {
        let sql = Connection::open_in_memory().unwrap();
        sql.execute_batch(CREATE).unwrap();
        for number in 10_000..20_000 {
            let insert = "INSERT INTO id_records VALUES (?1, 0, '', 0)";
            sql.execute(insert, [format!("no/{number}")]).unwrap();
        }
        let steps_after = |cursor: &str| {
            let request = List::new("no/", Some(cursor.into()));
            assert!(list(&sql, &request).is_ok());
            sql.prepare_cached(LIST).unwrap().reset_status(VmStep)
        };
        assert_eq!(steps_after("no/19000"), steps_after("no/10000"));
    }
}
