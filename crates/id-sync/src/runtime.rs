//! The owned thread, and how callers wait for it.

use std::pin::{Pin, pin};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread, ThreadId};

use id_core::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// A tokio runtime on a thread of its own, which ends after the last clone is dropped.
///
/// That thread builds and drops the runtime, because tokio panics if one is dropped inside another.
#[derive(Clone, Debug)]
pub(crate) struct Runtime(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    handle: Handle,
    thread: ThreadId,
    /// The process that has the thread. A forked child has everything here but that.
    process: u32,
    _in_use: oneshot::Sender<()>,
}

impl Runtime {
    pub fn start() -> Result<Self> {
        let (_in_use, dropped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        let serve = move || match Builder::new_current_thread().enable_all().build() {
            Err(error) => drop(report.send(Err(error))),
            Ok(runtime) => {
                let _ = report.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(dropped);
            }
        };
        let start = || {
            let thread = thread::Builder::new().name("id-sync".into()).spawn(serve)?;
            Ok(Self(Arc::new(Inner {
                handle: started.recv().map_err(std::io::Error::other)??,
                thread: thread.thread().id(),
                process: std::process::id(),
                _in_use,
            })))
        };
        start().map_err(|error: std::io::Error| {
            let message = format!("id-sync cannot start its thread: {error}");
            Error::with_source(ErrorKind::Unavailable, message, error)
        })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        Task(self.0.handle.spawn(call))
    }

    /// Runs a call that uses the store, on the runtime's thread.
    pub fn run<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.wait(async { self.spawn(call).await })
    }

    /// Polls a draw on this thread, and parks it while the draw waits. Not tokio's `block_on`,
    /// which panics inside a runtime.
    #[cold]
    pub fn wait<T>(&self, draw: impl Future<Output = Result<T>>) -> Result<T> {
        let caller = thread::current();
        if caller.id() == self.0.thread {
            let message = "a blocking call on id-sync's own thread would wait for itself";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let _timers_and_tasks = self.0.handle.enter();
        let waker = Waker::from(Arc::new(Unpark(caller)));
        // Inside a task of the caller's, tokio leaves two wake-ups to that task's scheduler, which
        // is blocked here: one for a spent budget, and one for the yield that a draw may start
        // with. So the draw has no budget, and is polled twice before the first park.
        let mut draw = pin!(tokio::task::unconstrained(draw));
        let mut may_park = false;
        loop {
            if let Poll::Ready(result) = draw.as_mut().poll(&mut Context::from_waker(&waker)) {
                return result;
            }
            if std::mem::replace(&mut may_park, true) {
                self.check_not_forked()?;
                thread::park();
            }
        }
    }

    fn check_not_forked(&self) -> Result<()> {
        if self.0.process == std::process::id() {
            return Ok(());
        }
        let problem = "this handle was opened before a fork, so its thread is gone, and the IDs \
                       that it held are also the parent's";
        Err(Error::new(ErrorKind::Refused, problem)
            .with_remedy("connect the store and open the counters after the fork"))
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A task that is cancelled when it is dropped.
pub(crate) struct Task<T>(pub JoinHandle<Result<T>>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|joined| {
            joined.unwrap_or_else(|error| {
                let message = format!("the store's call ended early: {error}");
                Err(Error::new(ErrorKind::Unavailable, message))
            })
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
