//! The secret that keeps URLs from revealing how many orders there are.

use std::env;

use anyhow::{Context, bail, ensure};
use id_types::{HiddenId, Numbers, Secret};

use crate::ids::Order;

/// Order 1, from `idctl hide --prefix ord 1`. Put your own here.
const FIRST_ORDER: &str = "ord_ecj6thj3tt3ea";

pub fn install() -> anyhow::Result<()> {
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
    let secret = Secret::new(secret.as_encoded_bytes())?;
    secret.numbers(numbers).install()?;

    // With another secret every link would lead to the wrong row, and nothing would fail.
    let first: HiddenId<Order> = FIRST_ORDER.parse()?;
    ensure!(first.get() == 1, "PUBLIC_ID_SECRET is not the right one");
    Ok(())
}
