//! Choosing a store, and stores that are missing or unsafe.

use integration_tests::{Port, Postgres, Redis};

use crate::Shell;

#[test]
fn only_a_successful_create_makes_a_file() {
    let shell = Shell::new(None);
    for line in [
        "list",
        "doctor",
        "next orders",
        "show orders --store sqlite:x.db?mode=rwc",
    ] {
        shell.fails(line, 1, "does not exist");
    }
    shell.fails("create hilo orders --start 9 --max 3", 1, "start");
    shell.fails(
        "create hilo orders --store sqlite:x.db?mode=rw",
        1,
        "does not exist",
    );
    shell.fails("create hilo orders --store sqlite:typo/x.db", 1, "folder");
    assert_eq!(shell.files(), [""; 0]);

    shell.ok("create hilo orders");
    assert_eq!(shell.ok("next orders --count 3"), "1\n2\n3\n");
    assert_eq!(shell.files(), ["ids.db"]);
}

#[test]
fn the_flag_comes_before_the_environment() {
    let shell = Shell::new(Some("sqlite:environment.db"));
    shell.ok("--store sqlite:flag.db create hilo orders");
    assert_eq!(shell.files(), ["flag.db"]);
}

#[test]
fn no_password_is_printed() {
    let port = Port::reserve();
    for scheme in ["redis", "postgres"] {
        let url = format!("{scheme}://app:hunter2@127.0.0.1:{port}");
        let shell = Shell::new(Some(&url));
        assert!(shell.ok("--help").contains("ID_STORE"));
        shell.fails("list", 1, &format!("127.0.0.1:{port}"));
        shell.fails("doctor", 1, "refused");
        shell.fails(&format!("{url} list"), 2, "<URL>");
        shell.fails(&format!("list --stor={url}"), 2, "--stor");
        shell.fails(&format!("next orders --count={url}"), 2, "<URL>");
        shell.fails(&format!("list --store{url}?timeout_ms=9"), 2, "<URL>");
        shell.fails(
            &format!("{scheme}://db/x&password=hunter2 list"),
            2,
            "<URL>",
        );
    }
}

#[test]
fn a_default_redis_across_a_restart() {
    let mut redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    shell.ok("create hilo paced");
    shell.ok("create sequence manual");
    redis.cli("SAVE");
    let paced = || shell.ok("next paced").trim().parse::<i64>().unwrap();
    let before = paced();
    assert_eq!(shell.ok("next manual"), "1\n");
    shell.ok("doctor");

    redis.restart();
    assert_eq!(shell.json("show paced")["state"], "recovering");
    assert!(
        shell
            .run("doctor", b"", 1)
            .0
            .ends_with("counters: 2, problems: 1\n")
    );
    assert!(paced() > before);
    shell.fails("next manual", 1, "in doubt");
    shell.ok("recover manual --past 1");
    assert_eq!(shell.ok("next manual"), "2\n");
}

#[test]
fn doctor_names_unsafe_settings() {
    let (redis, postgres) = (Redis::start(""), Postgres::start("fsync = off"));
    let report = |url: &str| Shell::new(Some(url)).run("doctor", b"", 1).0;
    let trusted = format!("{}?durability=trusted", redis.url());
    assert!(report(&trusted).contains("fix: set appendonly yes"));
    Shell::new(Some(&trusted)).ok("create hilo orders");
    assert!(report(&redis.url()).contains("\"orders\" was created as trusted"));
    redis.cli("CONFIG SET maxmemory-policy allkeys-lru");
    assert!(report(&redis.url()).contains("fix: set it to noeviction"));
    assert!(report(&postgres.url()).contains("fix: set fsync = on"));
}
