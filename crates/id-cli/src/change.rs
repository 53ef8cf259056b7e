//! The commands that create or change a counter.

use anyhow::Result;
use id_core::{
    Alteration, HiLo, HiLoConfig, IntegerType, Sequence, SequenceConfig, SnowflakeConfig, admin,
};

use crate::args::{Create, Shape};
use crate::draw::Counted;
use crate::store::Store;

/// Applies a setter if its option was given.
fn with<C, T>(config: C, given: Option<T>, set: fn(C, T) -> C) -> C {
    given.into_iter().fold(config, set)
}

/// Returns the counter's name.
pub async fn create(store: Store, counter: &Create) -> Result<String> {
    match counter {
        Create::Hilo {
            name,
            start,
            max,
            increment_size,
            recovery,
        } => {
            let config = HiLoConfig::new(name).recovery(*recovery);
            let config = with(config, *start, HiLoConfig::start);
            let config = with(config, *max, HiLoConfig::max);
            let config = with(config, *increment_size, HiLoConfig::increment_size);
            Ok(HiLo::create(store, config).await?.name().into())
        }
        Create::Sequence {
            name,
            integer_type,
            start,
            shape,
        } => {
            let config = SequenceConfig::new(name).cycle(shape.cycle);
            let config = with(config, *integer_type, SequenceConfig::integer_type);
            let config = with(config, *start, SequenceConfig::start);
            let config = with(config, shape.increment, SequenceConfig::increment);
            let config = with(config, shape.min, SequenceConfig::min);
            let config = with(config, shape.max, SequenceConfig::max);
            Ok(Sequence::create(store, config).await?.name().into())
        }
        Create::Snowflake { name, layout } => {
            let config = SnowflakeConfig::new(name).layout(layout.get()?);
            admin::create_snowflake(store, config).await?;
            Ok(name.clone())
        }
    }
}

pub async fn advance(store: Store, name: &str, past: i64) -> Result<()> {
    match Counted::require(store, name, "be advanced").await? {
        Counted::HiLo(hilo) => Ok(hilo.advance_past(past).await?),
        Counted::Sequence(sequence) => Ok(sequence.advance_past(past).await?),
    }
}

pub async fn restart(store: Store, name: &str, value: Option<i64>) -> Result<()> {
    let sequence = Sequence::open(store, name).await?;
    match value {
        Some(value) => Ok(sequence.restart_with(value).await?),
        None => Ok(sequence.restart().await?),
    }
}

pub fn alteration(
    shape: &Shape,
    no_cycle: bool,
    integer_type: Option<IntegerType>,
    start: Option<i64>,
) -> Alteration {
    let cycle = (shape.cycle || no_cycle).then_some(shape.cycle);
    let change = with(Alteration::new(), cycle, Alteration::cycle);
    let change = with(change, integer_type, Alteration::integer_type);
    let change = with(change, start, Alteration::start);
    let change = with(change, shape.increment, Alteration::increment);
    let change = with(change, shape.min, Alteration::min);
    with(change, shape.max, Alteration::max)
}
