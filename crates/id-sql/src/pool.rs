//! The store's few connections.
//!
//! At most three do work at once. A backend that waits for a synchronous standby does not notice
//! that its client has gone, so a connection that was given up goes on counting as one of the
//! three while the server shows it running. A fourth connection only looks whether it still is.

use std::sync::Mutex;
use std::time::Duration;

use id_core::store::kit::{ConnectBackoff, lock};
use id_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep_until};

use crate::dialect::Sql;
use crate::driver::Driver;
use crate::fault::Fault;
use crate::lines::lines_of;
use crate::session::Session;

const MAX_WORKING: usize = 3;
/// The default timeout. A longer one does not keep a silent connection that nobody waits for.
const LONGEST_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Pool {
    pub driver: Box<dyn Driver>,
    pub sql: Box<dyn Sql>,
    /// The longest that one call may take, connecting included.
    pub timeout: Duration,
    /// What every tag of this store starts with.
    tag_prefix: String,
    /// Held while connecting, or looking for connections that were given up.
    opening: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose<'a> {
    /// The scheduler's main lane, for which one of the three is kept.
    Main,
    /// Any other lane. `source` names the other application's counter that the work is about.
    Side { source: Option<&'a str> },
}

#[derive(Default)]
struct State {
    idle: Vec<Session>,
    working: usize,
    working_for_side: usize,
    given_up: Vec<GivenUp>,
    backoff: ConnectBackoff,
    connect_not_before: Option<Instant>,
}

/// A connection that was dropped in use, and may still be running on the server.
struct GivenUp {
    tag: String,
    source: Option<String>,
}

/// A connection in use. Unless it is released or [finished](Self::finish) well, it is given up.
pub(crate) struct Working<'a> {
    pool: &'a Pool,
    purpose: Purpose<'a>,
    session: Option<Session>,
    since: Instant,
    /// `None` until its work has ended.
    is_clean: Option<bool>,
}

impl Pool {
    pub fn new(driver: Box<dyn Driver>, sql: Box<dyn Sql>, timeout: Duration) -> Self {
        Self {
            driver,
            sql,
            timeout,
            tag_prefix: format!("/* id-sql {:016x} ", fastrand::u64(..)),
            opening: tokio::sync::Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// The scheduler asks for at most one for its main lane, and two for the others.
    pub async fn acquire<'a>(&'a self, purpose: Purpose<'a>) -> Result<Working<'a>> {
        {
            let mut state = lock(&self.state);
            // The main lane spends a round trip on looking only when it has to.
            let must_look = match purpose {
                Purpose::Main => state.check_room(purpose).is_err(),
                Purpose::Side { .. } => !state.given_up.is_empty(),
            };
            if !must_look && let Some(session) = state.take_idle() {
                return Ok(self.put_to_work(&mut state, session, purpose));
            }
        }
        // Boxed, because connecting is rare and its future is large.
        Box::pin(self.open(purpose)).await
    }

    /// How many connections were given up, and have not been seen to end.
    pub fn given_up(&self) -> usize {
        lock(&self.state).given_up.len()
    }

    /// How long a connection may be silent, even if its callers have left.
    pub fn patience(&self) -> Duration {
        self.timeout.min(LONGEST_PATIENCE)
    }

    /// The error for a call that has taken its whole timeout.
    pub fn timed_out(&self) -> Error {
        let problem = format!("no answer within {:?}", self.timeout);
        Error::new(ErrorKind::Unavailable, problem).with_remedy(self.sql.timeout_remedy())
    }

    fn put_to_work<'a>(
        &'a self,
        state: &mut State,
        session: Session,
        purpose: Purpose<'a>,
    ) -> Working<'a> {
        state.working += 1;
        if purpose != Purpose::Main {
            state.working_for_side += 1;
        }
        Working {
            pool: self,
            purpose,
            session: Some(session),
            since: Instant::now(),
            is_clean: None,
        }
    }

    async fn open<'a>(&'a self, purpose: Purpose<'a>) -> Result<Working<'a>> {
        let _one_at_a_time = self.opening.lock().await;
        let open = async {
            let idle = lock(&self.state).take_idle();
            let mut session = match idle {
                Some(session) => session,
                None => self.connect().await?,
            };
            self.forget_ended(&mut session).await?;
            Ok(session)
        };
        let opened: Result<Session, Fault> = open.await;
        let mut state = lock(&self.state);
        let session = match opened {
            Ok(session) => session,
            Err(fault) => {
                state.note_failure(self.timeout);
                return Err(fault.error);
            }
        };
        if let Err(error) = state.check_room(purpose) {
            state.idle.push(session);
            return Err(error);
        }
        Ok(self.put_to_work(&mut state, session, purpose))
    }

