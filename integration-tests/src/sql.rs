//! The SQL stores behind one face, so that a test can run on each.

use std::sync::Arc;

use id_core::store::kit::{PlusSign, read_options};
use id_core::{HiSource, Result};
use id_sql::Settings;
use id_store_postgres::{PostgresStore, Source};
use id_store_sqlx::SqlxStore;
use sqlx::PgPool;

use crate::{MySql, Postgres};

/// In front of a PostgreSQL URL, it picks the sqlx driver.
pub const SQLX: &str = "sqlx+";

/// As `id_store_any::connect`, and also takes a URL that starts with [`SQLX`].
///
/// # Errors
/// The store's.
pub async fn connect_any(url: &str) -> Result<Arc<dyn HiSource>> {
    // With every feature on, rustls has two providers, and sqlx's `verify_ca` needs one to be picked.
    let _already_picked = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match url.strip_prefix(SQLX) {
        Some(url) => Ok(Arc::new(through_a_pool(url).await?)),
        None => id_store_any::connect(url).await,
    }
}

async fn through_a_pool(url: &str) -> Result<SqlxStore> {
    let ((url, query), mut settings) = (
        url.split_once('?').unwrap_or((url, "")),
        Settings::default(),
    );
    let mut pool_url = format!("{url}?");
    read_options(query, PlusSign::Literal, "", |key, value| {
        if key.starts_with("ssl") {
            pool_url += &format!("{key}={value}&");
            return Ok(true);
        }
        settings.read(key, value)
    })?;
    let mut builder = SqlxStore::builder()
        .table(settings.table)
        .timeout(settings.options.timeout);
    let pool = PgPool::connect_lazy(&pool_url).unwrap();
    if settings.options.is_durability_chosen {
        builder = builder.durability(settings.options.durability);
    }
    builder
        .accept_risk(settings.options.accept_risk)
        .postgres(&pool)
        .await
}

/// A store that can make sources.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Sources {
    TokioPostgres(PostgresStore),
    Sqlx(SqlxStore),
}

#[allow(missing_docs)]
impl Sources {
    pub async fn connect(url: &str) -> Self {
        match url.strip_prefix(SQLX) {
            Some(url) => Self::Sqlx(through_a_pool(url).await.unwrap()),
            None if url.starts_with("mysql") => {
                Self::Sqlx(SqlxStore::connect_mysql(url).await.unwrap())
            }
            None => Self::TokioPostgres(PostgresStore::connect(url).await.unwrap()),
        }
    }

    pub fn column(&self, table: &str, column: &str) -> Source {
        match self {
            Self::TokioPostgres(store) => store.column(table, column),
            Self::Sqlx(store) => store.column(table, column),
        }
    }

    pub fn sequence(&self, name: &str) -> Source {
        match self {
            Self::TokioPostgres(store) => store.sequence(name),
            Self::Sqlx(store) => store.sequence(name),
        }
    }

    pub fn table(&self, table: &str, column: &str) -> Source {
        match self {
            Self::TokioPostgres(store) => store.table(table, column),
            Self::Sqlx(store) => store.table(table, column),
        }
    }
}

/// A server of its own, with the driver that reaches it.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum SqlServer {
    TokioPostgres(Postgres),
    SqlxPostgres(Postgres),
    MySql(MySql),
}

impl SqlServer {
    /// The superuser's URL for [`connect_any`], with no options.
    pub fn url(&self) -> String {
        match self {
            Self::TokioPostgres(server) => server.url(),
            Self::SqlxPostgres(server) => format!("{SQLX}{}", server.url()),
            Self::MySql(server) => server.url(),
        }
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        match self {
            Self::TokioPostgres(server) | Self::SqlxPostgres(server) => server.port(),
            Self::MySql(server) => server.port(),
        }
    }

    /// What its own client prints for these statements.
    pub fn sql(&self, statements: &str) -> String {
        match self {
            Self::TokioPostgres(server) | Self::SqlxPostgres(server) => server.sql(statements),
            Self::MySql(server) => server.sql(statements),
        }
    }

    /// Sends SIGKILL, and starts it again.
    pub fn restart(&mut self) {
        match self {
            Self::TokioPostgres(server) | Self::SqlxPostgres(server) => server.restart(),
            Self::MySql(server) => server.restart(),
        }
    }

    /// How many deadlocks it has seen since it was last started.
    pub fn deadlocks(&self) -> usize {
        match self {
            Self::TokioPostgres(server) | Self::SqlxPostgres(server) => {
                server.log().matches("deadlock detected").count()
            }
            Self::MySql(server) => {
                let count = "SELECT COUNT FROM information_schema.INNODB_METRICS WHERE NAME = 'lock_deadlocks'";
                server.sql(count).parse().unwrap()
            }
        }
    }
}
