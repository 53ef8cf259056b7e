//! The shard function.

use id_core::testing::ManualClock;
use id_core::{ErrorKind, Layout, UncheckedSnowflake, shard};

use crate::support::{assert_fails, ms, start_time};

/// Users' data lives where these say, so they must never change.
#[test]
fn known_answers() {
    for (id, expected) in [
        (0, [0, 0, 0]),
        (1, [5, 338, 1_452_414_492]),
        (2, [13, 858, 3_687_987_350]),
        (-1, [11, 706, 3_033_552_380]),
        (175_928_847_299_117_063, [12, 774, 3_326_799_807]),
        (i64::MAX, [5, 353, 1_516_776_190]),
        (i64::MIN, [2, 147, 633_499_301]),
    ] {
        let shards = [16, 1000, u32::MAX].map(|shards| shard(id, shards).unwrap());
        assert_eq!(shards, expected, "{id}");
        assert_eq!(shard(id, 1).unwrap(), 0);
    }
}

#[test]
fn zero_shards_are_refused() {
    assert_fails(shard(1, 0), ErrorKind::InvalidInput, &["at least 1"]);
}

#[tokio::test]
async fn low_traffic_spreads_evenly() {
    for (per_tick, kept) in [(1, 0), (2, 0), (2, 1)] {
        let clock = ManualClock::new(start_time());
        let ids = UncheckedSnowflake::with_clock(Layout::TWITTER, 1, 1, clock.clone()).unwrap();
        let mut counts = [0; 16];
        for _ in 0..16_000 {
            let id = ids.next_ids(per_tick).await.unwrap()[kept];
            counts[shard(id, 16).unwrap() as usize] += 1;
            clock.advance(ms(10));
        }
        let even = counts.iter().all(|count| (850..=1150).contains(count));
        assert!(even, "{counts:?}");
    }
}
