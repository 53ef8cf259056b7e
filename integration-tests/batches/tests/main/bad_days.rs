//! Two processes save batches beside plain inserts, whose `nextval` is the control.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use integration_tests::{Background, PgBouncer, Postgres, Router, wait_until};
use sea_orm::DbBackend;

/// A running `saver`.
struct Saver(Background);

impl Saver {
    fn start(url: &str, options: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_saver"));
        Self(Background::start(command.arg(url).args(options)))
    }

    /// Waits until each of its loops has saved five more times, and checks that none met a duplicate key.
    fn goes_on(&self) {
        let start = self.0.printed().len();
        wait_until("each loop saves", || {
            let printed = self.0.printed();
            assert_eq!(
                printed.lines().find(|line| line.contains("duplicate")),
                None
            );
            let has_saved = |name| printed[start..].matches(&format!("{name} saved")).count() >= 5;
            ["first batch", "second batch", "plain"]
                .into_iter()
                .all(has_saved)
        });
    }
}

fn shop() -> Postgres {
    let server = Postgres::start("");
    server.sql(&batches::schema(DbBackend::Postgres));
    server
}

fn assert_whole_batches(server: &Postgres) {
    let partial = "SELECT count(*) % 20, 5 * count(*) - (SELECT count(*) FROM order_lines) FROM orders WHERE customer <> 'plain'";
    assert_eq!(server.sql(partial), "0|0");
}

/// Sets the sequence back to the largest key, as a script that mends sequences does.
fn set_back_often(server: &Postgres, savers: &[Saver]) {
    for _ in 0..10 {
        server.sql("BEGIN; LOCK TABLE orders IN EXCLUSIVE MODE; SELECT setval('orders_id_seq', max(id)) FROM orders; COMMIT");
    }
    savers.iter().for_each(Saver::goes_on);
}

/// Crashes the primary, and promotes a standby that lacks a second of its commits.
fn fail_over(
    mut primary: Postgres,
    router: &Router,
    savers: &[Saver],
    outage: Duration,
) -> Postgres {
    let standby = primary.standby();
    savers.iter().for_each(Saver::goes_on);
    standby.set("primary_conninfo", "");
    sleep(Duration::from_secs(1));
    savers.iter().for_each(Saver::goes_on);
    let orders = |server: &Postgres| {
        server
            .sql("SELECT count(*) FROM orders")
            .parse::<u32>()
            .unwrap()
    };
    let before = orders(&primary);
    primary.kill();
    sleep(outage);
    standby.sql("SELECT pg_promote()");
    assert!(orders(&standby) < before);
    router.point_to(&[standby.port()]);
    wait_until("the lost keys are used again", || orders(&standby) > before);
    savers.iter().for_each(Saver::goes_on);
    standby
}

#[test]
fn through_a_setval_and_a_failover() {
    let primary = shop();
    let router = Router::start(&[primary.port()]);
    let url = format!("postgres://admin@127.0.0.1:{}/postgres", router.port());
    let mut savers = vec![Saver::start(&url, &[]), Saver::start(&url, &[])];
    savers.iter().for_each(Saver::goes_on);
    set_back_often(&primary, &savers);
    let primary = fail_over(primary, &router, &savers, Duration::ZERO);
    // A generator's keys can collide for 500 ms after a `setval` or a crash, so it meets only a longer outage.
    savers.push(Saver::start(&url, &["--generator"]));
    assert_whole_batches(&fail_over(
        primary,
        &router,
        &savers,
        Duration::from_millis(700),
    ));
}

#[test]
fn behind_a_pgbouncer_pool_of_two() {
    let primary = shop();
    let router = Router::start(&[primary.port()]);
    // By default it waits 15 s after a failed login, for any client.
    let bouncer = PgBouncer::in_front_of(
        router.port(),
        "default_pool_size = 2\nserver_login_retry = 1",
    );
    let savers = [(); 2].map(|()| Saver::start(&bouncer.url(), &["--behind-pgbouncer"]));
    savers.iter().for_each(Saver::goes_on);
    set_back_often(&primary, &savers);
    let others = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name <> 'psql'";
    assert_eq!(primary.sql(others), "2");
    for saver in &savers {
        assert_eq!(
            saver
                .0
                .printed()
                .lines()
                .find(|line| line.contains("failed")),
            None
        );
    }
    assert_whole_batches(&fail_over(primary, &router, &savers, Duration::ZERO));
}
