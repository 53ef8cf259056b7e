//! A blocking program: imports names from standard input, one a line, into `customers.db`.
//!
//! The keys come from `$ID_STORE`, or else from `ids.db`.

use id_sync::{HiLo, HiLoConfig, Store};

fn main() -> anyhow::Result<()> {
    let url = std::env::var("ID_STORE").unwrap_or("sqlite:ids.db?mode=rwc".into());
    let store = Store::connect(id_store_any::connect(&url))?;
    let customers = HiLo::open(store, HiLoConfig::new("customers").create_if_missing(true))?;
    let mut ids = customers.local();

    let mut database = rusqlite::Connection::open("customers.db")?;
    database
        .execute_batch("CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, name)")?;
    let batch = database.transaction()?;
    let mut imported = 0;
    for line in std::io::stdin().lines() {
        let line = line?;
        if !line.trim().is_empty() {
            let mut insert = batch.prepare_cached("INSERT INTO customers VALUES (?1, ?2)")?;
            imported += insert.execute((ids.next_id()?, line.trim()))?;
        }
    }
    batch.commit()?;
    println!("imported {imported} customers");
    Ok(())
}
