//! Waits that must end, and errors and warnings that must name the true cause.

use id_core::ErrorKind::{InDoubt, Mismatch, RateLimited, Unavailable};
use id_core::admin::{self, State};
use id_core::testing::{Faults, FaultyStore};
use id_core::{Clock, HiLo, HiLoConfig, Layout, Recovery, Refill};
use id_core::{Sequence, SequenceConfig, Snowflake, SnowflakeConfig};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{ForgetfulStore, Logs, assert_fails, ms, secs};

fn hilo(store: &ForgetfulStore) -> HiLoConfig {
    let config = HiLoConfig::new("ids").create_if_missing(true);
    config.refill(Refill::fixed(1)).clock(store.clock.skewed(0))
}

fn snowflake(store: &ForgetfulStore) -> SnowflakeConfig {
    let config = SnowflakeConfig::new("ids").create_if_missing(true);
    config.clock(store.clock.skewed(0))
}

#[tokio::test(start_paused = true)]
async fn a_config_that_would_recreate_another_counter_warns_and_its_handles_stop() {
    let (logs, store) = (Logs::capture(), ForgetfulStore::new());
    let exact = hilo(&store).recovery(Recovery::Manual).max(i32::MAX.into());
    HiLo::create(store.clone(), exact.clone()).await.unwrap();
    HiLo::open(store.clone(), exact).await.unwrap();
    logs.assert_lines(0, &["WARN"]);
    let running = HiLo::open(store.clone(), hilo(&store)).await.unwrap();
    logs.assert_lines(1, &["WARN", "would not recreate", "max 2147483647"]);
    assert_eq!(running.next_id().await.unwrap(), 1);

    store.flush();
    HiLo::open(store.clone(), hilo(&store)).await.unwrap();
    assert_fails(running.next_id().await, Mismatch, &["created again"]);

    store.flush();
    let exact = snowflake(&store).layout(Layout::JS_SAFE);
    for config in [exact, snowflake(&store)] {
        Snowflake::open(store.clone(), config).await.unwrap();
    }
    logs.assert_lines(1, &["WARN", "would not recreate", "js-safe"]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_has_no_effect_is_logged() {
    let (logs, guarded) = (Logs::capture(), ForgetfulStore::new());
    let config = hilo(&guarded).start(5000);
    HiLo::open(guarded, config.clone()).await.unwrap();
    logs.assert_lines(1, &["WARN", "start 5000 is ignored", "Recovery::Manual"]);

    let store = ForgetfulStore::new().trusted();
    for start in [5000, 5000, 10, 5001] {
        let opened = HiLo::open(store.clone(), config.clone().start(start));
        opened.await.unwrap();
        let config = SequenceConfig::new("numbers").create_if_missing(true);
        let opened = Sequence::open(store.clone(), config.start(start));
        opened.await.unwrap();
    }
    logs.assert_lines(2, &["WARN", "start 5001 is ignored", "advance_past"]);
    logs.assert_lines(3, &["WARN"]);
}

#[tokio::test(start_paused = true)]
async fn a_counter_that_is_ahead_of_the_stores_clock_says_so_and_until_when() {
    for is_snowflake in [false, true] {
        let store = ForgetfulStore::new();
        let open_and_draw = async || match is_snowflake {
            true => {
                let opened = Snowflake::open(store.clone(), snowflake(&store));
                opened.await?.next_id().await
            }
            false => {
                HiLo::open(store.clone(), hilo(&store))
                    .await?
                    .next_id()
                    .await
            }
        };
        store.clock.set_skew(3_600_000);
        open_and_draw().await.unwrap();
        store.clock.set_skew(0);

        let kind = if is_snowflake {
            Unavailable
        } else {
            RateLimited
        };
        let words = ["ahead of the store's clock", "another 3600s"];
        assert_fails(open_and_draw().await, kind, &words);
        let described = admin::describe(store.clone(), "ids").await.unwrap();
        let left = described.ahead_until.unwrap();
        let left = left.duration_since(store.clock.wall()).unwrap();
        assert_eq!(
            (described.state, left.as_secs_f64().round()),
            (State::AheadOfClock, 3600.0)
        );
        sleep(secs(3603)).await;
        open_and_draw().await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_short_timeout_on_a_new_paced_counter_is_not_blamed_on_the_count() {
    let store = ForgetfulStore::new();
    let handle = HiLo::open(store.clone(), hilo(&store).timeout(ms(500))).await;
    let error = handle.unwrap().next_id().await.unwrap_err();
    assert_eq!(error.kind(), RateLimited);
    assert!(error.problem().contains("after its creation"), "{error}");
    assert!(!error.to_string().contains("fewer"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_range_that_busy_clients_crowd_out_is_not_blamed_on_the_store() {
    let store = ForgetfulStore::new();
    let busy = HiLo::open(store.clone(), hilo(&store)).await.unwrap();
    let link = FaultyStore::new(store.clone(), 0);
    let handle = HiLo::open(link.clone(), hilo(&store)).await.unwrap();
    tokio::spawn(async move { while busy.next_range(100_000).await.is_ok() {} });
    let crowded_out = handle.next_range(2_000_000).await;
    assert_fails(crowded_out, RateLimited, &["all its clients"]);

    link.set_faults(Faults::none().hang(1.0));
    assert_fails(handle.next_id().await, Unavailable, &["did not answer"]);
}

#[tokio::test(start_paused = true)]
async fn open_waits_for_a_creator_but_not_for_one_that_died() {
    for creator_lives in [true, false] {
        let store = ForgetfulStore::new();
        let slow = FaultyStore::new(store.clone(), 0);
        slow.set_faults(Faults::none().delay(ms(100)));
        // The record appears after two calls, and is finished after two more.
        let lifetime = if creator_lives { secs(60) } else { ms(250) };
        let create = timeout(lifetime, Sequence::create(slow, "ids"));
        let open = async {
            sleep(ms(210)).await;
            Sequence::open(store.clone(), "ids").await
        };
        match tokio::join!(create, open).1 {
            opened if creator_lives => assert_eq!(opened.unwrap().next_value().await.unwrap(), 1),
            opened => assert_fails(opened, InDoubt, &["creation was interrupted"]),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_snowflake_gives_up_opening_on_a_store_that_keeps_losing_data() {
    let store = ForgetfulStore::new();
    let loser = store.clone();
    tokio::spawn(async move {
        loop {
            sleep(secs(5)).await;
            loser.restart();
        }
    });
    let began = Instant::now();
    let opened = timeout(secs(600), Snowflake::open(store.clone(), snowflake(&store)));
    assert_fails(opened.await.unwrap(), Unavailable, &["keeps losing data"]);
    assert!(began.elapsed() <= secs(30));
}
