//! The SQL store on a pool that this project has no crate for: deadpool's.
//!
//! It draws one ID from the PostgreSQL at `$DATABASE_URL`.

use std::fmt;

use deadpool_postgres::tokio_postgres::{self, NoTls, SimpleQueryMessage};
use deadpool_postgres::{ClientWrapper, Manager, Object, Pool, PoolError};
use id_core::store::async_trait;
use id_core::{Error, ErrorKind, HiLo, HiLoConfig};
use id_sql::{Connection, Dialect, Driver, Failure, Output, Settings, SqlStore};

struct Deadpool(Pool);

struct Client(ClientWrapper);

#[async_trait]
impl Driver for Deadpool {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        match self.0.get().await {
            // Taken out of the pool for good, so that no request's transaction can share it.
            Ok(pooled) => Ok(Box::new(Client(Object::take(pooled)))),
            Err(PoolError::Backend(error)) => Err(failure(error)),
            Err(error) => Err(Error::new(ErrorKind::Unavailable, error.to_string()).into()),
        }
    }
}

#[async_trait]
impl Connection for Client {
    async fn run(&mut self, statements: &[String]) -> Result<Output, Failure> {
        let messages = self.0.simple_query(&statements.join(";")).await;
        let lines = messages
            .map_err(failure)?
            .into_iter()
            .filter_map(|message| match message {
                SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
                _ => None,
            });
        Ok(Output::new(lines.collect()))
    }
}

fn failure(error: tokio_postgres::Error) -> Failure {
    match error.as_db_error().cloned() {
        Some(refusal) => Failure::from_server(refusal.code().code(), refusal.message(), error),
        None => Error::with_source(ErrorKind::Unavailable, error.to_string(), error).into(),
    }
}

impl fmt::Display for Deadpool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the application's PostgreSQL")
    }
}

async fn connect(url: &str, settings: Settings) -> anyhow::Result<SqlStore> {
    let pool = Pool::builder(Manager::new(url.parse()?, NoTls)).build()?;
    Ok(SqlStore::connect(Deadpool(pool), settings).await?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let store = connect(&std::env::var("DATABASE_URL")?, Settings::default()).await?;
    let orders = HiLo::open(store, HiLoConfig::new("orders").create_if_missing(true)).await?;
    println!("{}", orders.next_id().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU32, Ordering};

    use integration_tests::Postgres;

    async fn empty_store() -> id_sql::SqlStore {
        static SERVER: LazyLock<Postgres> = LazyLock::new(|| Postgres::start(""));
        static TABLES: AtomicU32 = AtomicU32::new(0);
        let mut settings = id_sql::Settings::default();
        settings.table = format!("t{}", TABLES.fetch_add(1, Ordering::Relaxed));
        settings.options.timeout = std::time::Duration::from_secs(30);
        super::connect(&SERVER.url(), settings).await.unwrap()
    }

    id_core::conformance_tests!(empty_store().await);
}
