//! What the SQL stores have in common, on each driver and server, and what only sqlx has.

mod many_counters;
mod mysql;
mod own_pool;
mod typed_ids;
mod untrusted_locks;

use integration_tests::{SQLX, SqlServer};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};

/// Makes a test of each `async fn(SqlServer)`, for each driver.
macro_rules! on_every_driver {
    ($cases:tt) => {
        crate::sql::on_every_driver!(tokio_postgres TokioPostgres Postgres $cases);
        crate::sql::on_every_driver!(sqlx_postgres SqlxPostgres Postgres $cases);
        crate::sql::on_every_driver!(mysql MySql MySql $cases);
    };
    ($module:ident $variant:ident $server:ident [$($case:ident),* $(,)?]) => {
        mod $module {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                let server = integration_tests::$server::start("");
                super::$case(integration_tests::SqlServer::$variant(server)).await;
            })*
        }
    };
}
pub(crate) use on_every_driver;

/// Another client's connection, which can keep a transaction open.
pub enum Other {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Other {
    pub async fn connect(server: &SqlServer) -> Self {
        let url = server.url().replace(SQLX, "");
        match server {
            SqlServer::MySql(_) => Self::MySql(MySqlConnection::connect(&url).await.unwrap()),
            _ => Self::Postgres(PgConnection::connect(&url).await.unwrap()),
        }
    }

    pub async fn run(&mut self, statements: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(statements.to_owned()));
        match self {
            Self::Postgres(connection) => drop(statements.execute(connection).await.unwrap()),
            Self::MySql(connection) => drop(statements.execute(connection).await.unwrap()),
        }
    }
}
