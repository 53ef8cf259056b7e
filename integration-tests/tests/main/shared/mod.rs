//! The tests that run unchanged on every store.

mod batches;
mod hilo;
mod outages;
mod sequence;
mod series;
mod snowflake;

use id_core::testing::conformance::block_on;
use integration_tests::Backend;

macro_rules! on_every_store {
    ($cases:tt) => {
        on_every_store!(memory Memory $cases);
        on_every_store!(sqlite Sqlite $cases);
        on_every_store!(redis Redis $cases);
        on_every_store!(sentinel Sentinel $cases);
        on_every_store!(cluster Cluster $cases);
        on_every_store!(postgres Postgres $cases);
        on_every_store!(pgbouncer PgBouncer $cases);
        on_every_store!(sqlx Sqlx $cases);
        on_every_store!(sqlx_pgbouncer SqlxPgBouncer $cases);
        on_every_store!(mysql MySql $cases);
        on_every_store!(blocking Blocking $cases);
    };
    ($module:ident $backend:ident { $($topic:ident: $($case:ident)*;)* }) => {
        mod $module {
            use super::*;

            id_core::conformance_tests!(lasting(Backend::$backend).await);

            $(mod $topic {
                $(#[test]
                fn $case() {
                    let place = super::Backend::$backend.place();
                    super::block_on(crate::shared::$topic::$case(&place));
                })*
            })*
        }
    };
}

/// A store whose folder stays until the run ends.
async fn lasting(backend: Backend) -> crate::support::Store {
    Box::leak(Box::new(backend.place())).connect().await
}

on_every_store!({
    batches:
        requests_that_wait_together_keep_their_own_rules;
    hilo:
        textbook_blocks
        increment_size_is_stored
        refills_may_differ
        a_new_block_skips_what_others_hold
        stores_are_independent
        advance_past_only_raises
        exhaustion_lasts
        large_ids_are_exact
        ranges_are_whole
        starting_together_on_an_empty_store
        a_deleted_record_stays_deleted
        a_mark_that_went_back_is_in_doubt
        a_short_run_wastes_little
        names_are_data;
    sequence:
        counts_cycles_and_ends
        ranges
        a_crash_loses_only_the_cache
        alter_and_restart
        handles_alternate
        alter_under_traffic
        a_crash_inside_alter
        invalid_definitions
        describe_list_and_drop;
    snowflake:
        identical_clients_get_their_own_workers
        workers_run_out_and_come_back
        a_lease_is_renewed;
    series:
        same_answers_as_memory;
});

// These faults are injected above the store, so one async and one blocking store show them all.
// Each store's own faults are tested in its own module.
macro_rules! above_the_store {
    ($($case:ident)*) => {
        mod above_the_store {
            $(#[test]
            fn $case() {
                for backend in [super::Backend::Memory, super::Backend::Blocking] {
                    super::block_on(super::outages::$case(&backend.place()));
                }
            })*
        }
    };
}

above_the_store!(
    a_lost_reply_costs_a_gap
    a_failed_commit_gives_no_id
    a_stuck_caller_holds_up_nobody
    a_silent_store_times_out
    random_faults_repeat_nothing
);
