//! A store's one thread, which owns its connection, and the bounded queue that leads to it.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use id_core::internal::lock;
use id_core::{Error, Result};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::database::Database;
use crate::failure::Failure;
use crate::operation::Operation;
use crate::queue::Queue;
use crate::request::{Call, Request};
use crate::url::Settings;
use crate::{audit, batch};

/// The most requests that can wait. A generator has at most one refill waiting.
const QUEUE_LIMIT: usize = 100_000;

/// The longest that dropping a store waits for its file to close. It has a bound because in a
/// forked child the thread does not exist.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct StoreThread {
    pub path: PathBuf,
    places_in_queue: Arc<Semaphore>,
    /// Dropping it ends the thread, so it is declared, and dropped, before `_ended`.
    queue: mpsc::UnboundedSender<Box<dyn Request>>,
    _ended: WaitOffExecutor,
}

impl StoreThread {
    /// Starts the thread, and waits until it has opened the file.
    pub async fn start(settings: Settings) -> Result<Self> {
        let (queue, arrivals) = mpsc::unbounded_channel();
        let (report_open, opened) = oneshot::channel();
        let (running, ended) = channel();
        let path = settings.path.clone();
        let serve = move || {
            let _running = running;
            match open_if_safe(&settings) {
                Ok(mut database) => {
                    let _ = report_open.send(Ok(()));
                    batch::serve_queue(&mut database, Queue::new(arrivals));
                }
                Err(error) => drop(report_open.send(Err(error))),
            }
        };
        let builder = std::thread::Builder::new().name("id-store-sqlite".into());
        if let Err(error) = builder.spawn(serve) {
            return Err(Failure::NoThread(error).into_error(&path));
        }
        let thread = Self {
            path,
            places_in_queue: Arc::new(Semaphore::new(QUEUE_LIMIT)),
            queue,
            _ended: WaitOffExecutor(Some(WaitOnDrop(Mutex::new(ended)))),
        };
        opened.await.map_err(|_| thread.stopped())??;
        Ok(thread)
    }

    /// Queues `operation`, and waits for its commit.
    pub async fn call<O: Operation>(&self, operation: O) -> Result<O::Output> {
        let Ok(place) = Arc::clone(&self.places_in_queue).try_acquire_owned() else {
            return Err(Failure::QueueFull { limit: QUEUE_LIMIT }.into_error(&self.path));
        };
        let (caller, answer) = oneshot::channel();
        let call = Box::new(Call::new(operation, caller, place));
        self.queue.send(call).map_err(|_| self.stopped())?;
        answer.await.map_err(|_| self.stopped())?
    }

    fn stopped(&self) -> Error {
        Failure::ThreadPanicked.into_error(&self.path)
    }
}

fn open_if_safe(settings: &Settings) -> Result<Database> {
    // First, so that a refused file is left as it was.
    audit::refuse_unsafe_file(settings)?;
    let database = Database::open(&settings.path, settings.mode)
        .map_err(|failure| failure.into_error(&settings.path))?;
    // Again, because a symbolic link to a missing file shows where it leads only now.
    audit::refuse_unsafe_file(settings)?;
    Ok(database)
}

/// Waits for the thread to end. Closing the last connection writes the log back into the file, and
/// a program should not exit before that. The mutex only makes the receiver `Sync`.
struct WaitOnDrop(Mutex<Receiver<()>>);

impl Drop for WaitOnDrop {
    fn drop(&mut self) {
        let _ = lock(&self.0).recv_timeout(CLOSE_TIMEOUT);
    }
}

/// Inside a runtime, leaves that wait to the blocking pool, which the runtime's shutdown waits for.
struct WaitOffExecutor(Option<WaitOnDrop>);

impl Drop for WaitOffExecutor {
    fn drop(&mut self) {
        if let Ok(runtime) = Handle::try_current() {
            let wait = self.0.take();
            runtime.spawn_blocking(move || drop(wait));
        }
    }
}
