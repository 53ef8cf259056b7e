//! Serving the requests that wait together in one transaction. Everything here blocks.
//!
//! A request keeps its answer to itself until the transaction has committed. It runs a second time
//! only if the first was rolled back.

use std::path::Path;

use id_core::Result;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::database::{Access, Database};
use crate::failure::Failure;
use crate::operation::Operation;

/// With more waiting, the callers of one batch go on while the next is written. It also bounds how
/// long other processes wait for the write lock.
const MAX_BATCH: usize = 512;

/// An operation of any type, with the caller who waits for it.
pub(crate) trait Request: Send {
    fn access(&self) -> Access;

    /// Runs the operation and keeps its answer. An error means that the transaction must not
    /// commit.
    fn run(&mut self, sql: Option<&Connection>) -> Result<(), Failure>;

    /// Gives the caller the answer if the transaction committed, and otherwise its error.
    fn finish(self: Box<Self>, committed: Result<()>, path: &Path);
}

type Batch = Vec<Box<dyn Request>>;
pub(crate) type Queue = mpsc::Receiver<Box<dyn Request>>;

pub(crate) struct Call<O: Operation> {
    operation: O,
    answer: Option<Result<O::Output, Failure>>,
    caller: oneshot::Sender<Result<O::Output>>,
}

impl<O: Operation> Call<O> {
    pub fn new(operation: O, caller: oneshot::Sender<Result<O::Output>>) -> Self {
        Self {
            operation,
            answer: None,
            caller,
        }
    }
}

impl<O: Operation> Request for Call<O> {
    fn access(&self) -> Access {
        self.operation.access()
    }

    fn run(&mut self, sql: Option<&Connection>) -> Result<(), Failure> {
        self.answer = None;
        // Behind a locked file, requests pile up whose callers have timed out.
        if self.caller.is_closed() {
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

/// Serves requests until the queue has no sender left. It never waits to fill a batch.
pub(crate) fn serve_queue(database: &mut Database, mut queue: Queue) {
    while let Some(first) = queue.blocking_recv() {
        let mut batch = vec![first];
        take_waiting(&mut queue, &mut batch);
        serve(database, batch, Some(&mut queue));
    }
}

/// Takes only what waits now, so that a steady stream cannot keep a batch from its commit.
fn take_waiting(queue: &mut Queue, batch: &mut Batch) {
    let room = MAX_BATCH.saturating_sub(batch.len());
    batch.extend((0..queue.len().min(room)).map_while(|_| queue.try_recv().ok()));
}

/// Answers every request of `batch`. Those that reach `queue` while it waits for the write lock
/// join it.
fn serve(database: &mut Database, mut batch: Batch, mut queue: Option<&mut Queue>) {
    let Some(access) = batch.iter().map(|request| request.access()).max() else {
        return;
    };
    let outcome = database.transact(access, |sql| {
        let holds_write_lock = access > Access::Read && sql.is_some();
        if let Some(queue) = queue.take_if(|_| holds_write_lock) {
            take_waiting(queue, &mut batch);
        }
        batch.iter_mut().try_for_each(|request| request.run(sql))
    });
    match outcome {
        // Nothing was committed. Halving finds the requests at fault, and serves the others.
        Err(failure) if failure.may_be_of_one_row() && batch.len() > 1 => {
            let second_half = batch.split_off(batch.len() / 2);
            serve(database, batch, None);
            serve(database, second_half, None);
        }
        // Another connection's write lock does not stand in the way of a read.
        Err(failure) if failure.is_busy() && access > Access::Read => {
            let (reads, writes) = (batch.into_iter()).partition(|it| it.access() == Access::Read);
            finish(writes, Err(failure), database.path());
            serve(database, reads, None);
        }
        outcome => finish(batch, outcome, database.path()),
    }
}

fn finish(batch: Batch, outcome: Result<(), Failure>, path: &Path) {
    let committed = outcome.map_err(|failure| failure.into_error(path));
    for request in batch {
        request.finish(committed.clone(), path);
    }
}
