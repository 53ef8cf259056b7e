//! tokio-postgres as a driver of the SQL store.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::select;
use id_core::Result;
use id_core::internal::lock;
use id_core::store::kit::first_to_succeed;
use id_core::store::{Finding, async_trait};
use id_sql::{Connection, Dialect, Driver, Failure, Output};
use tokio::sync::oneshot;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Config, SimpleQueryMessage};

use crate::failure::{classify, may_work_without_tls};
use crate::target::Target;

/// The routines that warn of a cancelled wait for a standby, and of the second BEGIN with which the
/// audit tests for that. The text is translated and the code is generic, so only the routine tells.
const WARNING_ROUTINES: [&str; 2] = ["SyncRepWaitForLSN", "BeginTransactionBlock"];

struct Session {
    client: Client,
    has_warning: Arc<AtomicBool>,
    /// Dropping it tells the connection's task to end.
    _in_use: oneshot::Sender<()>,
}

#[async_trait]
impl Driver for Target {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let attempt = |(host, config)| async move {
            let session = self.connect_to(config).await;
            lock(&self.has_failed).insert(host, session.is_err());
            session
        };
        let attempts = self.hosts().await?.into_iter().map(attempt);
        Ok(Box::new(
            first_to_succeed(attempts.collect(), self.timeout).await?,
        ))
    }

    async fn connect_without_statements(&self) -> Result<Box<dyn Connection>, Failure> {
        let mut hosts = self.hosts().await?;
        hosts.sort_by_key(|(host, _)| lock(&self.has_failed).get(host) == Some(&true));
        let attempts = hosts.into_iter().map(|(_, mut config)| {
            // Any other setting has the driver ask the server whether it is read-only.
            config.target_session_attrs(TargetSessionAttrs::Any);
            self.connect_to(config)
        });
        Ok(Box::new(
            first_to_succeed(attempts.collect(), self.timeout).await?,
        ))
    }

    fn findings(&self) -> Vec<Finding> {
        self.findings.clone()
    }
}

impl Target {
    /// Each host's place in the URL, and its settings with the current password.
    async fn hosts(&self) -> Result<Vec<(usize, Config)>> {
        let mut configs = self.configs.clone();
        if let Some(source) = &self.password {
            let password = source.fetch().await?;
            for config in &mut configs {
                config.password(&password);
            }
        }
        Ok(configs.into_iter().enumerate().collect())
    }

    async fn connect_to(&self, mut config: Config) -> Result<Session> {
        #[cfg(feature = "_tls")]
        let tls = crate::tls::connector(&self.tls)?;
        #[cfg(not(feature = "_tls"))]
        let tls = tokio_postgres::NoTls;
        let mut connected = config.connect(Clone::clone(&tls)).await;
        // As in libpq, `prefer` also gives way to a server that offers TLS and then refuses it.
        let prefers_tls = cfg!(feature = "_tls") && config.get_ssl_mode() == SslMode::Prefer;
        let gives_way = |error: &tokio_postgres::Error| {
            may_work_without_tls(error) && (self.tls.may_give_up || error.code().is_some())
        };
        if prefers_tls && connected.as_ref().is_err_and(gives_way) {
            connected = config
                .ssl_mode(SslMode::Disable)
                .connect(tls)
                .await
                .or(connected);
        }
        let (client, mut connection) =
            connected.map_err(|error| classify(error).into_error(Dialect::Postgres))?;

        let has_warning = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&has_warning);
        let read_and_write = async move {
            // The driver yields a warning before it passes on the reply that follows it.
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notice(notice) = message
                    && notice
                        .routine()
                        .is_some_and(|routine| WARNING_ROUTINES.contains(&routine))
                {
                    flag.store(true, SeqCst);
                }
            }
        };
        let (_in_use, dropped) = oneshot::channel();
        let grace = self.timeout;
        tokio::spawn(async move {
            // By itself, the connection would wait for a silent server's answers for ever.
            let given_up = async {
                let _ = dropped.await;
                tokio::time::sleep(grace).await;
            };
            select(pin!(read_and_write), pin!(given_up)).await;
        });
        Ok(Session {
            client,
            has_warning,
            _in_use,
        })
    }
}

#[async_trait]
impl Connection for Session {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let messages = self.client.simple_query(&statements.join(";")).await;
        let line = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
            _ => None,
        };
        let lines = messages
            .map_err(classify)?
            .iter()
            .filter_map(line)
            .collect();
        Ok(Output::new(lines).with_warning(self.has_warning.swap(false, SeqCst)))
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }
}
