//! Snowflakes on a store that loses nothing.

mod clocks;
mod layout;
mod leaps;
mod leases;
mod slots;
mod unchecked;

use std::time::SystemTime;

use id_core::{Clock, Field, HiSource, Layout, Parts, Snowflake, SnowflakeConfig};

use crate::support::{ms, secs, start_time};

fn config(clock: &(impl Clock + Clone)) -> SnowflakeConfig {
    let config = SnowflakeConfig::new("ids").create_if_missing(true);
    config.clock(clock.clone())
}

fn with_worker_bits(bits: u8) -> Layout {
    let fields = [
        (Field::Timestamp, 41),
        (Field::Worker, bits),
        (Field::Sequence, 12),
    ];
    Layout::custom(start_time() - secs(3600), ms(1), &fields).unwrap()
}

async fn open(store: &(impl HiSource + Clone + 'static), config: SnowflakeConfig) -> Snowflake {
    Snowflake::open(store.clone(), config).await.unwrap()
}

async fn next_parts(handle: &Snowflake) -> Parts {
    let id = handle.next_id().await.unwrap();
    handle.layout().decode(id).unwrap()
}

async fn next_time(handle: &Snowflake) -> SystemTime {
    next_parts(handle).await.timestamp
}
