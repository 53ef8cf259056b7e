//! Imports a CSV file of orders and their lines in one batch: all of it, or nothing.
//!
//!     cargo run -p csv-orders -- examples/csv-orders/orders.csv

mod entities;
mod file;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use id_sea_orm::Batch;
use sea_orm::{ConnectionTrait, Database, DatabaseConnection, NotSet, Schema, Set};

use self::entities::{line, order};
use self::file::Entry;

/// Imports orders into the tables `imported_orders` and `imported_lines`, which it creates.
#[derive(Parser)]
struct Arguments {
    /// A CSV file with the columns order, customer, item and quantity, and a row for each line.
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/orders.csv"))]
    file: PathBuf,
    /// A postgres://, mysql:// or sqlite: URL.
    #[arg(
        long,
        env = "DATABASE_URL",
        hide_env_values = true,
        default_value = "sqlite:imported.db?mode=rwc"
    )]
    database_url: String,
}

/// Gives the number of orders.
async fn import(db: &DatabaseConnection, entries: &[Entry]) -> Result<usize> {
    let mut batch = Batch::begin(db).await?;
    let mut orders = HashMap::new();
    for entry in entries {
        if !orders.contains_key(&entry.order) {
            let order = order::ActiveModel {
                id: NotSet,
                reference: Set(entry.order.clone()),
                customer: Set(entry.customer.clone()),
            };
            orders.insert(&entry.order, (batch.add(order).await?, entry));
        }
        let (order_id, first) = orders[&entry.order];
        ensure!(
            entry.customer == first.customer,
            "line {}: the order {:?} has another customer on line {}",
            entry.line_number,
            entry.order,
            first.line_number
        );
        let line = line::ActiveModel {
            id: NotSet,
            order_id: Set(order_id),
            item: Set(entry.item.clone()),
            quantity: Set(entry.quantity),
        };
        batch.extend([line]).await?;
    }
    batch.commit().await?;
    Ok(orders.len())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Arguments { file, database_url } = Arguments::parse();
    let entries = file::read(&file).with_context(|| format!("cannot import {file:?}"))?;
    // SeaORM's error may quote the URL, with its password.
    let hide_url =
        |error: sea_orm::DbErr| anyhow!(error.to_string().replace(&database_url, "$DATABASE_URL"));
    let db = Database::connect(&database_url).await.map_err(hide_url)?;
    let schema = Schema::new(db.get_database_backend());
    db.execute(
        schema
            .create_table_from_entity(order::Entity)
            .if_not_exists(),
    )
    .await?;
    db.execute(
        schema
            .create_table_from_entity(line::Entity)
            .if_not_exists(),
    )
    .await?;
    let orders = import(&db, &entries).await?;
    println!("imported {orders} orders with {} lines", entries.len());
    Ok(())
}
