//! The files of `name,past` rows that people feed to `recover` and `advance`.

use integration_tests::Redis;

use crate::Shell;

/// Sequences with exactly these names, on a Redis that has since restarted from a snapshot.
fn in_doubt(names: &[&str]) -> (Redis, Shell) {
    let mut redis = Redis::start("");
    let shell = Shell::new(Some(&redis.url()));
    for name in names {
        let created = shell.command("create sequence").arg(name).output();
        assert!(created.unwrap().status.success(), "{name:?}");
    }
    redis.cli("SAVE");
    redis.restart();
    (redis, shell)
}

/// The names that the file would recover, one a line.
#[track_caller]
fn names_in(shell: &Shell, file: &str) -> String {
    shell.run("recover --from -", file.as_bytes(), 0).0
}

#[track_caller]
fn assert_refused(shell: &Shell, file: impl AsRef<[u8]>, words: &str) {
    let (_, told) = shell.run("recover --from - --yes", file.as_ref(), 1);
    let error = told.split_once("error: ").unwrap().1;
    assert!(error.contains(words), "{told}");
}

#[test]
fn a_quoted_name_is_exact() {
    let (_redis, shell) = in_doubt(&["t/acme", "t/acme ", " t/acme", " ", "5\" nail"]);
    for (file, name) in [
        ("t/acme,5", "t/acme"),
        ("\"t/acme\" , 5", "t/acme"),
        ("\" t/acme\";5", " t/acme"),
        ("past, name\n5, \"t/acme \"", "t/acme "),
        ("\" \",5", " "),
        ("\"5\"\" nail\",5", "5\" nail"),
        ("5\" nail\t5", "5\" nail"),
    ] {
        assert_eq!(names_in(&shell, file), format!("{name}\n"), "{file:?}");
    }
    shell.run("recover --from - --yes", b"\"t/acme \",5", 0);
    shell.fails("next t/acme", 1, "in doubt");
    let next = shell.command("next").arg("t/acme ").output().unwrap();
    assert_eq!(next.stdout, b"6\n");
}

#[test]
fn a_bare_name_loses_its_spaces_unless_a_counter_has_some() {
    let (_redis, shell) = in_doubt(&["t/acme", "t/acme ", "t/zeta"]);
    assert_eq!(names_in(&shell, " t/zeta ,5"), "t/zeta\n");
    // As psql saves it, with `--csv` and without.
    for file in ["name,past\nt/acme ,5", " name    | past\n t/acme  |    5"] {
        assert_refused(
            &shell,
            file,
            "line 2: it may mean \"t/acme\" or \"t/acme \"",
        );
    }
}

#[test]
fn a_bad_first_row_is_not_taken_for_a_heading() {
    let (_redis, shell) = in_doubt(&["acme", "no/acme", "no/zeta"]);
    for (start, line) in [
        ("name,past\nno/acme,n/a", 2),
        ("name,past\nno/acme,", 2),
        ("name,past\nno/acme", 2),
        ("name,past\n,5", 2),
        ("Export\ntenant,largest\nnew,unknown", 3),
        ("tenant,largest\nnew,", 2),
        ("new,", 1),
        ("new,NULL", 1),
        ("acme,unknown", 1),
        ("no/new,#DIV/0!", 1),
    ] {
        let file = format!("{start}\nno/zeta,5\n");
        assert_refused(&shell, file, &format!("line {line}: "));
    }
    shell.fails("next no/zeta", 1, "in doubt");
    for title in ["Largest numbers,\n,", "sep=,", "Export"] {
        assert_eq!(names_in(&shell, &format!("{title}\nacme,5")), "acme\n");
    }
}

#[test]
fn columns_are_read_by_the_header() {
    let (_redis, shell) = in_doubt(&["7", "b"]);
    for file in [
        "past,name\n50,7\n60,b\n",
        "Exported,2026-12-29\nName;Rows;PAST\n7;1;50\nb;;60\n",
        ",name,past,note\n0,7,50,\"x, y\"\n1,b,60,\n",
        "+--+--+\n| max | name |\n+--+--+\n|  50 | 7    |\n|  60 | b    |\n+--+--+\n2 rows in set (0.00 sec)\n",
    ] {
        assert_eq!(names_in(&shell, file), "7\nb\n", "{file:?}");
    }
    for (file, cause) in [
        (&b"name,past\nb,1,234"[..], "line 2: it has more columns"),
        (b"name,past,note\nb,1,234,", "line 2: it has more columns"),
        (b"name,past,past\nb,1,2", "line 1: it has several columns"),
        (b"tenant,rows,largest\nb,1,2", "`name` and `past`"),
        (b"caf\xe9,5", "UTF-8"),
    ] {
        assert_refused(&shell, file, cause);
    }
    shell.run("recover --from - --yes", b"past,rows,name\n50,9,7", 0);
    assert_eq!(shell.ok("next 7"), "51\n");
}
