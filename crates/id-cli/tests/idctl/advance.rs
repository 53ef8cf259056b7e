//! `advance --from`, and commands on many counters that meet a lock or are cut off.

use std::fs;
use std::process::Stdio;

use integration_tests::{Postgres, Redis, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::Shell;
use crate::session::Session;

#[test]
fn a_file_is_checked_whole_and_never_moves_a_counter_back() {
    let shell = Shell::new(None);
    for counter in ["sequence a --max 100", "hilo b --start 500", "snowflake c"] {
        shell.ok(&format!("create {counter}"));
    }
    for (row, cause) in [
        ("new,5", "does not exist"),
        ("a,6", "twice"),
        ("c,5", "snowflake"),
        ("b,", "line 2"),
    ] {
        let file = format!("a,5\n{row}");
        let (_, told) = shell.run("advance --from - --yes", file.as_bytes(), 1);
        assert!(told.contains(cause), "{told}");
    }
    shell.run("advance --from - --create hilo --yes", b"new,5\na,101", 1);
    let file = b"name,past\na,50\nb,7\nnew,9\n";
    let (listed, told) = shell.run("advance --from - --create sequence", file, 0);
    assert!(listed == "a\nnew\n" && told.contains("--yes"), "{told}");
    assert_eq!(shell.ok("next a"), "1\n");
    shell.fails("next new", 1, "does not exist");

    let seed = || {
        shell
            .run("advance --from - --create sequence --yes", file, 0)
            .0
    };
    assert_eq!(seed(), listed);
    assert_eq!(shell.ok("next new"), "10\n");
    assert_eq!(seed(), "");
    for (name, next) in [("a", "51\n"), ("b", "500\n"), ("new", "11\n")] {
        assert_eq!(shell.ok(&format!("next {name}")), next);
    }
    shell.run("advance --from - --create hilo --yes", b"keys,9", 0);
    assert_eq!(shell.json("show keys")["kind"], "hilo");
    shell.fails("advance a --past 5 --create hilo", 2, "--create");
    shell.fails("advance --from - --past 5", 2, "--past");
}

#[test]
fn a_bad_first_row_for_a_new_counter_is_refused() {
    let shell = Shell::new(None);
    shell.ok("create hilo other");
    let seed =
        |file: String, code| shell.run("advance --from - --create sequence", file.as_bytes(), code);
    for row in [
        "acme,12a",
        "acme;ORD-122",
        "acme,unknown",
        "acme,NUM-0012",
        "acme,x12,y",
        "acme,#REF!",
        "acme,-",
        "acme 12",
    ] {
        let (listed, told) = seed(format!("{row}\nzeta,5\n"), 1);
        assert!(
            listed.is_empty() && told.contains("error: line 1: "),
            "{row}: {told}"
        );
    }
    for heading in [
        "tenant,largest",
        "tenant,coalesce",
        "tenant,invoice_no",
        "?column?\tmax",
        "Column1;Column2",
        "Export",
        "name,Höchste",
    ] {
        let delimiter = if heading.contains("name") { ',' } else { ';' };
        assert_eq!(seed(format!("{heading}\nzeta{delimiter}5"), 0).0, "zeta\n");
    }
    assert_eq!(seed("Mandant;Höchste\nno/zeta;5".into(), 0).0, "no/zeta\n");
}

#[test]
fn seeding_creates_a_sqlite_file_as_create_does() {
    for url in ["sqlite:new.db?mode=rwc", "sqlite:new.db"] {
        let shell = Shell::new(Some(url));
        let line = "advance --from - --create sequence";
        assert_eq!(shell.run(line, b"acme,122", 0).0, "acme\n");
        shell.run(&format!("{line} --yes"), b"acme,1\nacme,2", 1);
        let (_, told) = shell.run("advance --from - --yes", b"acme,122", 1);
        assert!(
            told.contains("idctl create") && !told.contains("rwc"),
            "{told}"
        );
        assert_eq!(shell.files(), [""; 0]);
        shell.run(&format!("{line} --yes"), b"acme,122", 0);
        assert_eq!(shell.ok("next acme"), "123\n");
    }
}

#[test]
fn a_prefix_lists_the_names_that_only_start_alike_before_it_acts() {
    let mut redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    let file = b"tenant/1,0\ntenant/1/a,0\ntenant/10,0\ntenant/1-old/a,0\ntenant/2,0";
    shell.run("advance --from - --create sequence --yes", file, 0);
    redis.cli("SAVE");
    redis.restart();
    let told = |line: &str| shell.run(line, b"", 0).1;
    assert!(!told("recover --nothing-lost --prefix tenant/1/").contains("alike"));
    assert!(!told("recover --nothing-lost --prefix tenant/2").contains("alike"));
    let told = told("recover --nothing-lost --prefix tenant/1 --yes");
    let ending = "would not:\n  tenant/1-old/a\n  tenant/10\nrecovered: 4\n";
    assert!(told.ends_with(ending), "{told}");
}

/// A trigger holds up every insert after the first 600, so that the command is surely under way.
#[test]
fn a_command_that_is_cut_off_says_how_far_it_got() {
    let mut postgres = Postgres::start("");
    let shell = Shell::new(Some(&postgres.url()));
    shell.ok("create hilo other");
    let file = String::from_iter((1000..3000).map(|number| format!("t/{number},5\n")));
    fs::write(shell.folder.path().join("rows.csv"), file).unwrap();
    let line = "advance --from rows.csv --create sequence --yes";
    let count = |postgres: &Postgres| -> usize {
        let sql = "SELECT count(*) FROM id_records WHERE name LIKE 't/%'";
        postgres.sql(sql).parse().unwrap()
    };
    for stop in [Some(Signal::INT), Some(Signal::TERM), None] {
        postgres.sql(
            "DELETE FROM id_records;
             CREATE OR REPLACE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
               'BEGIN IF NEW.name >= ''t/1600'' THEN PERFORM pg_sleep(60); END IF; RETURN NEW; END';
             CREATE OR REPLACE TRIGGER stall BEFORE INSERT ON id_records FOR EACH ROW EXECUTE FUNCTION stall()",
        );
        let mut command = shell.command(line);
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let sleepers = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
        wait_until("an insert stalls", || {
            postgres.sql(&format!("SELECT count(*) {sleepers}")) != "0"
        });
        let stored = count(&postgres);
        match stop {
            Some(stop) => kill_process(Pid::from_child(&child), stop).unwrap(),
            None => postgres.kill(),
        }
        let output = child.wait_with_output().unwrap();
        let told = String::from_utf8(output.stderr).unwrap();
        let listed = String::from_utf8(output.stdout).unwrap().lines().count();
        assert_eq!(output.status.code(), Some(1), "{told}");
        assert!(stored > 0 && listed == stored, "{listed} of {stored}");
        assert!(told.contains(&format!("cut off: {stored},")), "{told}");
        if stop.is_some() {
            postgres.sql(&format!("SELECT pg_terminate_backend(pid) {sleepers}"));
        } else {
            assert!(told.contains(&format!("after {stored} of 2000")), "{told}");
        }
    }
    postgres.restart();
    postgres.sql("DROP TRIGGER stall ON id_records");
    let before = count(&postgres);
    assert_eq!(shell.ok(line).lines().count(), 2000 - before);
    assert_eq!(count(&postgres), 2000);
}

/// At the default timeouts, and with more rows than are worked on at once.
fn a_locked_row_fails_alone(url: &str) {
    let shell = Shell::new(Some(url));
    let file = |past: i64| String::from_iter((0..600).map(|number| format!("t/{number},{past}\n")));
    shell.run(
        "advance --from - --create sequence --yes",
        file(5).as_bytes(),
        0,
    );
    let mut other = Session::open(url);
    other.run("BEGIN; SELECT 1 FROM id_records WHERE name = 't/1' FOR UPDATE");
    for line in ["advance --from - --yes", "drop --prefix t/ --yes"] {
        let (listed, told) = shell.run(line, file(9).as_bytes(), 1);
        assert_eq!(listed.lines().count(), 599, "{told}");
        assert!(
            told.starts_with("counter \"t/1\": ") && told.contains("lock"),
            "{told}"
        );
        assert!(told.contains("1 more could not be"), "{told}");
    }
    other.run("COMMIT");
    assert_eq!(shell.ok("next t/1"), "6\n");
    assert_eq!(shell.ok("drop --prefix t/ --yes"), "t/1\n");
}

#[test]
fn a_locked_row_fails_alone_on_postgres() {
    a_locked_row_fails_alone(&Postgres::start("").url());
}

#[cfg(feature = "mysql")]
#[test]
fn a_locked_row_fails_alone_on_mysql() {
    a_locked_row_fails_alone(&integration_tests::MySql::start("").url());
}
