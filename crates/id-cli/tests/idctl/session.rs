//! A connection that stays open, to hold a lock while `idctl` runs.

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, raw_sql};
use tokio::runtime::Runtime;

pub struct Session {
    connection: Server,
    runtime: Runtime,
}

enum Server {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Session {
    pub fn open(url: &str) -> Self {
        let runtime = Runtime::new().unwrap();
        let connection = if url.starts_with("postgres") {
            Server::Postgres(runtime.block_on(PgConnection::connect(url)).unwrap())
        } else {
            Server::MySql(runtime.block_on(MySqlConnection::connect(url)).unwrap())
        };
        Self {
            connection,
            runtime,
        }
    }

    #[track_caller]
    pub fn run(&mut self, statements: &str) {
        let sql = raw_sql(AssertSqlSafe(statements));
        let ran = match &mut self.connection {
            Server::Postgres(connection) => {
                self.runtime.block_on(sql.execute(connection)).map(drop)
            }
            Server::MySql(connection) => self.runtime.block_on(sql.execute(connection)).map(drop),
        };
        ran.unwrap();
    }
}
