//! Sending the requests that wait for one server together.
//!
//! A lone request is sent at once by its caller. While another is under way, a caller first lets the
//! other tasks that are ready add theirs, and then sends all that wait, as far as `load.rs` allows.
//! The rest leave with the next reply, in the order that the `Backlog` picks. No timer is involved.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{Either, join_all, select};
use id_core::internal::{Backlog, lock};
use id_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};

use crate::load::{Load, MOST_PER_BATCH, Sent};
use crate::request::{Outcome, Request};
use crate::script::{Answer, Route};
use crate::server::Server;

pub(crate) struct Batcher {
    pub server: Arc<Server>,
    timeout: Duration,
    state: Mutex<State>,
}

struct State {
    backlog: Backlog<Waiting>,
    load: Load,
}

struct Waiting {
    request: Arc<Request>,
    caller: oneshot::Sender<Result<Outcome>>,
}

/// What has just happened, so that a batch may be due.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Request,
    Reply,
}

/// Counts a batch towards the load until it is dropped.
struct UnderWay {
    batcher: Arc<Batcher>,
    sent: Sent,
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let mut state = lock(&self.batcher.state);
        state.load.batch_ended(self.sent, Instant::now());
    }
}

impl Batcher {
    pub fn new(server: Server, timeout: Duration) -> Arc<Self> {
        let state = State {
            backlog: Backlog::default(),
            load: Load::new(timeout, Instant::now()),
        };
        Arc::new(Self {
            server: Arc::new(server),
            timeout,
            state: Mutex::new(state),
        })
    }

    /// Serves `request` at most once, within the timeout.
    pub async fn run(self: &Arc<Self>, request: &Arc<Request>) -> Result<Outcome> {
        let lone = self.start_if_idle();
        // Without a runtime, this way gives the error that says so.
        if lone.is_some() || Handle::try_current().is_err() {
            // Boxed, so that a caller who waits for a batch does not carry this future too.
            return Box::pin(self.run_alone(request, Route::Direct)).await;
        }
        let (caller, answer) = oneshot::channel();
        let request = Arc::clone(request);
        lock(&self.state).backlog.push(Waiting { request, caller });
        yield_now().await;
        self.send_waiting(Event::Request);
        match timeout(self.timeout, answer).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => {
                Err(self.unavailable("the runtime that sent the request has ended", "try again"))
            }
            Err(_) => Err(self.timed_out()),
        }
    }

    pub async fn run_alone(&self, request: &Request, route: Route) -> Result<Outcome> {
        match self.server.run(&[request], route).await? {
            Answer::Ran(mut outcomes) => outcomes.swap_remove(0),
            Answer::Rejected(error) => Err(error),
        }
    }

    fn start_if_idle(self: &Arc<Self>) -> Option<UnderWay> {
        let load = &mut lock(&self.state).load;
        load.forget_stuck_batches(Instant::now());
        load.is_idle().then(|| self.start(load, 1))
    }

    fn start(self: &Arc<Self>, load: &mut Load, requests: usize) -> UnderWay {
        UnderWay {
            batcher: Arc::clone(self),
            sent: load.batch_sent(requests, Instant::now()),
        }
    }

    /// Each batch is a task, so that no caller depends on another one staying.
    fn send_waiting(self: &Arc<Self>, event: Event) {
        while let Some((batch, under_way)) = self.take_batch(event) {
            let batcher = Arc::clone(self);
            tokio::spawn(async move {
                let scripts = batcher.split(batch);
                join_all(scripts.map(|script| batcher.serve_while_wanted(script))).await;
                drop(under_way);
                batcher.send_waiting(Event::Reply);
            });
        }
    }

    fn take_batch(self: &Arc<Self>, event: Event) -> Option<(Vec<Waiting>, UnderWay)> {
        let State { backlog, load } = &mut *lock(&self.state);
        if backlog.is_empty() || !load.has_room() {
            return None;
        }
        let can_wait = event == Event::Request && backlog.len() < MOST_PER_BATCH;
        if can_wait && load.has_many_batches() {
            return None;
        }
        let batch = backlog.take(MOST_PER_BATCH, |waiting| waiting.caller.is_closed());
        let under_way = (!batch.is_empty()).then(|| self.start(load, batch.len()))?;
        Some((batch, under_way))
    }

    /// Into the parts that can each be one script.
    fn split(&self, batch: Vec<Waiting>) -> impl Iterator<Item = Vec<Waiting>> + use<> {
        let by_slot = self.server.needs_one_slot_per_script();
        let mut scripts = BTreeMap::<_, Vec<_>>::new();
        for waiting in batch {
            let slot = by_slot.then(|| waiting.request.slot());
            scripts.entry(slot).or_default().push(waiting);
        }
        scripts.into_values()
    }

    /// Once every caller has given up, the call is dropped. That replaces the connection, which may be
    /// silent, without waiting for the store's own timeout.
    async fn serve_while_wanted(&self, script: Vec<Waiting>) {
        let (requests, mut callers): (Vec<_>, Vec<_>) = (script.into_iter())
            .map(|waiting| (waiting.request, waiting.caller))
            .unzip();
        let all_give_up = async {
            for caller in &mut callers {
                caller.closed().await;
            }
        };
        let outcomes = match select(Box::pin(self.serve(&requests)), pin!(all_give_up)).await {
            Either::Left((outcomes, _)) => outcomes,
            Either::Right(_) => Vec::new(),
        };
        let given_up = callers.iter().filter(|caller| caller.is_closed()).count();
        if given_up > 0 {
            lock(&self.state).backlog.answered_too_late(given_up);
        }
        for (caller, outcome) in callers.into_iter().zip(outcomes) {
            // If the caller has given up since, its grant is a gap.
            let _ = caller.send(outcome);
        }
    }

    async fn serve(&self, requests: &[Arc<Request>]) -> Vec<Result<Outcome>> {
        let requests: Vec<&Request> = requests.iter().map(Arc::as_ref).collect();
        match self.server.run(&requests, Route::Direct).await {
            Ok(Answer::Ran(outcomes)) => outcomes,
            // One key may be the cause, and each request has a right to its own answer.
            Ok(Answer::Rejected(_)) if requests.len() > 1 => {
                let alone = |&request| self.run_alone(request, Route::Direct);
                join_all(requests.iter().map(alone)).await
            }
            Ok(Answer::Rejected(error)) | Err(error) => {
                requests.iter().map(|_| Err(error.clone())).collect()
            }
        }
    }

    fn timed_out(&self) -> Error {
        let problem = format!("no answer within {:?}", self.timeout);
        let waiting = lock(&self.state).backlog.len();
        if waiting < MOST_PER_BATCH {
            return self.unavailable(&problem, "check it, or raise timeout_ms");
        }
        self.unavailable(
            &format!("{problem}, and it is overloaded: {waiting} requests wait to be sent"),
            "check it, or make fewer requests by giving the counters a larger cache",
        )
    }

    fn unavailable(&self, problem: &str, remedy: &str) -> Error {
        let error = Error::new(ErrorKind::Unavailable, problem).with_remedy(remedy);
        error.with_context(&self.server)
    }
}
