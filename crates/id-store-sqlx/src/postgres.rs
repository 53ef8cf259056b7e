//! sqlx's PostgreSQL driver as a driver of the SQL store.

use std::fmt;

use futures_util::TryStreamExt;
use id_core::Result;
use id_core::store::async_trait;
use id_sql::{Connection, Dialect, Driver, Failure, Output, SqlStore};
use sqlx::{AssertSqlSafe, ConnectOptions, Either, PgConnection, PgPool, Row};

use crate::failure::{classify, write_place};
use crate::warnings::{listening, take_warning};
use crate::{Builder, SqlxStore};

impl SqlxStore {
    /// Connects to the PostgreSQL that `pool` leads to, with the default settings.
    ///
    /// # Errors
    /// `Unavailable` if it cannot be reached or is read-only. `Refused` for a wrong password,
    /// database or certificate, or a missing privilege.
    pub async fn postgres(pool: &PgPool) -> Result<Self> {
        Self::builder().postgres(pool).await
    }
}

impl Builder {
    /// Connects to the PostgreSQL that `pool` leads to.
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting, and otherwise as for [`SqlxStore::postgres`].
    pub async fn postgres(self, pool: &PgPool) -> Result<SqlxStore> {
        let store = SqlStore::connect(PostgresDriver(pool.clone()), self.0).await;
        store.map(SqlxStore)
    }
}

struct PostgresDriver(PgPool);

struct Session(PgConnection);

fn failure(error: sqlx::Error) -> Failure {
    classify(error, |refusal| refusal.code().map(String::from))
}

#[async_trait]
impl Driver for PostgresDriver {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let options = (*self.0.connect_options())
            .clone()
            .disable_statement_logging();
        // PgBouncer refuses this start-up parameter by default, and the store has no floats.
        let options = options.extra_float_digits(None);
        Ok(Box::new(Session(options.connect().await.map_err(failure)?)))
    }
}

#[async_trait]
impl Connection for Session {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let run = async {
            let sql = sqlx::raw_sql(AssertSqlSafe(statements.join(";")));
            let mut results = sql.fetch_many(&mut self.0);
            let (mut lines, mut has_warning) = (Vec::new(), false);
            while let Some(result) = results.try_next().await? {
                match result {
                    // A statement has ended. Only the last one's warning counts, not a trigger's.
                    Either::Left(_) => has_warning = take_warning(),
                    Either::Right(row) => lines.push(row.try_get_unchecked(0)?),
                }
            }
            Ok(Output::new(lines).with_warning(has_warning || take_warning()))
        };
        listening(run).await.map_err(failure)
    }
}

impl fmt::Display for PostgresDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.0.connect_options();
        f.write_str("PostgreSQL at ")?;
        write_place(
            f,
            options.get_socket(),
            options.get_host(),
            options.get_port(),
        )
    }
}
