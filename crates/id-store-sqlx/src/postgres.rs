//! sqlx's PostgreSQL driver as a driver of the SQL store.

use std::fmt;
use std::path::Path;

use futures_util::TryStreamExt;
use id_core::internal::is_loopback;
use id_core::store::kit::StoreOptions;
use id_core::store::{Finding, async_trait};
use id_core::{Durability, Result};
use id_sql::{Connection, Dialect, Driver, Failure, Output, SqlStore};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Either, PgConnection, PgPool, Row};

use crate::certificates::Names;
use crate::failure::{classify, place};
use crate::warnings::{listening, prepare_to_listen, take_warning};
use crate::{Builder, SqlxStore};

impl SqlxStore {
    /// Connects to the PostgreSQL that `pool` leads to, with the default settings.
    ///
    /// # Errors
    /// `Unavailable` if it cannot be reached or is read-only. `Refused` for a wrong password,
    /// database or certificate.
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
        let driver = PostgresDriver {
            pool: pool.clone(),
            options: self.0.options,
        };
        let store = SqlStore::connect(driver, self.0).await;
        store.map(SqlxStore)
    }
}

/// Gives one row, which is empty unless commits wait for a standby.
const SELECT_STANDBY_NAMES: &str =
    "SELECT coalesce(current_setting('synchronous_standby_names', true), '')";

const TLS: Names = Names {
    root: "sslrootcert",
    mode: "sslmode",
    verify_issuer: "verify-ca",
    verify_host: "verify-full",
};

struct PostgresDriver {
    pool: PgPool,
    options: StoreOptions,
}

struct Session {
    connection: PgConnection,
    options: StoreOptions,
    warnings: Warnings,
}

/// What a connection does about the warning that a commit did not reach a synchronous standby.
#[derive(Clone, Copy)]
enum Warnings {
    /// There has been no such standby so far. Each call looks again.
    NotYetNeeded,
    Heard,
    /// The store is colocated, or the user has accepted the risk.
    Ignored,
}

fn failure(error: sqlx::Error) -> Failure {
    classify(error, |refusal| refusal.code().map(String::from), &TLS)
}

impl PostgresDriver {
    fn connect_options(&self) -> PgConnectOptions {
        let options = (*self.pool.connect_options()).clone();
        if matches!(options.get_ssl_mode(), PgSslMode::Prefer) && names_a_root(&options) {
            return options.ssl_mode(PgSslMode::VerifyFull);
        }
        options
    }
}

fn is_on_a_socket(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some() || options.get_host().starts_with('/')
}

/// Whether the options have a root certificate that is meant for this server. One from
/// `PGSSLROOTCERT` may be meant for others than one on this machine, and libpq passes over one that
/// does not exist.
fn names_a_root(options: &PgConnectOptions) -> bool {
    // sqlx tells only through a URL, and panics if the user or the host does not fit in one.
    let root = || {
        let url = options.clone().username("user").host("host").to_url_lossy();
        let (_, root) = url.query_pairs().find(|(key, _)| key == "sslrootcert")?;
        Some(root.into_owned())
    };
    let is_for_others = |root: &String| {
        let variable = std::env::var("PGSSLROOTCERT").ok();
        let file = variable.filter(|file| *root == format!("file: {file}"));
        file.is_some_and(|file| is_loopback(options.get_host()) || !Path::new(&file).exists())
    };
    !is_on_a_socket(options) && root().is_some_and(|root| !is_for_others(&root))
}

#[async_trait]
impl Driver for PostgresDriver {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let options = self.connect_options().disable_statement_logging();
        // PgBouncer refuses this start-up parameter by default, and the store has no floats.
        let options = options.extra_float_digits(None);
        Ok(Box::new(Session {
            connection: options.connect().await.map_err(failure)?,
            options: self.options,
            warnings: match self.options.durability {
                Durability::Colocated => Warnings::Ignored,
                _ => Warnings::NotYetNeeded,
            },
        }))
    }

    fn findings(&self) -> Vec<Finding> {
        let options = self.connect_options();
        match options.get_ssl_mode() {
            PgSslMode::Allow | PgSslMode::Require if names_a_root(&options) => {
                vec![TLS.root_is_ignored()]
            }
            PgSslMode::VerifyCa if !is_on_a_socket(&options) => vec![TLS.public_roots_count()],
            _ => Vec::new(),
        }
    }
}

impl Session {
    async fn fetch(&mut self, sql: String) -> Result<Output, Failure> {
        let mut results = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_many(&mut self.connection);
        let mut lines = Vec::new();
        let mut has_warning = false;
        while let Some(result) = results.try_next().await.map_err(failure)? {
            match result {
                // A statement has ended. Only the last one's warning counts, not a trigger's.
                Either::Left(_) => has_warning = take_warning(),
                Either::Right(row) => lines.push(row.try_get_unchecked(0).map_err(failure)?),
            }
        }
        Ok(Output::new(lines).with_warning(has_warning || take_warning()))
    }
}

#[async_trait]
impl Connection for Session {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let sql = statements.join(";");
        match self.warnings {
            Warnings::Heard => listening(self.fetch(sql)).await,
            Warnings::Ignored => self.fetch(sql).await,
            Warnings::NotYetNeeded => {
                let mut output = self.fetch(format!("{sql};{SELECT_STANDBY_NAMES}")).await?;
                if output.lines.pop().is_none_or(|names| names.is_empty()) {
                    return Ok(output);
                }
                let can_hear = prepare_to_listen(&self.options)?;
                self.warnings = if can_hear {
                    Warnings::Heard
                } else {
                    Warnings::Ignored
                };
                // Nobody listened to this call, so if it was a commit, it must not count.
                Ok(output.with_warning(true))
            }
        }
    }
}

impl fmt::Display for PostgresDriver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = self.pool.connect_options();
        let place = place(options.get_socket(), options.get_host(), options.get_port());
        write!(f, "PostgreSQL at {place}")
    }
}