    async fn connect(&self) -> Result<Session, Fault> {
        let not_before = lock(&self.state).connect_not_before;
        if let Some(instant) = not_before {
            sleep_until(instant).await;
        }
        let error_codes = self.sql.error_codes();
        let connection = self.driver.connect().await;
        let connection = connection.map_err(|failure| failure.into_fault(error_codes))?;
        let tag = format!("{}{:08x} */ ", self.tag_prefix, fastrand::u32(..));
        let mut session = Session::new(connection, error_codes, self.sql.rollback(), tag);
        self.sql.prepare(&mut session).await?;
        Ok(session)
    }

    /// Stops counting the connections that were given up and that the server is not running. That
    /// covers those that the network has swallowed, and those of a server that was replaced.
    async fn forget_ended(&self, session: &mut Session) -> Result<(), Fault> {
        let tag_of = |given_up: &GivenUp| given_up.tag.clone();
        let mut ended = Vec::from_iter(lock(&self.state).given_up.iter().map(tag_of));
        if ended.is_empty() {
            return Ok(());
        }
        let select = self.sql.select_running(&self.tag_prefix);
        let lines = match session.run(vec![select]).await {
            Ok(output) => output.lines,
            Err(fault) if fault.error.is_retryable() => return Err(fault),
            // A role that may not look must not be locked out for good.
            Err(_) => Vec::new(),
        };
        ended.retain(|tag| !lines_of(&lines, "running").any(|line| line.rest().starts_with(tag)));
        let mut state = lock(&self.state);
        (state.given_up).retain(|given_up| !ended.contains(&given_up.tag));
        Ok(())
    }
}

impl Purpose<'_> {
    fn source(&self) -> Option<&str> {
        match self {
            Self::Main => None,
            Self::Side { source } => *source,
        }
    }
}

impl State {
    fn take_idle(&mut self) -> Option<Session> {
        self.idle.retain(|session| !session.is_closed());
        self.idle.pop()
    }

    /// Refuses work for which the connections that were given up leave no room.
    fn check_room(&self, purpose: Purpose<'_>) -> Result<()> {
        let stuck = self.given_up.len();
        let is_stuck = |source: &str| {
            let mut given_up = self.given_up.iter();
            given_up.any(|given_up| given_up.source.as_deref() == Some(source))
        };
        if purpose.source().is_some_and(is_stuck) {
            let problem = "an earlier transaction on this source has still not ended";
            return Err(Error::new(ErrorKind::Unavailable, problem).with_remedy(
                "check whether it is slow, or waits for a synchronous standby that is down",
            ));
        }
        let taken = match purpose {
            Purpose::Main => self.working,
            Purpose::Side { .. } => self.working_for_side + 1,
        };
        if stuck > 0 && stuck + taken >= MAX_WORKING {
            let problem =
                format!("{stuck} earlier transactions of this store have still not ended");
            let remedy = "check whether its synchronous standby is down, or its disk has stalled";
            return Err(Error::new(ErrorKind::Unavailable, problem).with_remedy(remedy));
        }
        Ok(())
    }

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

    /// Gives back a connection on which nothing was sent.
    pub fn release(mut self) {
        self.is_clean = Some(true);
    }

    /// Passes the result on, and keeps the connection if it is known to be in no transaction.
    pub async fn finish<T>(mut self, mut result: Result<T, Fault>) -> Result<T, Fault> {
        self.is_clean = match &mut result {
            Ok(_) => Some(true),
            Err(fault) => {
                self.session().clean_up_after(fault).await;
                Some(fault.is_connection_clean)
            }
        };
        result
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else {
            return;
        };
        let mut state = lock(&self.pool.state);
        state.working -= 1;
        if self.purpose != Purpose::Main {
            state.working_for_side -= 1;
        }
        if self.is_clean == Some(true) {
            state.backoff.succeeded();
            state.connect_not_before = None;
            session.waits_for_locks = true;
            state.idle.push(session);
            return;
        }
        state.given_up.push(GivenUp {
            tag: session.tag.clone(),
            source: self.purpose.source().map(String::from),
        });
        // Work that was cut off early, with its caller or its runtime, says nothing of the server.
        if self.is_clean.is_some() || self.since.elapsed() > self.pool.patience() / 2 {
            state.note_failure(self.pool.timeout);
        }
    }
}
