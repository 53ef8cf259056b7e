//! The store's few connections.
//!
//! At most three do work at once. A backend that waits for a synchronous standby does not notice
//! that its client has gone, so a connection that was given up goes on counting as one of the
//! three while the server shows it running. A fourth connection only looks whether it still is.

use std::sync::Mutex;
use std::time::Duration;

use id_core::store::kit::{ConnectBackoff, lock};
use id_core::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::Driver;
use crate::dialect::Sql;
use crate::fault::Fault;
use crate::lines::lines_of;
use crate::session::Session;

const MAX_WORKING: usize = 3;

pub(crate) struct Pool {
    pub driver: Box<dyn Driver>,
    pub sql: Box<dyn Sql>,
    /// The longest that one call may take, connecting included.
    pub timeout: Duration,
    /// What every tag of this store starts with.
    tag_prefix: String,
    /// All but the main lane share these, so that they cannot hold it up.
    side_permits: Semaphore,
    /// Held while connecting, or looking for connections that were given up.
    opening: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Vec<Session>,
    working: usize,
    /// The tags of connections that were dropped in use, and may still be running on the server.
    given_up: Vec<String>,
    backoff: ConnectBackoff,
    connect_not_before: Option<Instant>,
}

/// A connection in use. Unless it is [finished](Self::finish) well, it is given up.
pub(crate) struct Working<'a> {
    pool: &'a Pool,
    session: Option<Session>,
    is_reusable: bool,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    pub fn new(driver: Box<dyn Driver>, sql: Box<dyn Sql>, timeout: Duration) -> Self {
        Self {
            driver,
            sql,
            timeout,
            tag_prefix: format!("/* id-sql {:016x} ", fastrand::u64(..)),
            side_permits: Semaphore::new(MAX_WORKING - 1),
            opening: tokio::sync::Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// A connection for anything but the main lane.
    pub async fn acquire_side(&self) -> Result<Working<'_>, Fault> {
        let permit = self.side_permits.acquire().await.ok();
        let mut working = self.acquire_main().await?;
        working._permit = permit;
        Ok(working)
    }

    pub async fn acquire_main(&self) -> Result<Working<'_>, Fault> {
        let session = match self.idle_session(|state| state.given_up.is_empty()) {
            Some(session) => session,
            // Boxed, because connecting is rare and its future is large.
            None => return Box::pin(self.open()).await,
        };
        Ok(self.put_to_work(session))
    }

    /// The error for a call that has taken its whole timeout.
    pub fn timed_out(&self) -> Error {
        let problem = format!("no answer within {:?}", self.timeout);
        Error::new(ErrorKind::Unavailable, problem).with_remedy("check it, or raise timeout_ms")
    }

    fn idle_session(&self, is_allowed: impl Fn(&State) -> bool) -> Option<Session> {
        let mut state = lock(&self.state);
        state.idle.retain(|session| !session.is_closed());
        is_allowed(&state).then(|| state.idle.pop())?
    }

    fn put_to_work(&self, session: Session) -> Working<'_> {
        lock(&self.state).working += 1;
        Working {
            pool: self,
            session: Some(session),
            is_reusable: false,
            _permit: None,
        }
    }

    async fn open(&self) -> Result<Working<'_>, Fault> {
        let _one_at_a_time = self.opening.lock().await;
        let open = async {
            let mut session = match self.idle_session(|_| true) {
                Some(session) => session,
                None => self.connect().await?,
            };
            self.forget_ended(&mut session).await?;
            Ok(session)
        };
        let session =
            (open.await).inspect_err(|_: &Fault| lock(&self.state).note_failure(self.timeout))?;
        let mut state = lock(&self.state);
        let stuck = state.given_up.len();
        if stuck > 0 && stuck + state.working >= MAX_WORKING {
            state.idle.push(session);
            let problem =
                format!("{stuck} earlier transactions of this store have still not ended");
            let remedy = "check whether its synchronous standby is down, or its disk has stalled";
            return Err(Error::new(ErrorKind::Unavailable, problem)
                .with_remedy(remedy)
                .into());
        }
        drop(state);
        Ok(self.put_to_work(session))
    }

    async fn connect(&self) -> Result<Session, Fault> {
        let not_before = lock(&self.state).connect_not_before;
        if let Some(instant) = not_before {
            sleep_until(instant).await;
        }
        let dialect = self.driver.dialect();
        let connection = self.driver.connect().await;
        let connection = connection.map_err(|failure| failure.into_error(dialect))?;
        let tag = format!("{}{:08x} */ ", self.tag_prefix, fastrand::u32(..));
        let mut session = Session::new(connection, dialect, tag);
        // Whatever the cause, no request is to blame, and none is worth sending again at once.
        self.sql
            .prepare(&mut session)
            .await
            .map_err(|fault| fault.error)?;
        Ok(session)
    }

    /// Stops counting the connections that were given up and that the server is not running. That
    /// covers those that the network has swallowed, and those of a server that was replaced.
    async fn forget_ended(&self, session: &mut Session) -> Result<(), Fault> {
        let mut ended = lock(&self.state).given_up.clone();
        if ended.is_empty() {
            return Ok(());
        }
        let lines = match session
            .run(vec![self.sql.select_running(&self.tag_prefix)])
            .await
        {
            Ok(output) => output.lines,
            Err(fault) if fault.error.is_retryable() => return Err(fault),
            // A role that may not look must not be locked out for good.
            Err(_) => Vec::new(),
        };
        ended.retain(|tag| !lines_of(&lines, "running").any(|it| it.rest().starts_with(tag)));
        lock(&self.state)
            .given_up
            .retain(|tag| !ended.contains(tag));
        Ok(())
    }
}

impl State {
    /// The idle connections go too, since they lead to the same server. After the first failure of
    /// a series, connects are spaced out.
    fn note_failure(&mut self, timeout: Duration) {
        self.idle.clear();
        let pause = self.backoff.failed(timeout);
        self.connect_not_before = pause.map(|pause| Instant::now() + pause);
    }
}

impl Working<'_> {
    pub fn session(&mut self) -> &mut Session {
        self.session.as_mut().expect("taken only in drop")
    }

    /// Passes the result on, and keeps the connection if it is known to be in no transaction.
    pub fn finish<T>(mut self, result: Result<T, Fault>) -> Result<T, Fault> {
        self.is_reusable = result
            .as_ref()
            .err()
            .is_none_or(|it| it.class.is_rolled_back());
        result
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        let (Some(session), mut state) = (self.session.take(), lock(&self.pool.state)) else {
            return;
        };
        state.working -= 1;
        if self.is_reusable {
            state.backoff.succeeded();
            state.connect_not_before = None;
            state.idle.push(session);
        } else {
            state.given_up.push(session.tag.clone());
            state.note_failure(self.pool.timeout);
        }
    }
}
