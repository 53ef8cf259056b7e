//! One connection, and one transaction on it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{TryFutureExt, select};
use id_core::store::Witness;
use id_core::store::kit::first_to_succeed;
use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, SimpleQueryMessage, SimpleQueryRow};

use crate::failure::classify;
use crate::sql;
use crate::target::Target;

pub(crate) struct Session {
    client: Client,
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
        let (client, connection) =
            first_to_succeed(attempts.collect(), target.options.timeout).await?;
        let ((_in_use, dropped), grace) = (oneshot::channel(), target.options.timeout);
        tokio::spawn(async move {
            // By itself, the connection would wait for a silent server's answers for ever.
            let given_up = async {
                let _ = dropped.await;
                tokio::time::sleep(grace).await;
            };
            select(pin!(connection), pin!(given_up)).await;
        });
        Ok(Arc::new(Self { client, _in_use }))
    }

    pub async fn run(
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
        let sql = sql::transaction(sql, witness, target.options.timeout);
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
