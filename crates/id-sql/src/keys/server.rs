//! What differs by server, and the one connection to it.

use std::time::Duration;

use id_core::store::async_trait;
use id_core::{Error, ErrorKind, Result};
use tokio::time::timeout;

use super::key::Key;
use super::pairing::Catalog;
use super::request::Request;
use crate::driver::Driver;
use crate::fault::{ErrorCodes, Fault};
use crate::lines::{Fields, unexpected_reply};
use crate::mysql::quoting::from_hex;
use crate::session::Session;

#[async_trait]
pub(super) trait Server: Sync {
    /// Makes a read-only transaction of the statements, with a limit on the time of each.
    fn look(&self, statements: Vec<String>, limit: Duration) -> Vec<String>;

    /// The counters and their columns. It may leave out those of other schemas than the request's.
    async fn read_catalog(&self, link: &mut Link, request: &Request) -> Result<Catalog>;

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

/// The outcome of statements that reached the server. A fault is one table's, and the rest go on.
pub(super) type Ran<T> = Result<T, Fault>;

/// A connection that is opened again after it was lost.
pub(super) struct Link {
    pub driver: Box<dyn Driver>,
    /// The longest that one statement may take.
    pub timeout: Duration,
    pub error_codes: ErrorCodes,
    /// What ends any transaction, and gives up any lock.
    pub rollback: &'static str,
    pub session: Option<Session>,
}

impl Link {
    /// Runs statements that the server ends within `limit`. Fails if it cannot be reached, or is silent.
    pub async fn run(
        &mut self,
        statements: Vec<String>,
        limit: Duration,
    ) -> Result<Ran<Vec<String>>> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => within(self.timeout, self.connect()).await??,
        };
        let ran = within(limit + self.timeout, session.run(statements)).await?;
        if ran
            .as_ref()
            .err()
            .is_none_or(|fault| fault.is_connection_clean)
        {
            self.session = Some(session);
        }
        Ok(ran.map(|output| output.lines))
    }

    /// Runs queries on the catalogs, without which nothing can go on.
    pub async fn ask(&mut self, server: &dyn Server, queries: Vec<String>) -> Result<Vec<String>> {
        let limit = self.timeout * queries.len() as u32;
        let ran = self.run(server.look(queries, self.timeout), limit).await?;
        ran.map_err(|fault| {
            let problem = format!("the catalogs cannot be read: {}", fault.error.problem());
            let error = Error::new(fault.error.kind(), problem);
            error.with_remedy("if that was a timeout, raise timeout_ms")
        })
    }

    async fn connect(&mut self) -> Result<Session> {
        let connection = self.driver.connect().await;
        let connection = connection.map_err(|failure| failure.into_error(self.driver.dialect()))?;
        let rollback = vec![self.rollback.into()];
        let tag = "/* idctl keys */ ".into();
        Ok(Session::new(connection, self.error_codes, rollback, tag))
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    timeout(limit, work).await.map_err(|_| {
        let error = Error::new(
            ErrorKind::Unavailable,
            format!("no answer within {limit:?}"),
        );
        error.with_remedy("check it, or raise timeout_ms")
    })
}

/// The next field, which is a name. Names go as hexadecimal, since they can hold spaces.
pub(super) fn name(fields: &mut Fields<'_>) -> Result<String> {
    from_hex(fields.word()).ok_or_else(unexpected_reply)
}
