//! The statements for `AUTO_INCREMENT` and for MariaDB's sequences.

use std::time::Duration;

use id_core::Result;
use id_core::store::async_trait;
use id_sql::internal::mysql::{identifier, line, qualified, text};
use id_sql::internal::{Link, Ran};

use super::key::{Counter, Key, Kind};
use super::mysql_catalog;
use super::pairing::Catalog;
use super::server::Server;
use crate::args::KeysArgs;

pub(super) struct MySql {
    pub timeout: Duration,
}

#[async_trait]
impl Server for MySql {
    /// The snapshot is older than every position that is read.
    fn look(&self, statements: Vec<String>, limit: Duration) -> Vec<String> {
        let begin = vec![
            settings(limit),
            // These decide how the catalogs quote a sequence's name.
            "SET SESSION sql_mode = 'STRICT_ALL_TABLES', sql_quote_show_create = 1".into(),
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ".into(),
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY".into(),
        ];
        [
            begin,
            statements,
            vec!["COMMIT AND NO CHAIN NO RELEASE".into()],
        ]
        .concat()
    }

    async fn read_catalog(&self, link: &mut Link, request: &KeysArgs) -> Result<Catalog> {
        mysql_catalog::read(self, link, request).await
    }

    fn select_keys(&self, index: usize, key: &Key, column: &str) -> Vec<String> {
        let Counter { min, max, step, .. } = key.counter;
        let (first, last, beyond) = key.counter.order_in_sql();
        let column = identifier(column);
        let table = qualified(Some(&key.schema), &key.table);
        let end = |which: &str, condition: &str| {
            format!(
                "(SELECT FLOOR({which}({column})) FROM {table} \
                 WHERE {column} BETWEEN {min} AND {max}{condition})"
            )
        };
        let is_ahead = format!(" AND {column} {beyond} @position");
        let remainder = format!(" AND MOD(CAST({column} AS DECIMAL(30)) - @position, {step})");
        // Without it, the server finds each end with one look at the index.
        let is_on_step = match step.abs() {
            1 => String::new(),
            _ => format!("{remainder} = 0"),
        };
        let nearest = end(first, &format!("{is_on_step}{is_ahead}"));
        let keys = [&*end(first, &is_on_step), &end(last, &is_on_step), &nearest];
        let mut statements = vec![
            format!(
                "SET @position = CAST({} AS DECIMAL(30)) - {step}",
                next_value(key)
            ),
            format!("SELECT {}", line(&format!("keys {index}"), &keys)),
        ];
        if step.abs() > 1 {
            let is_off_step = format!("{remainder} <> 0{is_ahead}");
            let keys = [&*end(last, &is_off_step)];
            statements.push(format!(
                "SELECT {}",
                line(&format!("off-step {index}"), &keys)
            ));
        }
        statements
    }

    fn select_next(&self, index: usize, key: &Key) -> Option<String> {
        let is_known = match key.counter.kind {
            Kind::AutoIncrementPerGroup => key.hindrance.is_none(),
            _ => key.counter.may_select,
        };
        let line = line(&format!("next {index}"), &[&next_value(key)]);
        is_known.then(|| format!("SELECT {line}"))
    }

    fn may_raise(&self, key: &Key, _next: i128, _past: i128) -> bool {
        key.counter.may_alter
    }

    async fn raise(&self, link: &mut Link, key: &Key, next: i128, past: i128) -> Result<Ran<()>> {
        let ran = link
            .run(self.raise_as_owner(key, next, past), 3 * self.timeout)
            .await?;
        Ok(ran.map(drop))
    }

    /// An ALTER sets the counter back if others have passed its value and left no row. So the value is
    /// chosen under a lock, and on the server, which then never holds that lock for a slow client.
    fn raise_as_owner(&self, key: &Key, _next: i128, past: i128) -> Vec<String> {
        let table = &key.counter.name;
        if let Kind::MariaDbSequence { round, .. } = key.counter.kind {
            // MariaDB's SETVAL never goes back.
            let set = format!("DO SETVAL({table}, {past}, 1, {round})");
            return vec![settings(self.timeout), set];
        }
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

/// An expression for the counter's next value, or for a MariaDB sequence the first beyond its cache.
fn next_value(key: &Key) -> String {
    let name = &key.counter.name;
    match (key.counter.kind, &key.column) {
        (Kind::MariaDbSequence { .. }, _) => format!("(SELECT next_not_cached_value FROM {name})"),
        (Kind::AutoIncrementPerGroup, Some(column)) => format!(
            "(SELECT CAST(IFNULL(MAX({}), 0) AS DECIMAL(30)) + 1 FROM {name})",
            identifier(column)
        ),
        _ => format!("(SELECT IFNULL(AUTO_INCREMENT, 1) {})", from_tables(key)),
    }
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
