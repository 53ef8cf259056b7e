//! The statements for `AUTO_INCREMENT`, on MySQL and MariaDB.
//!
//! No foreign key can limit a key here, because InnoDB wants the same type on both sides.

use std::time::Duration;

use id_core::Result;
use id_core::store::async_trait;

use super::key::{Counter, Key, largest_of_type};
use super::server::{Link, Ran, Server, name};
use crate::lines::{Fields, lines_of};
use crate::mysql::quoting::{identifier, line, qualified, text};

pub(super) struct MySql {
    pub timeout: Duration,
}

#[async_trait]
impl Server for MySql {
    fn look(&self, statements: Vec<String>, limit: Duration) -> Vec<String> {
        [vec![settings(limit)], statements].concat()
    }

    async fn list(&self, link: &mut Link, schema: Option<&str>) -> Result<Vec<Key>> {
        let fields = [
            &*hex("TABLE_SCHEMA"),
            &hex("TABLE_NAME"),
            &hex("COLUMN_NAME"),
            "EXTRA LIKE '%auto_increment%'",
            "COLUMN_TYPE",
        ];
        let columns = format!(
            "SELECT {} FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = {} \
                 AND (EXTRA LIKE '%auto_increment%' OR COLUMN_DEFAULT LIKE 'nextval(%')",
            line("column", &fields),
            schema.map_or("DATABASE()".into(), text)
        );
        let lines = link.ask(self, vec![columns]).await?;
        lines_of(&lines, "column").map(read_column).collect()
    }

    fn select_largest(&self, index: usize, key: &Key, column: &str) -> String {
        let largest = format!("MAX({})", identifier(column));
        let line = line(&format!("largest {index}"), &[&largest]);
        format!("SELECT {line} FROM {}", key.counter.name)
    }

    fn select_next(&self, index: usize, key: &Key) -> Option<String> {
        let line = line(&format!("next {index}"), &["IFNULL(AUTO_INCREMENT, 1)"]);
        (key.counter.may_select).then(|| format!("SELECT {line} {}", from_tables(key)))
    }

    /// Only trying tells, since privileges can come through roles and patterns.
    fn may_raise(&self, _key: &Key, _next: i128, _past: i128) -> bool {
        true
    }

    async fn raise(&self, link: &mut Link, key: &Key, _next: i128, past: i128) -> Result<Ran<()>> {
        let ran = link
            .run(self.raise_as_owner(key, past), 3 * self.timeout)
            .await?;
        Ok(ran.map(drop))
    }

    /// An ALTER sets the counter back if others have passed its value and left no row. So the value is
    /// chosen under a lock, and on the server, which then never holds that lock for a slow client.
    fn raise_as_owner(&self, key: &Key, past: i128) -> Vec<String> {
        let table = &key.counter.name;
        let alter = readable(&format!(
            "ALTER TABLE {table} ALGORITHM = INPLACE, AUTO_INCREMENT = "
        ));
        vec![
            settings(self.timeout),
            format!("LOCK TABLES {table} WRITE"),
            format!(
                "SET @raise = (SELECT CONCAT({alter}, GREATEST(IFNULL(AUTO_INCREMENT, 1), {})) {})",
                past + 1,
                from_tables(key)
            ),
            "PREPARE raise_counter FROM @raise".into(),
            "EXECUTE raise_counter".into(),
            "UNLOCK TABLES".into(),
        ]
    }
}

/// Each server reads its own comment, and passes over the other's. A lock wait cannot be shorter than
/// a second. MySQL would show a counter as it was up to a day ago.
fn settings(limit: Duration) -> String {
    format!(
        "SET SESSION autocommit = 1, lock_wait_timeout = 1, sql_select_limit = {} \
         /*M! , max_statement_time = {} */ \
         /*!80003 , max_execution_time = {}, information_schema_stats_expiry = 0 */",
        u64::MAX,
        limit.as_secs_f64(),
        limit.as_millis()
    )
}

fn from_tables(key: &Key) -> String {
    format!(
        "FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
        readable(&key.schema),
        readable(&key.table)
    )
}

/// A literal that a person can check, unless its meaning would depend on `sql_mode` or the encoding.
fn readable(words: &str) -> String {
    if words.is_ascii() && !words.contains(['\\', '\'']) && !words.contains(char::is_control) {
        return format!("'{words}'");
    }
    text(words)
}

fn hex(name: &str) -> String {
    format!("HEX(CONVERT({name} USING utf8mb4))")
}

fn read_column(mut fields: Fields<'_>) -> Result<Key> {
    let schema = name(&mut fields)?;
    let table = name(&mut fields)?;
    let column = name(&mut fields)?;
    let is_auto_increment = fields.flag();
    let sql_type = fields.rest();
    let max = largest_of_type(sql_type);
    let hindrance = if !is_auto_increment {
        Some("its default is a MariaDB sequence, which does not show its position".into())
    } else if max.is_none() {
        Some(format!("its type, {sql_type}, is not one of whole numbers"))
    } else {
        None
    };
    let counter = Counter {
        name: qualified(Some(&schema), &table),
        start: 1,
        step: 1,
        min: 1,
        max: max.unwrap_or(i64::MAX.into()),
        cycles: false,
        may_select: is_auto_increment,
        may_draw: false,
        may_alter: true,
    };
    Ok(Key {
        schema,
        table,
        column: Some(column),
        limit: counter.max,
        counter,
        note: None,
        hindrance,
    })
}
