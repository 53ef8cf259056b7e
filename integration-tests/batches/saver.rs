//! Saves batches beside plain inserts until it is killed, and prints how each one ended.

use std::time::Duration;

use batches::{order, save};
use clap::Parser;
use id_core::{ExternalIds, Scheme};
use id_sea_orm::Batch;
use id_store_postgres::PostgresStore;
use sea_orm::{ConnectOptions, ConnectionTrait, Database, DbErr};

#[derive(Parser)]
struct Arguments {
    url: String,
    /// Draw the orders' keys through `ExternalIds`.
    #[arg(long)]
    generator: bool,
    #[arg(long)]
    behind_pgbouncer: bool,
}

async fn repeat(name: &str, work: impl AsyncFn() -> Result<(), DbErr>) {
    loop {
        match work().await {
            Ok(()) => println!("{name} saved"),
            Err(error) => println!("{name} failed: {:?}", error.to_string()),
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Arguments::parse();
    let mut options = ConnectOptions::new(&arguments.url);
    if arguments.behind_pgbouncer {
        // What any sqlx program needs behind PgBouncer before 1.21.
        options.map_sqlx_postgres_opts(|options| {
            options.statement_cache_capacity(0).extra_float_digits(None)
        });
    }
    let db = Database::connect(options).await?;
    let mut generator = None;
    if arguments.generator {
        let column = PostgresStore::connect(&arguments.url)
            .await?
            .column("orders", "id");
        generator = Some(ExternalIds::open(column, Scheme::Plain).await?);
    }
    let batch = async || {
        let mut batch = Batch::begin(&db).await?;
        if let Some(generator) = &generator {
            batch = batch.keys(order::Entity, generator);
        }
        save(batch, 20).await
    };
    let plain = async || {
        let insert = "INSERT INTO orders (customer) VALUES ('plain')";
        db.execute_unprepared(insert).await.map(drop)
    };
    tokio::join!(
        repeat("first batch", batch),
        repeat("second batch", batch),
        repeat("plain", plain)
    );
    Ok(())
}
