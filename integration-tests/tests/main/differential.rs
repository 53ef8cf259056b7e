//! Sequences against PostgreSQL's own.

use fastrand::Rng;
use id_core::{Alteration, ErrorKind, IntegerType, MemoryStore, Sequence, SequenceConfig};
use integration_tests::Postgres;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use crate::support::{postgres_client, seeded};

/// PostgreSQL has no one-byte type, so smallint stands in for it.
const TYPES: [(IntegerType, &str, i64, i64); 4] = [
    (IntegerType::U8, "smallint", 0, 255),
    (
        IntegerType::I16,
        "smallint",
        i16::MIN as i64,
        i16::MAX as i64,
    ),
    (
        IntegerType::I32,
        "integer",
        i32::MIN as i64,
        i32::MAX as i64,
    ),
    (IntegerType::I64, "bigint", i64::MIN, i64::MAX),
];

/// Mostly near an end or near zero.
fn within(rng: &mut Rng, min: i64, max: i64) -> i64 {
    let near = [min, max, 0, rng.i64(min..=max)][rng.usize(..4)];
    near.saturating_add(rng.i64(-8..=8)).clamp(min, max)
}

/// Mostly small, sometimes larger than any span.
fn increment(rng: &mut Rng, low: i64, high: i64) -> i64 {
    let step = match rng.u8(..8) {
        0 => within(rng, i64::MIN, i64::MAX),
        1 | 2 => within(rng, low, high),
        _ => rng.i64(-5..=5),
    };
    if step == 0 { -1 } else { step }
}

fn clauses(increment: i64, min: i64, max: i64, cycle: bool) -> String {
    let cycle = if cycle { "CYCLE" } else { "NO CYCLE" };
    format!("INCREMENT {increment} MINVALUE {min} MAXVALUE {max} {cycle}")
}

async fn nextval(postgres: &Client) -> Option<i64> {
    match postgres.query_typed("SELECT nextval('s')", &[]).await {
        Ok(rows) => Some(rows[0].get(0)),
        Err(error) if error.code() == Some(&SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED) => None,
        Err(error) => panic!("{error:?}"),
    }
}

#[derive(Debug, Default)]
struct Seen {
    definitions: u32,
    values: u32,
    exhaustions: u32,
    restarts: u32,
    alterations: u32,
}

async fn compare(postgres: &Client, rng: &mut Rng, seen: &mut Seen) {
    let (integer_type, sql_type, low, high) = TYPES[rng.usize(..4)];
    let bounds = |rng: &mut Rng| {
        let (a, b) = (within(rng, low, high), within(rng, low, high));
        (a.min(b), a.max(b))
    };
    let ((min, max), step, cycle) = (bounds(rng), increment(rng, low, high), rng.bool());
    let (start, cache) = (within(rng, min, max), [1, 1, 3, 100][rng.usize(..4)]);
    let mut script = format!(
        "DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s AS {sql_type} {} START {start}",
        clauses(step, min, max, cycle)
    );
    let config = SequenceConfig::new("s")
        .integer_type(integer_type)
        .cache(cache);
    let config = config
        .increment(step)
        .min(min)
        .max(max)
        .cycle(cycle)
        .start(start);
    let ours = Sequence::create(MemoryStore::new(), config).await;
    assert_eq!(
        ours.is_ok(),
        postgres.batch_execute(&script).await.is_ok(),
        "{script}: {ours:?}"
    );
    let Ok(ours) = ours else { return };
    seen.definitions += 1;

    for _ in 0..25 {
        let (clause, result, count) = match rng.u8(..25) {
            0 => ("RESTART".into(), ours.restart().await, &mut seen.restarts),
            1 | 2 => {
                let value = within(rng, min, max);
                (
                    format!("RESTART {value}"),
                    ours.restart_with(value).await,
                    &mut seen.restarts,
                )
            }
            // With a cache, the two would go on from different last values.
            3 | 4 if cache == 1 => {
                let (min, max) = if rng.bool() { (min, max) } else { bounds(rng) };
                let (step, cycle) = (increment(rng, low, high), rng.bool());
                let change = Alteration::new()
                    .increment(step)
                    .min(min)
                    .max(max)
                    .cycle(cycle);
                (
                    clauses(step, min, max, cycle),
                    ours.alter(change).await,
                    &mut seen.alterations,
                )
            }
            _ => {
                let value = match ours.next_value().await {
                    Err(error) if error.kind() == ErrorKind::Exhausted => None,
                    value => Some(value.unwrap()),
                };
                script += &format!("; {value:?}");
                assert_eq!(value, nextval(postgres).await, "cache {cache}: {script}");
                seen.values += u32::from(value.is_some());
                seen.exhaustions += u32::from(value.is_none());
                continue;
            }
        };
        script += &format!("; {clause}");
        let theirs = postgres
            .batch_execute(&format!("ALTER SEQUENCE s {clause}"))
            .await;
        assert_eq!(
            result.is_ok(),
            theirs.is_ok(),
            "{script}: {result:?} {theirs:?}"
        );
        *count += u32::from(result.is_ok());
    }
}

#[tokio::test]
async fn sequences_agree_with_postgres() {
    let server = Postgres::start("fsync = off\nlog_min_messages = log");
    let postgres = postgres_client(&server.url()).await.unwrap();
    let (mut rng, mut seen) = (seeded(), Seen::default());
    while seen.definitions < 1000 {
        compare(&postgres, &mut rng, &mut seen).await;
    }
    println!("{seen:?}");
    assert!(seen.exhaustions.min(seen.restarts).min(seen.alterations) > 100);
}
