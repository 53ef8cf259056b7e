//! `log-app URL [accept-risk]` has a `log` logger and no tracing subscriber. For each line of its
//! input it draws an ID, and emits a tracing event of its own.

use std::{env, io};

use id_core::{Durability, Result, Sequence, SequenceConfig};
use id_store_sqlx::SqlxStore;
use log::{LevelFilter, Log, Metadata, Record};

struct ToStdout;

impl Log for ToStdout {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        println!("logged {}", record.args());
    }

    fn flush(&self) {}
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    log::set_logger(&ToStdout).unwrap();
    log::set_max_level(LevelFilter::Warn);
    let pool = sqlx::PgPool::connect_lazy(&env::args().nth(1).unwrap()).unwrap();
    let builder = SqlxStore::builder()
        .durability(Durability::Trusted)
        .accept_risk(env::args().nth(2).is_some());
    let config = SequenceConfig::new("numbers").create_if_missing(true);
    let numbers = Sequence::open(builder.postgres(&pool).await?, config).await?;
    for _ in io::stdin().lines() {
        let drawn = numbers.next_value().await;
        tracing::error!("the application's event");
        println!("drew {drawn:?}");
    }
    Ok(())
}
