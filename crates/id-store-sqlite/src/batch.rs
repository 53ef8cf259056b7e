//! Serving the requests that wait together in one transaction. Everything here blocks.

use std::path::Path;

use id_core::Result;

use crate::database::{Access, Database};
use crate::failure::Failure;
use crate::queue::Queue;
use crate::request::Request;

/// With more waiting, the callers of one batch go on while the next is written. It also bounds how
/// long other processes wait for the write lock.
const MAX_BATCH: usize = 512;

type Batch = Vec<Box<dyn Request>>;

/// Serves requests until the queue has no sender left. It never waits to fill a batch.
pub(crate) fn serve_queue(database: &mut Database, mut queue: Queue) {
    while queue.wait() {
        let mut batch = Batch::new();
        queue.fill(&mut batch, MAX_BATCH);
        serve(database, batch, Some(&mut queue));
    }
}

/// Answers every request of `batch`. Those that reach `queue` while it waits for the write lock
/// join it.
fn serve(database: &mut Database, mut batch: Batch, mut queue: Option<&mut Queue>) {
    let Some(access) = batch.iter().map(|request| request.access()).max() else {
        return;
    };
    let mut latecomers = queue.as_deref_mut();
    let outcome = database.transact(access, |sql| {
        let holds_write_lock = access > Access::Read && sql.is_some();
        if let Some(queue) = latecomers.take_if(|_| holds_write_lock) {
            queue.fill(&mut batch, MAX_BATCH);
        }
        // In the table's order, the pages that a request needs are often those of the last one.
        batch.sort_by(|one, other| one.name().cmp(other.name()));
        batch.iter_mut().try_for_each(|request| request.run(sql))
    });
    if let Some(queue) = queue {
        queue.note_served(&batch);
    }
    match outcome {
        // Nothing was committed. Halving finds the requests at fault, and serves the others.
        Err(failure) if failure.may_be_of_one_row() && batch.len() > 1 => {
            let second_half = batch.split_off(batch.len() / 2);
            serve(database, batch, None);
            serve(database, second_half, None);
        }
        // Another connection's write lock does not stand in the way of a read.
        Err(failure) if failure.is_busy() && access > Access::Read => {
            let (reads, writes) = batch
                .into_iter()
                .partition(|request| request.access() == Access::Read);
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
