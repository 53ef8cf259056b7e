//! The secret that keeps URLs from revealing how many orders there are.

use std::env;

use anyhow::{Context, bail, ensure};
use id_types::{Numbers, Prefix, Secret};
use sqlx::{PgPool, query, query_scalar};

use crate::ids::Order;

pub fn from_environment() -> anyhow::Result<Secret> {
    // Only a service whose clients have seen numbers needs this setting.
    let setting = env::var("ID_NUMBERS").unwrap_or_default();
    let numbers = match setting.trim().to_lowercase().as_str() {
        "write" => Numbers::Write,
        "read" => Numbers::Read,
        "refuse" | "" => Numbers::Refuse,
        _ => bail!("ID_NUMBERS must be write, read or refuse"),
    };
    // Not `env::var`, whose error would print a secret that is not UTF-8.
    let secret = env::var_os("PUBLIC_ID_SECRET").context("set PUBLIC_ID_SECRET")?;
    Ok(Secret::new(secret.as_encoded_bytes())?.numbers(numbers))
}

/// With another secret every link would give 404, and nothing would fail.
pub async fn check_and_install(secret: Secret, pool: &PgPool) -> anyhow::Result<()> {
    let ours = secret.hide(Order::PREFIX, 1)?;
    let insert = query("INSERT INTO known_ids VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(Order::PREFIX).bind(&ours).execute(pool).await?;
    let select = query_scalar("SELECT first_id FROM known_ids WHERE prefix = $1");
    let known: String = select.bind(Order::PREFIX).fetch_one(pool).await?;
    ensure!(known == ours, "this database's IDs have another secret");
    Ok(secret.install()?)
}
