//! An operation on its way to the store's thread and back.
//!
//! A request keeps its answer to itself until the transaction has committed. It runs a second time
//! only if the first was rolled back.

use std::path::Path;

use id_core::Result;
use rusqlite::Connection;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::database::Access;
use crate::failure::Failure;
use crate::operation::Operation;

/// An operation of any type, with the caller who waits for it.
pub(crate) trait Request: Send {
    fn access(&self) -> Access;

    /// See [`Operation::name`].
    fn name(&self) -> &str;

    /// Whether the caller has stopped waiting.
    fn is_given_up(&self) -> bool;

    /// Runs the operation and keeps its answer. An error means that the transaction must not
    /// commit.
    fn run(&mut self, sql: Option<&Connection>) -> Result<(), Failure>;

    /// Gives the caller the answer if the transaction committed, and otherwise its error.
    fn finish(self: Box<Self>, committed: Result<()>, path: &Path);
}

pub(crate) struct Call<O: Operation> {
    operation: O,
    answer: Option<Result<O::Output, Failure>>,
    caller: oneshot::Sender<Result<O::Output>>,
    _place_in_queue: OwnedSemaphorePermit,
}

impl<O: Operation> Call<O> {
    pub fn new(
        operation: O,
        caller: oneshot::Sender<Result<O::Output>>,
        place_in_queue: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            operation,
            answer: None,
            caller,
            _place_in_queue: place_in_queue,
        }
    }
}

impl<O: Operation> Request for Call<O> {
    fn access(&self) -> Access {
        self.operation.access()
    }

    fn name(&self) -> &str {
        self.operation.name()
    }

    fn is_given_up(&self) -> bool {
        self.caller.is_closed()
    }

    fn run(&mut self, sql: Option<&Connection>) -> Result<(), Failure> {
        self.answer = None;
        // A caller can time out while its batch waits for a locked file.
        if self.is_given_up() {
            return Ok(());
        }
        match self.operation.run(sql) {
            // A row that cannot be decoded is found before any write, and harms no other request.
            Err(failure) if !failure.is_undecodable_row() => return Err(failure),
            answer => self.answer = Some(answer),
        }
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>, path: &Path) {
        let answer = match (committed, self.answer) {
            (Err(error), _) => Err(error),
            (Ok(()), Some(answer)) => answer.map_err(|failure| failure.into_error(path)),
            (Ok(()), None) => return,
        };
        // If the caller has given up since, its grant is a gap.
        let _ = self.caller.send(answer);
    }
}
