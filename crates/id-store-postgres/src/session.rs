//! One connection, and one transaction on it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use futures_util::future::{TryFutureExt, select};
use id_core::store::kit::first_to_succeed;
use id_core::store::{Finding, Witness};
use id_core::{Durability, ErrorKind};
use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Error, SimpleQueryMessage, SimpleQueryRow};

use crate::audit::{self, Check};
use crate::failure::classify;
use crate::sql;
use crate::target::Target;

pub(crate) struct Session {
    client: Client,
    /// How many commits on this connection have stopped waiting for a synchronous standby.
    cancelled_waits: Arc<AtomicU64>,
    /// Dropping it tells the connection's task to end.
    _in_use: oneshot::Sender<()>,
}

#[derive(Clone, Copy)]
pub(crate) enum IfNoTable {
    Create,
    /// Answer as an empty table would.
    Empty,
}

pub(crate) struct Answer {
    pub rows: Vec<SimpleQueryRow>,
    pub witness: Option<Witness>,
}

impl Session {
    pub async fn open(target: &Target) -> id_core::Result<Arc<Self>> {
        #[cfg(feature = "tls")]
        let tls = crate::tls::connector(target)?;
        #[cfg(not(feature = "tls"))]
        let tls = tokio_postgres::NoTls;
        let attempts = target.configs.iter().map(|config| {
            let connect = config.connect(Clone::clone(&tls));
            connect.map_err(|error| classify(error).with_context(target))
        });
        let (client, mut connection) =
            first_to_succeed(attempts.collect(), target.options.timeout).await?;
        let ((_in_use, dropped), grace) = (oneshot::channel(), target.options.timeout);
        let cancelled_waits = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&cancelled_waits);
        let connection = async move {
            // The driver yields a warning before it passes on the reply that follows it.
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                // The text is translated and the code is generic, so only the routine tells.
                if let AsyncMessage::Notice(notice) = message
                    && notice.routine() == Some("SyncRepWaitForLSN")
                {
                    counter.fetch_add(1, SeqCst);
                }
            }
        };
        tokio::spawn(async move {
            // By itself, the connection would wait for a silent server's answers for ever.
            let given_up = async {
                let _ = dropped.await;
                tokio::time::sleep(grace).await;
            };
            select(pin!(connection), pin!(given_up)).await;
        });
        let session = Self {
            client,
            cancelled_waits,
            _in_use,
        };
        if target.options.durability == Durability::Guarded {
            let checked = session.check_that_a_loss_shows(target).await;
            checked.map_err(|error| error.with_context(target))?;
        }
        Ok(Arc::new(session))
    }

    /// Refuses a server on which guarded counters would not notice a loss.
    async fn check_that_a_loss_shows(&self, target: &Target) -> id_core::Result<()> {
        for risk in self.ask(target, &audit::hidden_loss_checks()).await? {
            target.options.refuse_unless_accepted(&risk)?;
        }
        match self
            .transact(target, "SELECT 1", true)
            .await
            .map_err(classify)
        {
            Err(error) if !error.is_retryable() => Err(error
                .with_context("durability=guarded cannot read the timeline")
                .with_remedy(format!(
                    "let the role call that function, or {}",
                    audit::USE_TRUSTED
                ))),
            result => result.map(drop),
        }
    }

    /// The findings of these checks.
    pub async fn ask(&self, target: &Target, checks: &[Check]) -> id_core::Result<Vec<Finding>> {
        let answer = self
            .transact(target, &audit::statement(checks), false)
            .await;
        let rows = answer.map_err(classify)?.rows;
        let found = rows
            .iter()
            .filter_map(|row| checks.get(sql::column::<usize>(row, 0)?));
        Ok(found.map(Check::finding).collect())
    }

    /// Runs `sql` in a transaction of its own, and returns once the commit is safe.
    pub async fn run(
        &self,
        target: &Target,
        sql: &str,
        witness: bool,
        if_no_table: IfNoTable,
    ) -> id_core::Result<Answer> {
        let cancelled_before = self.cancelled_waits.load(SeqCst);
        let answer = self.run_on_table(target, sql, witness, if_no_table).await;
        let answer = answer.map_err(|error| classify(error).with_context(target))?;
        // A warning does not say which call it is about, so it fails all that were under way.
        if self.cancelled_waits.load(SeqCst) != cancelled_before {
            let problem = "the wait for a synchronous standby was cancelled, so a failover could \
                           lose the commit";
            let error = target.error(ErrorKind::Unavailable, problem);
            return Err(error.with_remedy("check the standby"));
        }
        Ok(answer)
    }

    async fn run_on_table(
        &self,
        target: &Target,
        sql: &str,
        witness: bool,
        if_no_table: IfNoTable,
    ) -> Result<Answer, Error> {
        match self.transact(target, sql, witness).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
            result => return result,
        }
        let table = &target.table;
        match if_no_table {
            // Only now, because a role without CREATE fails this even if the table exists.
            IfNoTable::Create => drop(
                self.transact(target, &sql::create_table(table), false)
                    .await?,
            ),
            IfNoTable::Empty => {
                let found = self
                    .transact(target, &sql::find_table(table), witness)
                    .await?;
                if found.rows.is_empty() {
                    return Ok(found);
                }
            }
        }
        self.transact(target, sql, witness).await
    }

    /// The server runs the statements of one message as one transaction, and the driver returns
    /// only after its commit.
    async fn transact(&self, target: &Target, sql: &str, witness: bool) -> Result<Answer, Error> {
        let sql = sql::transaction(target, sql, witness);
        let (mut statements, mut rows) = (Vec::new(), Vec::new());
        for message in self.client.simple_query(&sql).await? {
            match message {
                SimpleQueryMessage::Row(row) => rows.push(row),
                SimpleQueryMessage::CommandComplete(_) => {
                    statements.push(std::mem::take(&mut rows))
                }
                _ => {}
            }
        }
        let witness = statements.pop_if(|_| witness);
        Ok(Answer {
            witness: witness.and_then(|rows| sql::witness(rows.first()?)),
            rows: statements.pop().unwrap_or_default(),
        })
    }
}
