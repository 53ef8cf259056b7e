//! Every command that uses a store, on SQLite, Redis and PostgreSQL.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use id_core::store::{Get, Swap};
use id_core::testing::conformance::block_on;
use integration_tests::{Backend, Place};
use serde_json::{Value, json};

use crate::Shell;

macro_rules! on_each_store {
    ($($case:ident)*) => {$(
        mod $case {
            use super::*;
            fn on(backend: Backend) {
                let place = backend.place();
                $case(&Shell::new(place.url()), &place);
            }
            #[test]
            fn sqlite() {
                on(Backend::Sqlite);
            }
            #[test]
            fn redis() {
                on(Backend::Redis);
            }
            #[test]
            fn postgres() {
                on(Backend::Postgres);
            }
        }
    )*};
}

on_each_store!(hilo sequence snowflake list_and_drop doctor_and_recover a_reader_that_leaves);

/// Rewrites a definition behind the library's back.
fn tamper(place: &Place, name: &str, suffix: &str) {
    block_on(async {
        let store = place.connect().await;
        let mut record = store.get(Get::new(name)).await.unwrap().value.unwrap();
        record.definition += suffix;
        store
            .swap(Swap::replace(name, record.revision, record))
            .await
            .unwrap();
    });
}

fn hilo(shell: &Shell, _: &Place) {
    assert_eq!(shell.ok("create hilo orders --max 20000"), "");
    shell.fails("create hilo orders", 1, "exists already");
    assert_eq!(shell.ok("next orders --count 3"), "1\n2\n3\n");
    assert_eq!(shell.ok("next orders --count 0"), "");
    assert_eq!(shell.json("next orders"), "4");
    assert_eq!(shell.ok("range orders 10"), "5 14\n");
    assert_eq!(
        shell.json("advance orders --past 12345")["position"],
        "12345"
    );
    shell.ok("advance orders --past -1");
    let range = json!({ "first": "12346", "last": "12347", "cycle_count": "0" });
    assert_eq!(shell.json("range orders 2"), range);
    shell.fails("range orders 9000", 1, "7653 values left");
    shell.fails("advance orders --past 20001", 1, "max");
    shell.fails("restart orders", 1, "not a sequence");
    shell.fails("alter orders --cycle", 1, "not a sequence");
    let shown = "name            orders\nkind            hilo\nstate           ready\n\
                 durability      trusted\nposition        12347\nheadroom        7653\n\
                 start           1\nmax             20000\nincrement_size  1\n\
                 recovery        manual\n";
    assert_eq!(shell.ok("show orders"), shown);

    shell.ok("create hilo blocks --start 101 --increment-size 100 --recovery Manual");
    assert_eq!(
        shell.ok("next blocks") + &shell.ok("next blocks"),
        "101\n201\n"
    );
    shell.fails("create hilo bad --increment-size 0", 1, "increment");
}

fn sequence(shell: &Shell, _: &Place) {
    shell.ok("create sequence s --as I16 --start -1 --increment -2 --min -5 --max 3 --cycle");
    assert_eq!(shell.ok("next s --count 4"), "-1\n-3\n-5\n3\n");
    assert_eq!(
        shell.json("range s 5"),
        json!({ "first": "1", "last": "3", "cycle_count": "1" })
    );
    shell.ok("restart s --with -3");
    assert_eq!(
        shell.json("alter s --no-cycle --increment -1")["cycle"],
        false
    );
    assert_eq!(shell.ok("range s 3"), "-3 -5\n");
    shell.fails("next s", 1, "no values left");
    shell.ok("restart s");
    shell.ok("advance s --past -2");
    assert_eq!(shell.ok("next s"), "-3\n");
    shell.fails("restart s --with 4", 1, "4");
    shell.fails("alter s --min -40000", 1, "min");
    shell.fails("create sequence bad --increment 0", 1, "increment");
}

fn snowflake(shell: &Shell, place: &Place) {
    shell.ok("create snowflake events --layout JS-Safe");
    let printed = shell.ok("next events --count 1000");
    let ids: Vec<i64> = printed.lines().map(|id| id.parse().unwrap()).collect();
    assert!(ids.len() == 1000 && ids.is_sorted_by(|a, b| a < b) && ids[999] < 1 << 53);
    shell.fails("range events 2", 1, "snowflake");
    shell.fails("advance events --past 2", 1, "snowflake");

    block_on(async {
        let config = id_core::SnowflakeConfig::new("events").worker(7);
        let _holder = id_core::Snowflake::open(place.connect().await, config)
            .await
            .unwrap();
        let shown = shell.json("show events");
        assert_eq!(shown["ends_at"], "2094-09-07T15:47:35.552Z");
        assert_eq!(shown["leases"][0]["worker"], 7);
        assert!(
            shell
                .ok("show events")
                .contains("WORKER  ENDS_AT\n0           7 ")
        );
    });
}

fn list_and_drop(shell: &Shell, place: &Place) {
    shell.ok("create hilo shop/订单 --max 9");
    shell.ok("create sequence shop/b --as u8");
    shell.ok("create hilo other");
    let table = "NAME       KIND      STATE  POSITION  HEADROOM\n\
                 shop/b     sequence  ready  -         255\n\
                 shop/订单  hilo      ready  -         9\n";
    assert_eq!(shell.ok("list shop/"), table);
    for typo in [
        "next x",
        "range x 1",
        "advance x --past 1",
        "recover x --past 1",
        "restart x",
    ] {
        shell.fails(typo, 1, "does not exist");
    }
    for typo in ["alter x --cycle", "show x", "drop x --yes"] {
        shell.fails(typo, 1, "does not exist");
    }
    shell.fails("drop other", 2, "--yes");
    assert_eq!(shell.json("list").as_array().unwrap().len(), 3);

    tamper(place, "other", "&what=ever");
    let (listed, complaint) = shell.run("list", b"", 1);
    assert!(
        listed.contains("unreadable") && listed.contains("shop/b") && complaint.contains("damaged")
    );
    assert!(shell.run("doctor", b"", 1).0.contains("fix: repair it"));
    shell.ok("drop other --yes");
    assert_eq!(shell.ok("list"), table);
}

fn doctor_and_recover(shell: &Shell, place: &Place) {
    shell.ok("create hilo orders --max 100");
    assert_eq!(shell.ok("doctor"), "counters: 1, problems: 0\n");
    shell.fails("recover orders --past 50", 1, "not in doubt");

    tamper(place, "orders", "&doubt=40");
    shell.fails("next orders", 1, "idctl recover");
    assert_eq!(shell.json("show orders")["state"], "in-doubt");
    let report: Value = serde_json::from_str(&shell.run("doctor --json", b"", 1).0).unwrap();
    assert!(
        report["problems"][0]["fix"]
            .as_str()
            .unwrap()
            .contains("idctl recover")
    );
    shell.fails("recover orders --past 39", 1, "too low");
    shell.ok("recover orders --past 94");
    assert_eq!(shell.ok("next orders"), "95\n");
    assert!(shell.run("doctor", b"", 1).0.contains("only 5 values left"));
}

fn a_reader_that_leaves(shell: &Shell, _: &Place) {
    shell.ok("create hilo orders");
    let mut command = shell.command("next orders --count 10000000");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), "1");
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), &*errors), (Some(0), ""));
    assert_eq!(shell.ok("next orders"), "65537\n");
}
