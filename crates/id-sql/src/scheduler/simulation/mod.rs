//! The real scheduler, pool and sessions, on a scripted server and paused time.
//!
//! Every run checks that no committed request is sent again, that every caller is answered by its
//! timeout, and that there are at most four connections. `SEED=7` runs one seed.

mod server;
mod statements;
mod world;

use std::time::Duration;

use id_core::ErrorKind;

use self::server::Script;
use self::statements::MAX_BATCH;
use self::world::Call::{Create, Reserve, Source};
use self::world::{Group, TIMEOUT, Tally, World};

const SECOND: Duration = Duration::from_secs(1);

fn for_seeds(count: u64, run: impl Fn()) {
    let seeds = match std::env::var("SEED") {
        Ok(seed) => vec![seed.parse().unwrap()],
        Err(_) => Vec::from_iter(0..count),
    };
    for seed in seeds {
        println!("SEED={seed}");
        fastrand::seed(seed);
        run();
    }
}

fn milliseconds(range: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}

/// What each group gets in 12 s, once the store has settled.
fn tallies<const N: usize>(world: &mut World, groups: [Group; N]) -> [Tally; N] {
    let results = groups.map(|group| world.start(group));
    world.run_for(2 * TIMEOUT);
    for group in &results {
        group.take();
    }
    world.run_for(12 * SECOND);
    results.map(|group| group.take())
}

