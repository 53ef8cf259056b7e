//! sqlx's MySQL driver as a driver of the SQL store.

use std::fmt;
use std::sync::Arc;

use id_core::Result;
use id_core::store::{Finding, async_trait};
use id_sql::{Connection, Dialect, Driver, Failure, Output, SqlStore};
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, MySqlPool, Row};

use crate::failure::{classify, write_place};
use crate::{Builder, SqlxStore, mysql_url};

impl SqlxStore {
    /// Connects to the MySQL or MariaDB that `pool` leads to, with the default settings.
    ///
    /// # Errors
    /// `Unavailable` if it cannot be reached or is read-only. `Refused` for a wrong password,
    /// database or certificate, or a table that is not InnoDB.
    pub async fn mysql(pool: &MySqlPool) -> Result<Self> {
        Self::builder().mysql(pool).await
    }

    /// Connects to `mysql://USER:PASSWORD@HOST:PORT/DATABASE`, or `mariadb://`, with no pool.
    ///
    /// The options are `table`, `timeout_ms`, `durability`, `accept_risk`, `socket`, `ssl-mode`,
    /// `ssl-ca`, `ssl-cert` and `ssl-key`.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL, and otherwise as for [`mysql`](Self::mysql).
    pub fn connect_mysql(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        let parsed = mysql_url::parse(url);
        async move {
            let (options, settings) = parsed?;
            let driver = MySqlDriver::Url(Arc::new(options));
            SqlStore::connect(driver, settings).await.map(Self)
        }
    }

    /// For `idctl keys`, which also works on a replica. This is no stable API.
    #[doc(hidden)]
    pub fn mysql_database_for_keys(url: &str) -> Result<id_sql::keys::Database> {
        let (options, settings) = mysql_url::parse(url)?;
        id_sql::keys::Database::new(MySqlDriver::Url(Arc::new(options)), &settings)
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

enum MySqlDriver {
    Pool(MySqlPool),
    Url(Arc<MySqlConnectOptions>),
}

struct Session(MySqlConnection);

fn failure(error: sqlx::Error) -> Failure {
    classify(error, |refusal| {
        Some(
            refusal
                .try_downcast_ref::<MySqlDatabaseError>()?
                .number()
                .to_string(),
        )
    })
}

impl MySqlDriver {
    fn options(&self) -> Arc<MySqlConnectOptions> {
        match self {
            Self::Pool(pool) => pool.connect_options(),
            Self::Url(options) => Arc::clone(options),
        }
    }
}

#[async_trait]
impl Driver for MySqlDriver {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let options = (*self.options()).clone().disable_statement_logging();
        Ok(Box::new(Session(options.connect().await.map_err(failure)?)))
    }

    fn findings(&self) -> Vec<Finding> {
        Vec::from_iter(weak_certificate_check(&self.options()))
    }
}

/// Where sqlx checks less than the `mysql` client does with the same options. It is not mended here,
/// because a stricter mode would refuse servers that a program relies on.
fn weak_certificate_check(options: &MySqlConnectOptions) -> Option<Finding> {
    let problem = match options.get_ssl_mode() {
        _ if options.get_socket().is_some() => return None,
        MySqlSslMode::Preferred | MySqlSslMode::Required if has_ssl_ca(options) => {
            "ssl-ca is ignored at this ssl-mode, so any server is accepted"
        }
        MySqlSslMode::VerifyCa => {
            "ssl-mode=verify_ca accepts a certificate for any host from any public authority, even \
             with ssl-ca"
        }
        _ => return None,
    };
    let fix = "set ssl-mode=verify_identity, and use a host that the server's certificate lists in \
               its subjectAltName";
    Some(Finding::new(problem, fix))
}

/// sqlx tells only through a URL, and panics if the user or the host does not fit in one.
fn has_ssl_ca(options: &MySqlConnectOptions) -> bool {
    let url = options.clone().username("user").host("host").to_url_lossy();
    url.query_pairs().any(|(key, _)| key == "ssl-ca")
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
        f.write_str("MySQL at ")?;
        write_place(
            f,
            options.get_socket(),
            options.get_host(),
            options.get_port(),
        )
    }
}
