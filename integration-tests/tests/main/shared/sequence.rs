//! Sequence cases with known answers.

use std::os::unix::process::ExitStatusExt;

use futures_util::future::join_all;
use id_core::ErrorKind::{Exhausted, InvalidInput, Mismatch, NotFound};
use id_core::admin::{self, Settings, State};
use id_core::store::Get;
use id_core::{Alteration, HiLo, IntegerType, Sequence, SequenceConfig, Snowflake};
use integration_tests::{Place, wait_until};

use crate::support::{Drawer, draw, duplicates, fails};

fn named(name: &str) -> SequenceConfig {
    SequenceConfig::new(name).create_if_missing(true)
}

async fn open(place: &Place, config: SequenceConfig) -> Sequence {
    Sequence::open(place.connect().await, config).await.unwrap()
}

async fn take(sequence: &Sequence, count: usize) -> Vec<i64> {
    draw(count, async || sequence.next_value().await).await
}

pub async fn counts_cycles_and_ends(place: &Place) {
    let prices = named("d").start(125).increment(25).min(100).max(200);
    let cases: [(SequenceConfig, &[i64]); 4] = [
        (named("a").integer_type(IntegerType::I32), &[1, 2, 3]),
        (named("b").increment(-2), &[-1, -3, -5]),
        (named("c").min(1).max(5).cycle(true), &[1, 2, 3, 4, 5, 1]),
        (prices.cycle(true), &[125, 150, 175, 200, 100]),
    ];
    for (config, values) in cases {
        assert_eq!(take(&open(place, config).await, values.len()).await, values);
    }
    let ending: [(SequenceConfig, &[i64]); 2] = [
        (named("e").min(1).max(5).cache(3), &[1, 2, 3, 4, 5]),
        (named("f").start(i64::MAX), &[i64::MAX]),
    ];
    for (config, values) in ending {
        let sequence = open(place, config.clone()).await;
        assert_eq!(take(&sequence, values.len()).await, values);
        fails(sequence.next_value().await, Exhausted, &[]);
        fails(open(place, config).await.next_value().await, Exhausted, &[]);
    }
}

pub async fn ranges(place: &Place) {
    let cases = [
        (named("a").start(2336), 50, (2336, 2385, 0)),
        (named("b").min(1).max(25).cycle(true), 75, (1, 25, 2)),
    ];
    for (config, count, expected) in cases {
        let sequence = open(place, config).await;
        let range = sequence.next_range(count).await.unwrap();
        assert_eq!(
            (
                range.first().unwrap(),
                range.last().unwrap(),
                range.cycle_count()
            ),
            expected
        );
        assert_eq!(
            (range.into_iter().count(), sequence.stats().refills),
            (count, 1)
        );
    }
    let short = open(place, named("c").max(5)).await;
    fails(short.next_range(10).await, Exhausted, &["5 values left"]);
    assert_eq!(take(&short, 5).await, [1, 2, 3, 4, 5]);
}

pub async fn a_crash_loses_only_the_cache(place: &Place) {
    let drawn = match place.url() {
        Some(url) => {
            let mut process = Drawer::start(url, "sequence --block 100 --count 7 --crash");
            assert_eq!(process.wait().signal(), Some(9));
            process.ids()
        }
        None => take(&open(place, named("sequence").cache(100)).await, 7).await,
    };
    assert_eq!(drawn, Vec::from_iter(1..=7));
    assert_eq!(take(&open(place, named("sequence")).await, 1).await, [101]);
}

pub async fn alter_and_restart(place: &Place) {
    let sequence = open(place, named("a").start(32)).await;
    let alteration = Alteration::new().increment(4).min(5).max(36).cycle(true);
    sequence.alter(alteration).await.unwrap();
    sequence.restart_with(24).await.unwrap();
    assert_eq!(take(&sequence, 5).await, [24, 28, 32, 36, 5]);
    sequence.restart().await.unwrap();
    assert_eq!(take(&sequence, 3).await, [32, 36, 5]);

    let cached = open(place, named("b").cache(10)).await;
    take(&cached, 7).await;
    cached.restart().await.unwrap();
    assert_eq!(take(&cached, 11).await, Vec::from_iter(1..=11));
    cached.advance_past(15).await.unwrap();
    assert_eq!(take(&cached, 1).await, [16]);
}

pub async fn handles_alternate(place: &Place) {
    for (cache, expected) in [(50, [1, 51, 2, 52]), (1, [1, 2, 3, 4])] {
        let config = named(&cache.to_string()).cache(cache);
        let (a, b) = (open(place, config.clone()).await, open(place, config).await);
        for (handle, value) in [&a, &b, &a, &b].into_iter().zip(expected) {
            assert_eq!(take(handle, 1).await, [value]);
        }
    }
}

