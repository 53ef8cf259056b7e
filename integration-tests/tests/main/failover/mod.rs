//! Stores with no setting, on real servers that fail over to a standby that lags.

mod chain;
mod ordinary_days;
mod service;

use std::thread::sleep;
use std::time::{Duration, Instant};

use id_core::{ExternalIds, Scheme};
use integration_tests::{PgBouncer, SQLX, Sources};

use self::chain::{Chain, End};
use self::service::Service;
use crate::support::first_id;

/// What a failover went through, and what the services made of it.
struct Run {
    chain: Chain,
    store_url: String,
    rows_url: String,
    services: Vec<Service>,
    _bouncer: Option<PgBouncer>,
}

impl Run {
    fn direct(chain: Chain, options: &str) -> Self {
        let url = chain.url();
        Self::start(chain, format!("{url}{options}"), url, None)
    }

    fn through_pgbouncer(chain: Chain) -> Self {
        // By default it waits 15 s after a failed login, for any client.
        let bouncer = PgBouncer::in_front_of(chain.port(), "server_login_retry = 1");
        let store_url = bouncer.second_pool_url();
        Self::start(chain, store_url, bouncer.url(), Some(bouncer))
    }

    /// Starts two busy services: one async, and one blocking on the other driver.
    fn start(
        chain: Chain,
        store_url: String,
        rows_url: String,
        _bouncer: Option<PgBouncer>,
    ) -> Self {
        let mut run = Self {
            chain,
            store_url,
            rows_url,
            services: Vec::new(),
            _bouncer,
        };
        run.add_service("", "--pause-ms=20");
        run.add_service(SQLX, "--pause-ms=20 --blocking");
        run.chain.wait_until_replicated();
        run
    }

    fn add_service(&mut self, driver: &str, options: &str) {
        let driver = if self.store_url.starts_with("mysql") {
            ""
        } else {
            driver
        };
        let service = Service::start(
            &format!("{driver}{}", self.store_url),
            &self.rows_url,
            options,
        );
        service.wait_until_served(0);
        self.services.push(service);
    }

    /// Loses at least 2 s of commits. In that time a quiet service and one that is then frozen get
    /// their first blocks, and new tenants their counters. Returns the frozen one and when the
    /// standby was promoted.
    fn fail_over(&mut self, end: End) -> (Service, Instant) {
        self.chain.stop_replicating();
        self.add_service(SQLX, "--pause-ms=700");
        self.add_service("", "--pause-ms=300");
        let frozen = self.services.pop().unwrap();
        sleep(Duration::from_secs(2));
        frozen.freeze();
        let before = self.chain.counts();
        self.chain.end_primary(end);
        sleep(Duration::from_millis(700));
        let kept = self.chain.promote();
        assert!(
            kept.rows < before.rows && kept.counters < before.counters,
            "{kept:?} of {before:?}"
        );
        (frozen, Instant::now())
    }

    fn ride_out(&mut self, end: End) {
        let (frozen, promoted_at) = self.fail_over(end);
        let marks = Vec::from_iter(self.services.iter().map(Service::lines_so_far));
        for (service, mark) in self.services.iter().zip(marks) {
            service.wait_until_served(mark);
        }
        let took = promoted_at.elapsed();
        println!("every service was served {took:.2?} after the promotion");
        assert!(took < Duration::from_secs(5), "{took:?}");

        // By now the others have used the IDs that the frozen one holds.
        sleep(Duration::from_secs(3));
        let mark = frozen.lines_so_far();
        frozen.thaw();
        frozen.wait_until_served(mark);
        sleep(Duration::from_secs(1));
        for service in self.services.iter().chain([&frozen]) {
            assert_eq!(service.harm(), None);
        }
        self.services.truncate(2);
    }
}

fn two_crashes_in_a_row(chain: Chain) {
    let mut run = Run::direct(chain, "");
    run.ride_out(End::Crash);
    run.chain.wait_until_replicated();
    run.ride_out(End::Crash);
}

fn a_trusted_store_comes_to_harm(chain: Chain) {
    let mut run = Run::direct(chain, "?durability=trusted");
    let (frozen, _) = run.fail_over(End::Crash);
    frozen.thaw();
    run.services.push(frozen);
    integration_tests::wait_until("a service is harmed", || {
        run.services.iter().any(|service| service.harm().is_some())
    });
}

#[test]
fn postgres_crashes_twice() {
    two_crashes_in_a_row(Chain::postgres(3));
}

#[test]
fn mysql_crashes_twice() {
    two_crashes_in_a_row(Chain::mysql(3));
}

#[test]
fn postgres_crashes_behind_pgbouncer() {
    Run::through_pgbouncer(Chain::postgres(2)).ride_out(End::Crash);
}

#[test]
fn postgres_is_fenced_and_stays_reachable() {
    Run::direct(Chain::postgres(2), "").ride_out(End::Fence);
}

#[test]
fn mysql_is_fenced_and_stays_reachable() {
    Run::direct(Chain::mysql(2), "").ride_out(End::Fence);
}

#[test]
fn postgres_harms_a_trusted_store() {
    a_trusted_store_comes_to_harm(Chain::postgres(2));
}

#[test]
fn mysql_harms_a_trusted_store() {
    a_trusted_store_comes_to_harm(Chain::mysql(2));
}

/// A key from the lost commits reaches the new primary, as it also can with a very quick promotion.
#[tokio::test(flavor = "multi_thread")]
async fn an_id_that_was_drawn_before_its_transaction_stops_nobody() {
    let mut chain = Chain::postgres(2);
    let url = format!("{}?durability=colocated", chain.url());
    let open = async || {
        let source = Sources::connect(&url).await.column("shared", "id");
        ExternalIds::open(source, Scheme::Plain).await.unwrap()
    };
    let (early, other) = (open().await, open().await);
    other.next_id().await.unwrap();
    // The chain counts our counters.
    first_id(&url).await.unwrap();
    chain.wait_until_replicated();
    chain.stop_replicating();
    let lost = *early.next_ids(200).await.unwrap().last().unwrap();
    chain.end_primary(End::Crash);
    chain.promote();
    let server = chain.primary();
    server.sql(&format!("INSERT INTO shared VALUES ({lost})"));
    tokio::time::sleep(Duration::from_millis(2100)).await;
    for handle in [other, early, open().await] {
        let ids = handle.next_ids(300).await.unwrap();
        server.sql(&format!("INSERT INTO shared SELECT unnest(ARRAY{ids:?})"));
    }
}
