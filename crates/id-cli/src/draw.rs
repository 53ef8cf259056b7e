//! `next` and `range`.

use std::io::Write;

use anyhow::{Context, Result};
use id_core::{ErrorKind, HiLo, HiLoConfig, Refill, Sequence, Snowflake};
use serde_json::json;

use crate::output::Output;
use crate::store::Store;

/// Bounds the memory, and the IDs lost to a reader that leaves.
const CHUNK: u64 = 1 << 16;

/// A counter that counts values, opened so that it takes no more than it is asked for.
pub enum Counted {
    HiLo(HiLo),
    Sequence(Sequence),
}

impl Counted {
    /// `None` for a Snowflake.
    async fn open(store: Store, name: &str) -> Result<Option<Self>> {
        match HiLo::open(
            store.clone(),
            HiLoConfig::new(name).refill(Refill::fixed(1)),
        )
        .await
        {
            Err(error) if error.kind() == ErrorKind::Mismatch => {}
            hilo => return Ok(Some(Self::HiLo(hilo?))),
        }
        match Sequence::open(store, name).await {
            Err(error) if error.kind() == ErrorKind::Mismatch => Ok(None),
            sequence => Ok(Some(Self::Sequence(sequence?))),
        }
    }

    pub async fn require(store: Store, name: &str, action: &str) -> Result<Self> {
        let counter = Self::open(store, name).await?;
        counter
            .with_context(|| format!("counter {name:?}: it is a snowflake, so it cannot {action}"))
    }
}

pub async fn next(store: Store, name: &str, count: u64, output: &mut Output) -> Result<()> {
    match Counted::open(store.clone(), name).await? {
        Some(Counted::HiLo(hilo)) => {
            stream(count, output, async |n| hilo.next_range(n).await).await
        }
        Some(Counted::Sequence(sequence)) => {
            stream(count, output, async |n| sequence.next_range(n).await).await
        }
        None => {
            let snowflake = Snowflake::open(store, name).await?;
            let streamed = stream(count, output, async |n| snowflake.next_ids(n).await).await;
            // The IDs are good even if this fails: the lease then runs out by itself.
            let _ = snowflake.close().await;
            streamed
        }
    }
}

async fn stream<Ids: IntoIterator<Item = i64>>(
    mut left: u64,
    output: &mut Output,
    draw: impl AsyncFn(usize) -> id_core::Result<Ids>,
) -> Result<()> {
    let quote = if output.json { "\"" } else { "" };
    while left > 0 {
        let chunk = left.min(CHUNK);
        for id in draw(chunk as usize).await? {
            writeln!(output.text, "{quote}{id}{quote}")?;
        }
        left -= chunk;
    }
    Ok(())
}

pub async fn range(store: Store, name: &str, count: usize, output: &mut Output) -> Result<()> {
    let (ends, cycles) = match Counted::require(store, name, "give a range").await? {
        Counted::HiLo(hilo) => {
            let range = hilo.next_range(count).await?;
            (range.first().zip(range.last()), 0)
        }
        Counted::Sequence(sequence) => {
            let range = sequence.next_range(count).await?;
            (range.first().zip(range.last()), range.cycle_count())
        }
    };
    let (first, last) = ends.context("the range is empty")?;
    let json = json!({
        "first": first.to_string(),
        "last": last.to_string(),
        "cycle_count": cycles.to_string(),
    });
    output.either(format!("{first} {last}"), json)
}
