//! What differs by server.

use std::time::Duration;

use id_core::store::async_trait;
use id_core::{Error, Result};
use id_sql::internal::mysql::from_hex;
use id_sql::internal::{Fields, Link, Ran, unexpected_reply};

use super::key::Key;
use super::pairing::Catalog;
use crate::args::KeysArgs;

#[async_trait]
pub(super) trait Server: Sync {
    /// Makes a read-only transaction of the statements, with a limit on the time of each.
    fn look(&self, statements: Vec<String>, limit: Duration) -> Vec<String>;

    /// The counters and their columns. It may leave out those of other schemas than the request's.
    /// With no schema, that is every schema on PostgreSQL, and the URL's database on MySQL.
    async fn read_catalog(&self, link: &mut Link, request: &KeysArgs) -> Result<Catalog>;

    /// Statements with the line `keys INDEX FIRST LARGEST NEAREST`, and where the step is wider than 1,
    /// `off-step INDEX FURTHEST`. They must see no row that is newer than the position which
    /// they compare it with, since that would seem to be ahead.
    fn select_keys(&self, index: usize, key: &Key, column: &str) -> Vec<String>;

    /// A statement with the line `next INDEX VALUE`, whose value is empty if the counter is unused
    /// and the role cannot see more. `None` if the role can see nothing.
    fn select_next(&self, index: usize, key: &Key) -> Option<String>;

    /// Whether the role can move the counter from `next` to beyond `past`, which is on its step, as far as is known.
    fn may_raise(&self, key: &Key, next: i128, past: i128) -> bool;

    /// Moves the counter beyond `past`, unless others have done that meanwhile.
    async fn raise(&self, link: &mut Link, key: &Key, next: i128, past: i128) -> Result<Ran<()>>;

    /// Statements that do that for the counter's owner, whatever the gap.
    fn raise_as_owner(&self, key: &Key, next: i128, past: i128) -> Vec<String>;
}

/// Runs queries on the catalogs, without which nothing can go on.
pub(super) async fn ask(
    server: &dyn Server,
    link: &mut Link,
    queries: Vec<String>,
) -> Result<Vec<String>> {
    let limit = link.timeout * queries.len() as u32;
    let ran = link.run(server.look(queries, link.timeout), limit).await?;
    ran.map_err(|fault| {
        let problem = format!("the catalogs cannot be read: {}", fault.error.problem());
        let error = Error::new(fault.error.kind(), problem);
        error.with_remedy("if that was a timeout, raise timeout_ms")
    })
}

/// The next field, which is a name. Names go as hexadecimal, since they can hold spaces.
pub(super) fn name(fields: &mut Fields<'_>) -> Result<String> {
    from_hex(fields.word()).ok_or_else(unexpected_reply)
}
