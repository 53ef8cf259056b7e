//! sqlx's MySQL driver as a driver of the SQL store.

use std::fmt;
use std::sync::Arc;

use id_core::Result;
use id_core::store::{Finding, async_trait};
use id_sql::{Connection, Dialect, Driver, Failure, Output, SqlStore};
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, MySqlPool, Row};

use crate::certificates::Names;
use crate::failure::{classify, place};
use crate::mysql_url::{self, checking_the_named_root, has_ssl_ca};
use crate::{Builder, SqlxStore};

const TLS: Names = Names {
    root: "ssl-ca",
    mode: "ssl-mode",
    verify_issuer: "verify_ca",
    verify_host: "verify_identity",
};

impl SqlxStore {
    /// Connects to the MySQL or MariaDB that `pool` leads to, with the default settings.
    ///
    /// # Errors
    /// `Unavailable` if it cannot be reached or is read-only. `Refused` for a wrong password,
    /// database or certificate, or a table that is not InnoDB.
    pub async fn mysql(pool: &MySqlPool) -> Result<Self> {
        Self::builder().mysql(pool).await
    }

    /// Connects to `mysql://USER:PASSWORD@HOST:PORT/DATABASE`, or `mariadb://`, with no pool. It is for
    /// `id-store-any`.
    ///
    /// The options are `table`, `timeout_ms`, `durability`, `accept_risk`, `socket`, `ssl-mode`,
    /// `ssl-ca`, `ssl-cert` and `ssl-key`.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL, and otherwise as for [`mysql`](Self::mysql).
    #[doc(hidden)]
    pub fn connect_mysql(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        let parsed = mysql_url::parse(url);
        async move {
            let (options, settings) = parsed?;
            let driver = MySqlDriver::Url(Arc::new(options));
            SqlStore::connect(driver, settings).await.map(Self)
        }
    }
}

impl Builder {
    /// Connects to the MySQL or MariaDB that `pool` leads to.
    ///
    /// # Errors
    /// `InvalidInput` for a bad setting, `Refused` for guarded durability, and otherwise as for
    /// [`SqlxStore::mysql`].
    pub async fn mysql(self, pool: &MySqlPool) -> Result<SqlxStore> {
        let store = SqlStore::connect(MySqlDriver::Pool(pool.clone()), self.0).await;
        store.map(SqlxStore)
    }
}

pub(crate) enum MySqlDriver {
    Pool(MySqlPool),
    Url(Arc<MySqlConnectOptions>),
}

struct Session(MySqlConnection);

fn failure(error: sqlx::Error) -> Failure {
    let code_of = |refusal: &dyn DatabaseError| {
        let refusal = refusal.try_downcast_ref::<MySqlDatabaseError>()?;
        Some(refusal.number().to_string())
    };
    classify(error, code_of, &TLS)
}

impl MySqlDriver {
    fn options(&self) -> Arc<MySqlConnectOptions> {
        match self {
            Self::Pool(pool) => pool.connect_options(),
            Self::Url(options) => Arc::clone(options),
        }
    }

    /// A URL shows whether it names a mode, so its own was settled when it was read.
    fn connect_options(&self) -> MySqlConnectOptions {
        let options = (*self.options()).clone();
        match self {
            Self::Pool(_) => checking_the_named_root(options),
            Self::Url(_) => options,
        }
    }
}

#[async_trait]
impl Driver for MySqlDriver {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let options = self.connect_options().disable_statement_logging();
        Ok(Box::new(Session(options.connect().await.map_err(failure)?)))
    }

    fn findings(&self) -> Vec<Finding> {
        let options = self.connect_options();
        match options.get_ssl_mode() {
            _ if options.get_socket().is_some() => Vec::new(),
            MySqlSslMode::Preferred | MySqlSslMode::Required if has_ssl_ca(&options) => {
                vec![TLS.root_is_ignored()]
            }
            MySqlSslMode::VerifyCa => vec![TLS.public_roots_count()],
            _ => Vec::new(),
        }
    }
}

#[async_trait]
impl Connection for Session {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let sql = sqlx::raw_sql(AssertSqlSafe(statements.join(";")));
        let rows = sql.fetch_all(&mut self.0).await.map_err(failure)?;
        let lines: Result<_, _> = rows.iter().map(|row| row.try_get_unchecked(0)).collect();
        Ok(Output::new(lines.map_err(failure)?))
    }
}

impl fmt::Display for MySqlDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.options();
        let place = place(options.get_socket(), options.get_host(), options.get_port());
        write!(f, "MySQL at {place}")
    }
}
