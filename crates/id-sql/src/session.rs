//! One connection, which is left outside any transaction after a statement fails.

use tokio::task::AbortHandle;

use crate::driver::{Connection, Dialect, Output};
use crate::fault::{Blame, Fault};
use crate::lines::line_of;
use crate::mysql::server::Notes;

pub(crate) struct Session {
    connection: Box<dyn Connection>,
    dialect: Dialect,
    /// The statements that end any transaction without committing it.
    pub rollback: Vec<String>,
    /// A comment that tells this connection's statements apart in the server's list of them.
    pub tag: String,
    /// Whether work that runs alone may queue for a lock. If not, it should fail as soon as it meets
    /// one, so that the connection is free for others. It is then run again.
    pub waits_for_locks: bool,
    /// Behind a full pooler, the statements that follow each COMMIT, to keep the server connection.
    pub keep_seat: Option<Vec<String>>,
    /// What those statements have got, while their transaction is open.
    pub seat: Option<Seat>,
    /// What is known about a connection to MySQL.
    pub notes: Notes,
    /// A task that does nothing, and ends with the runtime that the socket belongs to. Without that
    /// runtime, a request could still be sent, but its reply could not be read.
    runtime_watch: AbortHandle,
}

/// A pooler's server connection that a session is keeping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Seat {
    /// No other store is keeping one for long.
    First,
    Further,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.runtime_watch.abort();
    }
}

impl Session {
    pub fn new(
        connection: Box<dyn Connection>,
        dialect: Dialect,
        rollback: Vec<String>,
        tag: String,
    ) -> Self {
        Self {
            connection,
            dialect,
            rollback,
            tag,
            waits_for_locks: true,
            keep_seat: None,
            seat: None,
            notes: Notes::default(),
            runtime_watch: tokio::spawn(std::future::pending::<()>()).abort_handle(),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.connection.is_closed() || self.runtime_watch.is_finished()
    }

    /// The lines of the statements, or `None` if the server does not know or allow them.
    pub async fn run_if_allowed(
        &mut self,
        statements: Vec<String>,
    ) -> Result<Option<Vec<String>>, Fault> {
        match self.run(statements).await {
            Err(fault) if !fault.error.is_retryable() => Ok(None),
            output => Ok(Some(output?.lines)),
        }
    }

    /// Runs the statements once, and rolls back if one fails.
    pub async fn run(&mut self, mut statements: Vec<String>) -> Result<Output, Fault> {
        // A pooler looks at the state only after a whole message, so it sees no gap between them.
        if statements[0].starts_with("BEGIN") && self.seat.take().is_some() {
            statements.insert(0, "COMMIT".into());
        }
        let commits = statements.last().is_some_and(|last| last == "COMMIT");
        let keeps_seat = commits && self.keep_seat.is_some();
        statements.extend(self.keep_seat.iter().flatten().filter(|_| commits).cloned());
        let output = self.send(statements).await.map_err(|fault| Fault {
            // The statement that failed may have been one of those after the commit.
            may_have_committed: fault.may_have_committed
                || keeps_seat && fault.blame == Blame::TooSlow,
            ..fault
        })?;
        if keeps_seat {
            self.note_seat(&output);
        }
        Ok(output)
    }

    /// Waits for a server connection, and keeps it from then on.
    pub async fn take_seat(&mut self, keep_seat: Vec<String>) -> Result<(), Fault> {
        self.keep_seat = Some(keep_seat.clone());
        let output = self.send(keep_seat).await?;
        self.note_seat(&output);
        Ok(())
    }

    pub async fn leave_seat(&mut self) -> Result<(), Fault> {
        self.keep_seat = None;
        if self.seat.take().is_some() {
            self.send(vec!["COMMIT".into()]).await?;
        }
        Ok(())
    }

    fn note_seat(&mut self, output: &Output) {
        let is_first = line_of(&output.lines, "seat").is_ok();
        self.seat = Some(if is_first { Seat::First } else { Seat::Further });
    }

    async fn send(&mut self, mut statements: Vec<String>) -> Result<Output, Fault> {
        // PostgreSQL lists a whole message, and MySQL only the statement that is running.
        for statement in &mut statements {
            statement.insert_str(0, &self.tag);
        }
        let mut fault = match self.connection.run(&statements).await {
            Ok(output) => return Ok(output),
            Err(failure) => failure.into_fault(self.dialect),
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
            self.seat = None;
            fault.is_connection_clean = self.connection.run(&self.rollback).await.is_ok();
        }
    }
}
