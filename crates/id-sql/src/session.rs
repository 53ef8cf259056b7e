//! One connection, which is left outside any transaction after a statement fails.

use id_core::Result;
use tokio::task::AbortHandle;

use crate::fault::{Class, Fault};
use crate::{Connection, Dialect, Output, mysql};

pub(crate) struct Session {
    connection: Box<dyn Connection>,
    dialect: Dialect,
    /// A comment that tells this connection's statements apart in the server's list of them.
    pub tag: String,
    /// Whether the store's table was seen to be InnoDB on this connection.
    pub has_checked_engine: bool,
    /// A task that does nothing, and ends with the runtime that the socket belongs to. Without that
    /// runtime, a request could still be sent, but its reply could not be read.
    runtime_watch: AbortHandle,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.runtime_watch.abort();
    }
}

impl Session {
    pub fn new(connection: Box<dyn Connection>, dialect: Dialect, tag: String) -> Self {
        Self {
            connection,
            dialect,
            tag,
            has_checked_engine: false,
            runtime_watch: tokio::spawn(std::future::pending::<()>()).abort_handle(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.connection.is_closed() || self.runtime_watch.is_finished()
    }

    /// Runs the statements once. A fault's class says "rolled back" only if the server confirmed it.
    pub async fn run(&mut self, mut statements: Vec<String>) -> Result<Output, Fault> {
        // PostgreSQL lists a whole message, and MySQL only the statement that is running.
        for statement in &mut statements {
            statement.insert_str(0, &self.tag);
        }
        let mut fault = match self.connection.run(&statements).await {
            Ok(output) => return Ok(output),
            Err(failure) => failure.into_fault(self.dialect),
        };
        let rollback = match self.dialect {
            Dialect::Postgres => vec!["ROLLBACK".into()],
            Dialect::MySql => mysql::end_transaction("ROLLBACK"),
        };
        // After a passing fault of the server, the connection is dropped in any case.
        let is_worth_it = fault.class.is_rolled_back() || !fault.error.is_retryable();
        if !is_worth_it || self.connection.run(&rollback).await.is_err() {
            fault.class = Class::Other;
        }
        Err(fault)
    }
}