#[track_caller]
fn assert_all_say(tally: &Tally, words: &str) {
    assert!(!tally.errors.is_empty());
    for error in &tally.errors {
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[track_caller]
fn assert_served_within(tally: &Tally, limit: Duration) {
    assert!(tally.errors.is_empty(), "{}", tally.errors[0]);
    assert!(tally.served > 0);
    assert!(tally.slowest <= limit, "a call took {:?}", tally.slowest);
}

#[track_caller]
fn assert_pace(tally: &Tally, best: &Tally, share: f64) {
    let pace = tally.served as f64 / best.served as f64;
    assert!(pace >= share, "{} of {}", tally.served, best.served);
}

#[test]
fn any_mix_of_faults_repeats_nothing_and_passes() {
    for_seeds(20, || {
        let mut world = World::new(30);
        let healthy = [(Reserve, "a", 10), (Create, "b", 2), (Source, "c", 2)]
            .map(|(call, prefix, count)| world.start(Group::new(call, prefix, count)));
        for _ in 0..8 {
            let stall = fastrand::choice([20, 20, 300, 12_000]).unwrap();
            world.follow(Script {
                latency: milliseconds(10..stall),
                lost_replies: fastrand::choice([0.0, 0.05, 0.5]).unwrap(),
                is_privilege_revoked: fastrand::u8(..8) == 0,
                largest_batch: (fastrand::u8(..8) == 0).then_some(3),
            });
            world.start_runtime();
            for _ in 0..3 {
                let call = fastrand::choice([Reserve, Reserve, Create, Source]).unwrap();
                let prefix = fastrand::choice(["a", "d", "locked", "refused", "raced"]).unwrap();
                world.start(Group {
                    patience: milliseconds(5..6000),
                    ..Group::new(call, prefix, fastrand::usize(1..20))
                });
            }
            world.run_for(milliseconds(10..1500));
            world.end_runtime();
            world.run_for(milliseconds(10..5000));
        }
        world.follow(Script {
            latency: Duration::from_millis(30),
            ..Script::default()
        });
        world.run_for(13 * SECOND);
        for group in &healthy {
            group.take();
        }
        world.run_for(2 * SECOND);
        for group in &healthy {
            assert_served_within(&group.take(), SECOND / 5);
        }
    });
}

#[test]
fn a_stalled_server_gets_no_more_than_four_connections() {
    for_seeds(3, || {
        let mut world = World::new(60_000);
        let groups = [Reserve, Create, Source].map(|call| Group::new(call, "a", 5));
        let [reserves, ..] = tallies(&mut world, groups);
        assert_all_say(&reserves, "synchronous standby");
    });
}

#[test]
fn callers_that_leave_a_wait_for_a_lock_put_no_blame_on_a_standby() {
    for_seeds(3, || {
        let leaving = Group {
            patience: SECOND / 5,
            ..Group::new(Source, "locked", 5)
        };
        let [tally] = tallies(&mut World::new(10), [leaving]);
        assert_all_say(&tally, "holds a lock");
    });
}

/// Eight times the callers that fit in a timeout, when a commit takes 200 ms.
const CROWD: usize = 8 * 15 * MAX_BATCH;

#[test]
fn an_overloaded_store_keeps_its_pace_and_says_so() {
    for_seeds(2, || {
        for (call, few, crowd) in [(Reserve, 4 * MAX_BATCH, CROWD), (Source, 4, 8 * 15 * 2)] {
            let [best] = tallies(&mut World::new(200), [Group::new(call, "a", few)]);
            let mut world = World::new(200);
            let [overloaded] = tallies(&mut world, [Group::new(call, "a", crowd)]);
            assert_pace(&overloaded, &best, 0.9);
            assert_all_say(&overloaded, "overloaded");
            assert!(overloaded.slowest_served < TIMEOUT / 2);
            assert!(world.server().connects <= 2);
        }
    });
}

#[test]
fn callers_that_fit_in_a_timeout_are_all_served() {
    for_seeds(2, || {
        let group = Group::new(Reserve, "a", 10 * MAX_BATCH);
        let [tally] = tallies(&mut World::new(200), [group]);
        assert_served_within(&tally, TIMEOUT);
    });
}

#[test]
fn callers_with_a_shorter_deadline_of_their_own_keep_the_pace() {
    for_seeds(2, || {
        let few = Group::new(Reserve, "a", 4 * MAX_BATCH);
        let [best] = tallies(&mut World::new(200), [few]);
        let hasty = Group {
            patience: SECOND,
            ..Group::new(Reserve, "a", CROWD / 8)
        };
        let [overloaded] = tallies(&mut World::new(200), [hasty]);
        assert_pace(&overloaded, &best, 0.8);
    });
}

#[test]
fn callers_that_leave_cost_no_connection() {
    for_seeds(2, || {
        let mut world = World::new(800);
        let leaving = Group {
            patience: SECOND / 20,
            ..Group::new(Reserve, "a", 5)
        };
        tallies(&mut world, [leaving]);
        assert!(world.server().transactions > 10);
        assert_eq!(world.server().connects, 1);
    });
}

#[test]
fn a_store_that_takes_most_of_the_timeout_serves_and_recovers() {
    for_seeds(3, || {
        // With its jitter, it takes up to 2.64 s.
        let mut world = World::new(2200);
        let results = world.start(Group::new(Reserve, "a", 10));
        world.run_for(30 * SECOND);
        let served = results.take().served;
        assert!(served >= 60, "{served} were served");
        world.follow(Script {
            latency: Duration::from_millis(10),
            ..Script::default()
        });
        world.run_for(TIMEOUT);
        results.take();
        world.run_for(SECOND);
        assert_served_within(&results.take(), SECOND / 20);
    });
}

#[test]
fn locked_rows_leave_the_rest_their_pace() {
    for_seeds(2, || {
        for (latency_ms, count) in [(50, 4), (50, 40), (200, 40)] {
            let healthy = Group::new(Reserve, "a", count);
            let [best] = tallies(&mut World::new(latency_ms), [healthy]);
            let locked = Group::new(Reserve, "locked", count / 4);
            let [beside, locked] = tallies(&mut World::new(latency_ms), [healthy, locked]);
            assert_pace(&beside, &best, 0.8);
            assert!(beside.errors.is_empty());
            assert_all_say(&locked, "lock");
        }
    });
}

#[test]
fn a_request_that_loses_a_race_is_sent_again_at_once() {
    for_seeds(1, || {
        let [raced] = tallies(&mut World::new(20), [Group::new(Reserve, "raced", 1)]);
        assert_served_within(&raced, Duration::from_millis(52));
    });
}

#[test]
fn troubled_sources_delay_nobody_else() {
    for_seeds(2, || {
        for (prefix, count, copies) in [("locked", 20, 1), ("forbidden", 1, 1), ("slow", 1, 3)] {
            let mut world = World::new(20);
            for _ in 0..copies {
                world.start(Group::new(Source, prefix, count));
            }
            let groups = [Reserve, Create, Source].map(|call| Group::new(call, "a", 1));
            let [reserves, creations, sources] = tallies(&mut world, groups);
            assert_served_within(&reserves, SECOND / 5);
            assert_served_within(&creations, SECOND / 5);
            assert_served_within(&sources, SECOND / 5);
            assert!(prefix == "slow" || world.server().connects <= 3);
        }
    });
}

#[test]
fn locked_sources_hear_of_the_lock_however_long_their_queue() {
    for_seeds(2, || {
        let [locked] = tallies(&mut World::new(100), [Group::new(Source, "locked", 20)]);
        assert_all_say(&locked, "lock");
    });
}

#[test]
fn a_revoked_privilege_refuses_a_whole_batch_at_once() {
    for_seeds(1, || {
        let mut world = World::new(200);
        world.server().script.is_privilege_revoked = true;
        let [tally] = tallies(&mut world, [Group::new(Reserve, "a", MAX_BATCH)]);
        assert!(tally.slowest < SECOND / 2, "{:?}", tally.slowest);
        assert_all_say(&tally, "the role needs");
        assert_eq!(tally.errors[0].kind(), ErrorKind::Refused);
    });
}

#[test]
fn a_batch_that_was_too_slow_is_sent_in_smaller_parts() {
    for_seeds(1, || {
        let mut world = World::new(50);
        world.server().script.largest_batch = Some(5);
        let [tally] = tallies(&mut world, [Group::new(Reserve, "a", MAX_BATCH)]);
        assert_served_within(&tally, TIMEOUT);
    });
}

#[test]
fn a_caller_that_still_waits_takes_over_from_a_runtime_that_ends() {
    for_seeds(10, || {
        let mut world = World::new(1000);
        world.start_runtime();
        world.start(Group::new(Reserve, "a", 1));
        world.run_for(SECOND / 5);
        // These queue behind the other runtime's batch.
        let waiting = world.start_on_first_runtime(Group::new(Reserve, "b", 5));
        world.run_for(milliseconds(150..600));
        world.end_runtime();
        world.run_for(SECOND * 3 / 2);
        assert_served_within(&waiting.take(), TIMEOUT);
    });
}
