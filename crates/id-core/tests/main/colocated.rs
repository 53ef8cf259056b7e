//! What a colocated handle does between failovers, and after one.

use futures_util::future::join_all;
use id_core::ErrorKind::{InDoubt, NotFound, Refused};
use id_core::store::{Get, List, Page, Record, Reply, Swap, async_trait};
use id_core::{
    Durability, ExternalConfig, ExternalIds, HiLo, HiLoConfig, HiSource, Keyed, MemoryStore,
};
use id_core::{
    Refill, Result, Scheme, Sequence, SequenceConfig, Snowflake, SnowflakeConfig, admin,
};
use tokio::time::{Instant, sleep};

use crate::support::{
    Logs, ReplicatedDatabase, TokioClock, assert_fails, live_tasks, ms, secs, tamper,
};

fn hilo_config() -> HiLoConfig {
    let config = HiLoConfig::new("ids").refill(Refill::fixed(100));
    config.clock(TokioClock::new()).create_if_missing(true)
}

fn sequence_config() -> SequenceConfig {
    let config = SequenceConfig::new("ids").clock(TokioClock::new());
    config.create_if_missing(true)
}

async fn external(database: &ReplicatedDatabase) -> ExternalIds {
    let config = ExternalConfig::new(Scheme::Plain).refill(Refill::fixed(100));
    ExternalIds::open(database.clone(), config.clock(TokioClock::new()))
        .await
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_idle_handle_sends_nothing_and_then_keeps_its_block_for_one_request() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    let shared = external(&database).await;
    for expected in 1..=20 {
        let before = database.requests();
        assert_eq!(hilo.next_id().await.unwrap(), expected);
        assert_eq!(shared.next_id().await.unwrap(), expected);
        sleep(secs(60)).await;
        assert_eq!(database.requests(), before + 2);
        assert_eq!(live_tasks(), 0);
    }
    assert_eq!(hilo.stats().refills, 1);
}

#[tokio::test(start_paused = true)]
async fn after_half_a_second_try_next_id_gives_none_and_ready_asks() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    let mut local = hilo.local();
    assert_eq!(local.next_id().await.unwrap(), 1);
    sleep(ms(500)).await;
    assert_eq!(local.try_next_id(), None);
    assert_eq!(hilo.try_next_id(), None);
    sleep(ms(10)).await;
    assert_eq!(local.try_next_id(), Some(2));
    sleep(secs(2)).await;
    let before = database.requests();
    hilo.ready().await.unwrap();
    assert_eq!(database.requests(), before + 1);
    assert_eq!(hilo.try_next_id(), Some(3));
    assert_eq!(hilo.stats().held, 97);
}

