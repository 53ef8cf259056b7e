//! Real generators under seeded faults, on paused time.
//!
//! A run fails on a duplicate, and on a stall while the store is healthy. In `leases` and `losses`
//! that is the calm after a storm of faults, in which every client must get IDs again.
//! `SIM_SEEDS=10000` runs more seeds, and `SIM_SEED=7` repeats one.

mod alters;
mod client;
mod failovers;
mod leases;
mod ledger;
mod losses;
mod network;
mod renewals;

use std::time::Duration;

use self::ledger::{Ledger, Report};
use crate::support::{Seed, ms, paused_runtime, seeds};

/// True once in `times`.
fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}

fn up_to(most_ms: u64) -> Duration {
    ms(fastrand::u64(..=most_ms))
}

fn run(seed: u64, scenario: impl AsyncFn(Ledger)) -> Report {
    let (_seed, ledger) = (Seed::plant(seed), Ledger::default());
    paused_runtime().block_on(scenario(ledger.clone()));
    ledger.report()
}

fn simulate(scenario: impl AsyncFn(Ledger) + Copy) {
    let (mut draws, mut errors, mut lesser) = (0, 0, None);
    for seed in seeds() {
        let report = run(seed, scenario);
        if let Some(duplicate) = report.duplicate {
            panic!("duplicate at SIM_SEED={seed}: {duplicate}");
        }
        // Reported last, so that it cannot hide a duplicate at a later seed.
        lesser = lesser.or(report.problem.map(|problem| (seed, problem)));
        draws += report.draws;
        errors += report.errors;
    }
    if let Some((seed, problem)) = lesser {
        panic!("failed at SIM_SEED={seed}: {problem}");
    }
    println!("seeds {:?}: {draws} draws, {errors} errors", seeds());
    assert!(
        errors > 0 || seeds().count() < 10,
        "no fault had any effect"
    );
}

#[test]
fn snowflake_leases_never_overlap() {
    simulate(leases::scenario);
}

#[test]
fn a_store_that_forgets_causes_no_duplicate() {
    simulate(losses::scenario);
}

#[test]
fn a_lost_message_does_not_stall_a_snowflake() {
    simulate(renewals::scenario);
}

#[test]
fn a_sequence_that_is_altered_across_losses_repeats_nothing() {
    simulate(alters::scenario);
}

#[test]
fn a_colocated_failover_causes_no_duplicate_key() {
    simulate(failovers::scenario);
}

#[test]
fn only_the_ids_of_the_moment_collide_after_a_set_back_and_each_once() {
    simulate(failovers::with_set_backs);
}

#[test]
fn outside_the_conditions_of_colocation_every_handle_goes_on() {
    simulate(failovers::outside_the_conditions);
}

#[test]
fn a_seed_repeats_its_run() {
    for seed in 0..8 {
        assert_eq!(run(seed, leases::scenario), run(seed, leases::scenario));
        assert_eq!(run(seed, losses::scenario), run(seed, losses::scenario));
    }
}
