//! A bare connection, for `idctl keys`. The store would want a primary, and privileges on its table.
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc
)]

use std::time::Duration;

use id_core::{Error, ErrorKind, Result};
use tokio::time::timeout;

use crate::driver::Driver;
use crate::fault::Fault;
use crate::session::Session;
use crate::settings::Settings;

/// The outcome of statements that reached the server. After a fault, others can follow.
pub type Ran<T> = Result<T, Fault>;

/// A connection that is opened again after it was lost.
pub struct Link {
    pub driver: Box<dyn Driver>,
    /// The longest that one statement may take.
    pub timeout: Duration,
    session: Option<Session>,
}

impl Link {
    /// Connects to nothing yet. Of the settings, it takes the timeout.
    pub fn new(driver: impl Driver, settings: &Settings) -> Result<Self> {
        settings.check_timeout()?;
        Ok(Self {
            driver: Box::new(driver),
            timeout: settings.options.timeout,
            session: None,
        })
    }

    /// Runs statements that the server ends within `limit`. Fails if it cannot be reached, or is silent.
    pub async fn run(
        &mut self,
        statements: Vec<String>,
        limit: Duration,
    ) -> Result<Ran<Vec<String>>> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => within(self.timeout, self.connect()).await??,
        };
        let ran = within(limit + self.timeout, session.run(statements)).await?;
        if ran
            .as_ref()
            .err()
            .is_none_or(|fault| fault.is_connection_clean)
        {
            self.session = Some(session);
        }
        Ok(ran.map(|output| output.lines))
    }

    async fn connect(&mut self) -> Result<Session> {
        let connection = self.driver.connect().await;
        let dialect = self.driver.dialect();
        let connection = connection.map_err(|failure| failure.into_error(dialect))?;
        let rollback = vec![dialect.rollback_and_unlock().into()];
        let tag = "/* idctl keys */ ".into();
        Ok(Session::new(connection, dialect, rollback, tag))
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    timeout(limit, work).await.map_err(|_| {
        let error = Error::new(
            ErrorKind::Unavailable,
            format!("no answer within {limit:?}"),
        );
        error.with_remedy("check it, or raise timeout_ms")
    })
}
