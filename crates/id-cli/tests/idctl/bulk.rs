//! Many counters at once, and widening.

use integration_tests::Redis;

use crate::Shell;

/// Sequences that have each given 1 and 2, on a Redis that has since restarted from a snapshot.
fn in_doubt(names: &[&str]) -> (Redis, Shell) {
    let mut redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    for name in names {
        shell.ok(&format!("create sequence {name} --max 100"));
        shell.ok(&format!("next {name} --count 2"));
    }
    redis.cli("SAVE");
    redis.restart();
    (redis, shell)
}

#[test]
fn doctor_groups_doubts_and_a_clean_restart_takes_one_command() {
    let (_redis, shell) = in_doubt(&["t/1", "t/2", "t/3", "t/4", "u"]);
    let report = shell.run("doctor", b"", 1).0;
    assert!(
        report.contains("each of 5 counters (\"t/1\", ") && report.contains("problems: 1"),
        "{report}"
    );

    shell.fails("recover --prefix t/", 2, "--nothing-lost");
    let (listed, told) = shell.run("recover --prefix t/ --nothing-lost", b"", 0);
    assert!(
        listed == "t/1\nt/2\nt/3\nt/4\n" && told.contains("--yes"),
        "{told}"
    );
    shell.fails("next t/1", 1, "in doubt");
    assert_eq!(shell.ok("recover --prefix t/ --nothing-lost --yes"), listed);
    assert_eq!(shell.ok("next t/1"), "3\n");
    shell.fails("next u", 1, "in doubt");
    assert_eq!(shell.ok("recover --prefix t/ --nothing-lost --yes"), "");
}

#[test]
fn a_file_of_values_is_checked_whole_before_anything_changes() {
    let (_redis, shell) = in_doubt(&["a", "b,c"]);
    for (file, cause) in [
        ("a,50\nmissing,5\n", "does not exist"),
        ("a,50\n\"b,c\",101\n", "raise the max"),
        ("a,50\na,51\n", "twice"),
        ("a,50\n\"b,c\",\n", "line 2"),
        ("a;1,2E+17\n", "spreadsheet"),
        ("name,past\n", "no row"),
    ] {
        let told = shell.run("recover --from - --yes", file.as_bytes(), 1).1;
        assert!(told.contains(cause), "{file:?}: {told}");
        shell.fails("next a", 1, "in doubt");
    }
    let files = [
        "a,50\n\"b,c\",60",
        "\u{feff}Largest numbers;;\r\nName;Past;\r\n\r\n a ; 50 ;\r\nb,c;60;\r\n;;\r\n",
        " name | max \n------+-----\n a    |  50\n b,c  |  60\n(2 rows)\n\n",
        "name\tpast\na\t50\nb,c\t60\n",
    ];
    for file in files {
        assert_eq!(
            shell.run("recover --from -", file.as_bytes(), 0).0,
            "a\nb,c\n",
            "{file:?}"
        );
    }
    shell.run("recover --from - --yes", files[0].as_bytes(), 0);
    assert_eq!([shell.ok("next a"), shell.ok("next b,c")], ["51\n", "61\n"]);
    assert_eq!(
        shell
            .run("recover --from - --yes", files[0].as_bytes(), 0)
            .0,
        ""
    );
    assert!(
        shell
            .run("recover --from - --yes", b"a,90", 1)
            .1
            .contains("not in doubt")
    );
}

#[test]
fn a_prefix_drops_only_its_own_tenant() {
    let shell = Shell::new(None);
    for counter in ["hilo t/1/a", "snowflake t/1/b", "hilo t/10/a"] {
        shell.ok(&format!("create {counter}"));
    }
    shell.ok("next t/1/b");
    shell.fails("drop --prefix t/1 --yes", 1, "must end in /");
    assert_eq!(shell.ok("drop --prefix t/1/"), "t/1/a\nt/1/b\n");
    assert_eq!(shell.json("list").as_array().unwrap().len(), 3);
    assert_eq!(shell.ok("drop --prefix t/1/ --yes"), "t/1/a\nt/1/b\n");
    assert_eq!(shell.ok("drop --prefix t/"), "t/10/a\n");
}

#[test]
fn listing_snowflakes_takes_one_scan_and_creating_them_takes_no_lease() {
    let redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    for number in 0..5 {
        assert_eq!(
            shell.run(&format!("create snowflake s{number}"), b"", 0).1,
            format!("created \"s{number}\"\n")
        );
    }
    assert_eq!(redis.cli("DBSIZE"), "10");
    shell.ok("list");
    assert!(
        redis
            .cli("INFO commandstats")
            .contains("cmdstat_scan:calls=1,")
    );
}

#[test]
fn a_counter_is_widened_in_place() {
    let shell = Shell::new(None);
    shell.ok("create sequence s --as i32 --start 2147483647");
    shell.ok("create hilo h --start 2147483647 --max 2147483647");
    for (name, widen) in [("s", "--as i64"), ("h", "--max 9999999999")] {
        shell.ok(&format!("next {name}"));
        shell.fails(&format!("next {name}"), 1, "no values left");
        shell.ok(&format!("alter {name} {widen}"));
        assert_eq!(shell.ok(&format!("next {name}")), "2147483648\n");
    }
    shell.fails("alter h --max 5", 1, "only be raised");

    shell.ok("create sequence d");
    shell.ok("restart d --with 3");
    shell.ok("alter d --start 3 --min 3");
    assert_eq!(shell.ok("next d"), "3\n");
}

#[test]
fn a_raised_max_that_was_lost_is_raised_again_in_doubt() {
    let mut redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    shell.ok("create sequence s --max 100");
    shell.ok("create hilo h --max 100 --recovery manual");
    redis.cli("SAVE");
    for name in ["s", "h"] {
        shell.ok(&format!("alter {name} --max 200"));
        shell.ok(&format!("next {name} --count 105"));
    }
    redis.restart();
    shell.fails("alter s --increment 2", 1, "in doubt");
    for name in ["s", "h"] {
        shell.fails(
            &format!("recover {name} --past 105"),
            1,
            "first raise the max",
        );
        assert_eq!(
            shell.json(&format!("alter {name} --max 200"))["state"],
            "in-doubt"
        );
        shell.ok(&format!("recover {name} --past 105"));
        assert_eq!(shell.ok(&format!("next {name}")), "106\n");
    }
}

#[test]
fn direction_marks_are_printed_as_escapes() {
    let (shell, name) = (Shell::new(None), "a/\u{202e}b");
    for line in [
        "create hilo NAME",
        "list",
        "show NAME",
        "list --json",
        "drop --prefix a/",
    ] {
        let (out, err) = shell.run(&line.replace("NAME", name), b"", 0);
        let printed = out + &err;
        assert!(
            printed.contains("202e") && !printed.contains('\u{202e}'),
            "{line}: {printed}"
        );
    }
    assert_eq!(shell.json("list")[0]["name"], name);
}

#[test]
fn doctor_finds_a_lease_and_a_counter_that_are_far_ahead() {
    let redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    shell.ok("create hilo paced");
    redis.cli("INCRBY id:{paced}:mark 3600000000");
    let trusted = Shell::new(Some(&format!("{}?durability=trusted", redis.url())));
    trusted.ok("create snowflake events --layout timestamp:41,sequence:12,epoch_ms:0");
    trusted.ok("next events");
    redis.cli("INCRBY id:{events}/0:mark 86400000");
    let report = shell.run("doctor", b"", 1).0;
    for words in [
        "ahead of the store's clock, and grants nothing until 2",
        "more than an hour",
    ] {
        assert!(report.contains(words), "{report}");
    }
}
