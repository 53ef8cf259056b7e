//! One connection, which is left outside any transaction after a statement fails.

use std::any::Any;

use tokio::task::AbortHandle;

use crate::driver::{Connection, Output};
use crate::fault::{Blame, ErrorCodes, Fault};

pub(crate) struct Session {
    connection: Box<dyn Connection>,
    error_codes: ErrorCodes,
    /// The statements that end any transaction without committing it.
    pub rollback: Vec<String>,
    /// A comment that tells this connection's statements apart in the server's list of them.
    pub tag: String,
    /// Whether work that runs alone may queue for a lock. If not, it should fail as soon as it meets
    /// one, so that the connection is free for others. It is then run again.
    pub waits_for_locks: bool,
    notes: Option<Box<dyn Any + Send>>,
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
    pub fn new(
        connection: Box<dyn Connection>,
        error_codes: ErrorCodes,
        rollback: Vec<String>,
        tag: String,
    ) -> Self {
        Self {
            connection,
            error_codes,
            rollback,
            tag,
            waits_for_locks: true,
            notes: None,
            runtime_watch: tokio::spawn(std::future::pending::<()>()).abort_handle(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.connection.is_closed() || self.runtime_watch.is_finished()
    }

    /// What one server's code remembers about this connection. It must always ask for the same type.
    pub fn notes<T: Any + Send + Default>(&mut self) -> &mut T {
        let notes = self.notes.get_or_insert_with(|| Box::new(T::default()));
        notes
            .downcast_mut()
            .expect("a server has one type of notes")
    }

    /// Runs the statements once, and rolls back if one fails.
    pub async fn run(&mut self, mut statements: Vec<String>) -> Result<Output, Fault> {
        // PostgreSQL lists a whole message, and MySQL only the statement that is running.
        for statement in &mut statements {
            statement.insert_str(0, &self.tag);
        }
        let mut fault = match self.connection.run(&statements).await {
            Ok(output) => return Ok(output),
            Err(failure) => failure.into_fault(self.error_codes),
        };
        self.clean_up_after(&mut fault).await;
        // A fault of the server itself can come after the commit, whatever a rollback then says.
        if fault.is_connection_clean && fault.blame != Blame::Server {
            fault.may_have_committed = false;
        }
        Err(fault)
    }

    /// Rolls back if that could save the connection, and notes in the fault whether it did.
    pub async fn clean_up_after(&mut self, fault: &mut Fault) {
        if fault.is_worth_a_rollback() {
            fault.is_connection_clean = self.connection.run(&self.rollback).await.is_ok();
        }
    }
}