pub async fn alter_under_traffic(place: &Place) {
    let config = named("a")
        .increment(10)
        .timeout(std::time::Duration::from_secs(60));
    let handles = join_all((0..16).map(|_| open(place, config.clone()))).await;
    // Each draws until it sees a value that only the new increment gives.
    let client = |sequence: &Sequence| {
        let (sequence, mut values) = (sequence.clone(), Vec::new());
        tokio::spawn(async move {
            while values.last().is_none_or(|value| value % 10 == 1) {
                values.push(sequence.next_value().await.unwrap());
            }
            values
        })
    };
    let clients: Vec<_> = handles.iter().map(client).collect();
    wait_until("there is traffic", || {
        handles.iter().map(|it| it.stats().refills).sum::<u64>() > 100
    });
    open(place, config)
        .await
        .alter(Alteration::new().increment(1))
        .await
        .unwrap();
    let values: Vec<i64> = join_all(clients)
        .await
        .into_iter()
        .flat_map(Result::unwrap)
        .collect();
    assert_eq!(duplicates(&values), 0);
}

pub async fn a_crash_inside_alter(place: &Place) {
    let (store, sequence) = (place.connect().await, open(place, named("sequence")).await);
    assert_eq!(take(&sequence, 3).await, [1, 2, 3]);
    let mut record = store
        .get(Get::new("sequence"))
        .await
        .unwrap()
        .value
        .unwrap();
    if let Some(url) = place.url() {
        assert_eq!(Drawer::start(url, "half-alter").wait().signal(), Some(9));
    } else {
        // No other process can reach this store, so write what the killed one would have.
        let revision = std::mem::replace(&mut record.revision, id_core::store::Revision::new(7));
        record.definition += &format!(
            "&new_increment=10&new_min=1&new_max={}&new_cycle=false",
            i64::MAX
        );
        store
            .swap(id_core::store::Swap::replace("sequence", revision, record))
            .await
            .unwrap();
    }
    let record = store
        .get(Get::new("sequence"))
        .await
        .unwrap()
        .value
        .unwrap();
    assert!(record.definition.contains("new_increment=10"), "{record:?}");
    assert_eq!(
        take(&open(place, named("sequence")).await, 2).await,
        [13, 23]
    );
    assert_eq!(take(&sequence, 1).await, [33]);
}

pub async fn invalid_definitions(place: &Place) {
    let store = place.connect().await;
    for (config, setting) in [
        (named("a").increment(0), "increment"),
        (named("a").min(5).max(5), "min"),
        (named("a").min(1).max(5).start(6), "start"),
        (named("a").cache(0), "cache"),
        (named("a").integer_type(IntegerType::I16).max(40_000), "max"),
    ] {
        fails(
            Sequence::open(store.clone(), config).await,
            InvalidInput,
            &[setting],
        );
    }
    assert_eq!(admin::list(store, "").await.unwrap(), [""; 0]);

    let sequence = open(place, named("a").max(10)).await;
    assert_eq!(take(&sequence, 3).await, [1, 2, 3]);
    fails(
        sequence.alter(Alteration::new().increment(0)).await,
        InvalidInput,
        &["increment"],
    );
    fails(
        sequence.alter(Alteration::new().max(2)).await,
        InvalidInput,
        &["max"],
    );
    fails(sequence.restart_with(11).await, InvalidInput, &["11"]);
    assert_eq!(take(&sequence, 1).await, [4]);
}

pub async fn describe_list_and_drop(place: &Place) {
    let store = place.connect().await;
    take(&open(place, named("sequence").max(100).cache(10)).await, 1).await;
    HiLo::create(store.clone(), "hilo").await.unwrap();
    let snowflake = Snowflake::create(store.clone(), "snowflake").await.unwrap();
    fails(
        HiLo::open(store.clone(), "sequence").await,
        Mismatch,
        &["not a hilo"],
    );
    assert_eq!(
        admin::list(store.clone(), "s").await.unwrap(),
        ["sequence", "snowflake"]
    );

    let it = admin::describe(store.clone(), "sequence").await.unwrap();
    assert_eq!(
        (it.state, it.position, it.headroom),
        (State::Ready, Some(10), 90)
    );
    let it = admin::describe(store.clone(), "snowflake").await.unwrap();
    assert!(matches!(it.settings, Settings::Snowflake { leases, .. } if leases.len() == 1));

    snowflake.close().await.unwrap();
    for name in ["hilo", "sequence", "snowflake"] {
        admin::drop(store.clone(), name).await.unwrap();
        fails(
            admin::describe(store.clone(), name).await,
            NotFound,
            &[name],
        );
    }
    let slots = store
        .list(id_core::store::List::new("", None))
        .await
        .unwrap();
    assert_eq!(slots.names, [""; 0]);
}