#[tokio::test(start_paused = true)]
async fn a_step_of_the_wall_clock_or_a_suspend_ends_the_confirmation() {
    let faults: [fn(&TokioClock); 3] = [
        |clock| clock.set_skew(200),
        |clock| clock.set_skew(-200),
        |clock| clock.suspend(ms(200)),
    ];
    for fault in faults {
        let clock = TokioClock::new();
        let config = hilo_config().clock(clock.clone());
        let hilo = HiLo::open(ReplicatedDatabase::default(), config)
            .await
            .unwrap();
        hilo.next_id().await.unwrap();
        fault(&clock);
        sleep(ms(200)).await;
        assert_eq!(hilo.try_next_id(), None);
        assert_eq!(hilo.next_id().await.unwrap(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handle_in_use_confirms_without_making_callers_wait() {
    let database = ReplicatedDatabase::default();
    database.set_delay(|| ms(50));
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    for expected in 1..=90 {
        assert_eq!(hilo.next_id().await.unwrap(), expected);
        sleep(ms(75)).await;
    }
    assert_eq!(hilo.stats().waits, 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_takes_longer_than_a_confirmation_lasts_still_serves() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    let shared = external(&database).await;
    database.set_delay(|| ms(1260));
    join_all((0..8).map(async |caller| {
        sleep(ms(caller * 317)).await;
        let mut local = hilo.local();
        for _ in 0..10 {
            hilo.next_id().await.unwrap();
            local.next_id().await.unwrap();
            shared.next_ids(7).await.unwrap();
        }
    }))
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_store_serves_again_after_a_restart() {
    let database = ReplicatedDatabase::default();
    let sequence = Sequence::open(database.clone(), sequence_config())
        .await
        .unwrap();
    database.set_delay(|| ms(1260));
    database.fail_over(database.commits());
    let mut failures = 0;
    while sequence.next_value().await.is_err() {
        failures += 1;
        assert!(failures < 5);
    }
    sequence.next_value().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_late_reply_serves_only_the_callers_who_waited_before_its_request() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    database.set_delay(|| ms(2400));
    let on_the_new_primary = async {
        // The grant is made, and lost, and its reply is still on the way.
        sleep(ms(2410)).await;
        database.fail_over(1);
        database.set_delay(|| ms(1));
        sleep(secs(2)).await;
        hilo.next_id().await.unwrap()
    };
    let (earlier, later) = tokio::join!(hilo.next_id(), on_the_new_primary);
    assert_eq!((earlier.unwrap(), later), (1, 100_201));
}

#[tokio::test(start_paused = true)]
async fn an_exhausted_counter_still_gives_what_is_held() {
    let config = hilo_config().max(100);
    let hilo = HiLo::open(ReplicatedDatabase::default(), config)
        .await
        .unwrap();
    for expected in 1..=100 {
        assert_eq!(hilo.next_id().await.unwrap(), expected);
        sleep(secs(3)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_was_lost_whole_is_created_again_only_if_the_config_allows() {
    let database = ReplicatedDatabase::default();
    let creates = Sequence::open(database.clone(), sequence_config().start(500))
        .await
        .unwrap();
    let only_opens = Sequence::open(database.clone(), "ids").await.unwrap();
    assert_eq!(creates.next_ids(3).await.unwrap(), [500, 501, 502]);
    database.fail_over(0);
    assert_fails(only_opens.next_value().await, NotFound, &[]);
    assert_eq!(creates.next_value().await.unwrap(), 502 + 3 + 3000 + 1);
    assert_eq!(only_opens.next_value().await.unwrap(), 3507);

    admin::drop(database.clone(), "ids").await.unwrap();
    assert_fails(creates.next_value().await, NotFound, &[]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_advance_does_not_stall_the_handle_that_made_it() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    hilo.advance_past(1 << 40).await.unwrap();
    database.fail_over(0);
    assert!(hilo.next_id().await.unwrap() > 1 << 40);
}

#[tokio::test(start_paused = true)]
async fn a_counter_that_goes_back_within_a_run_is_in_doubt_and_stays_so() {
    let database = ReplicatedDatabase::default();
    let sequence = Sequence::open(database.clone(), sequence_config())
        .await
        .unwrap();
    sequence.next_ids(10).await.unwrap();
    tamper(&database, "ids", |record| record.mark = 3).await;
    assert_fails(sequence.next_value().await, InDoubt, &[]);
    database.fail_over(database.commits());
    assert_fails(sequence.next_value().await, InDoubt, &[]);
}

#[tokio::test(start_paused = true)]
async fn after_a_failover_a_column_is_drawn_past_its_lost_grants_and_the_keys_ahead() {
    let database = ReplicatedDatabase::default();
    let shared = external(&database).await;
    for (key, next) in [(5, 101), (500, 501)] {
        shared.next_id().await.unwrap();
        database.fail_over(0);
        sleep(ms(500)).await;
        database.insert(&database.begin().unwrap(), key).unwrap();
        assert_eq!(shared.next_id().await.unwrap(), next);
    }
    assert_eq!(shared.stats().recoveries, 2);
}

#[tokio::test(start_paused = true)]
async fn a_reply_for_one_counter_confirms_for_all_on_its_store() {
    let database = ReplicatedDatabase::default();
    let tenants = Keyed::new(database.clone(), hilo_config());
    let (quiet, busy) = (
        tenants.get("a").await.unwrap(),
        tenants.get("b").await.unwrap(),
    );
    let elsewhere = HiLo::open(database.connect(), hilo_config()).await.unwrap();
    tokio::try_join!(quiet.next_id(), elsewhere.next_id()).unwrap();
    sleep(secs(60)).await;
    busy.next_id().await.unwrap();
    assert_eq!(
        (quiet.try_next_id(), elsewhere.try_next_id()),
        (Some(2), None)
    );

    database.fail_over(database.commits());
    sleep(ms(500)).await;
    busy.next_id().await.unwrap();
    assert_eq!(quiet.try_next_id(), None);
}

#[tokio::test(start_paused = true)]
async fn a_confirmation_begins_when_its_request_leaves_the_queue() {
    let database = ReplicatedDatabase::default();
    let hilo = HiLo::open(database.clone(), hilo_config()).await.unwrap();
    database.set_queue(|| secs(2));
    hilo.next_id().await.unwrap();
    sleep(ms(200)).await;
    assert_eq!(hilo.try_next_id(), Some(2));
    sleep(ms(300)).await;
    assert_eq!(hilo.try_next_id(), None);
}

fn pinned_snowflake() -> SnowflakeConfig {
    let config = SnowflakeConfig::new("events").datacenter(0).worker(0);
    config.clock(TokioClock::new()).create_if_missing(true)
}

#[tokio::test(start_paused = true)]
async fn a_snowflake_confirms_its_lease_even_on_a_slow_store() {
    let database = ReplicatedDatabase::default();
    let events = Snowflake::open(database.clone(), pinned_snowflake())
        .await
        .unwrap();
    sleep(secs(30)).await;
    while events.try_next_id().is_some() {
        database.fail_over(database.commits());
        sleep(ms(500)).await;
    }
    events.next_id().await.unwrap();
    database.set_delay(|| ms(400));
    for _ in 0..20 {
        sleep(ms(500)).await;
        events.next_id().await.unwrap();
        assert_eq!(events.try_next_id(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pinned_snowflake_goes_on_at_once_with_what_a_failover_kept_of_its_lease() {
    let database = ReplicatedDatabase::default();
    let events = Snowflake::open(database.clone(), pinned_snowflake())
        .await
        .unwrap();
    sleep(secs(30)).await;
    for lost in [0, 1] {
        database.fail_over(database.commits() - lost);
        sleep(ms(500)).await;
        let began = Instant::now();
        events.next_id().await.unwrap();
        assert!(began.elapsed() < ms(300));
    }
    assert_eq!(events.stats().recoveries, 2);
}

#[tokio::test(start_paused = true)]
async fn a_failover_delays_a_caller_only_while_there_is_no_primary() {
    let database = ReplicatedDatabase::default();
    let sequence = Sequence::open(database.clone(), sequence_config())
        .await
        .unwrap();
    sequence.next_value().await.unwrap();
    database.fail_over(1);
    let began = Instant::now();
    sequence.next_value().await.unwrap();
    assert!(began.elapsed() < ms(1000));
}

#[tokio::test(start_paused = true)]
async fn open_warns_of_what_is_not_covered_where_a_standby_is_asynchronous() {
    let logs = Logs::capture();
    let database = ReplicatedDatabase::default();
    for warnings in [0, 1] {
        ExternalIds::open(database.clone(), Scheme::HibernateHiLo(5))
            .await
            .unwrap();
        external(&database).await;
        logs.assert_lines(warnings, &["WARN", "other writers hold blocks"]);
        database.add_asynchronous_standby();
    }
}

struct NamesNoRun(MemoryStore);

#[async_trait]
impl HiSource for NamesNoRun {
    async fn get(&self, request: Get) -> Result<Reply<Option<Record>>> {
        self.0.get(request).await
    }

    async fn swap(&self, request: Swap) -> Result<Reply<bool>> {
        self.0.swap(request).await
    }

    async fn list(&self, request: List) -> Result<Page> {
        self.0.list(request).await
    }

    fn durability(&self) -> Durability {
        Durability::Colocated
    }
}

#[tokio::test]
async fn a_colocated_store_that_names_no_run_is_refused() {
    let opened = HiLo::open(NamesNoRun(MemoryStore::new()), hilo_config()).await;
    assert_fails(opened, Refused, &["server's run", "with_run"]);
}
