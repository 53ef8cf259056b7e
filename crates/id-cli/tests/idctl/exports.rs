//! What people feed to `decode`, and the layouts and times that they name.

use integration_tests::Postgres;

use crate::Shell;

const ID: &str = "175928847299117063";

#[test]
fn one_column_gives_the_same_as_bare_ids_however_it_was_saved() {
    let shell = Shell::new(None);
    let expected = shell.ok(&format!("decode {ID} {ID}"));
    for export in [
        "id\nID\nID",
        "\u{feff}Tweets, by date\r\n\r\n\"Tweet ID\"\r\n\"ID\"\r\nID\r\n",
        "Report;;\n;;\nid;;\nID;;\nID;;\n;;\n",
        "id,\nID,\n,ID\n",
        "=\"ID\"\n\"=\"\"ID\"\"\"\n",
        "'ID\n\"'ID\",\n",
        "https://example.com/user/status/ID?s=20\nhttps://example.com/channels/1/2/ID/\n",
        "   id   \n--------\n ID\n ID\n(2 rows)\n\n",
        "+----+\n| id |\n+----+\n| ID |\n| ID |\n+----+\n",
    ] {
        let export = export.replace("Tweet ID", "Tweet").replace("ID", ID);
        assert_eq!(
            shell.run("decode", export.as_bytes(), 0).0,
            expected,
            "{export:?}"
        );
    }
    assert_eq!(
        shell.ok(&format!("decode '{ID} https://example.com/status/{ID}")),
        expected
    );
}

#[test]
fn of_several_columns_one_must_be_picked() {
    let shell = Shell::new(None);
    let expected = shell.ok(&format!("decode {ID} {ID}"));
    for export in [
        "Export\ntext,Post,likes\n\"two\nlines, \"\"quoted\"\"\",ID,7\n\n,ID,8\n",
        "post;text\rID;a,b\rID;c\r",
        "n\tPOST\n1\tID\n2\tID\n",
        " n | post\n---+-----\n 1 | ID\n 2 | ID\n(2 rows)\n",
    ] {
        let export = export.replace("ID", ID);
        assert_eq!(
            shell.run("decode --column post", export.as_bytes(), 0).0,
            expected,
            "{export:?}"
        );
        assert!(
            shell
                .run("decode", export.as_bytes(), 1)
                .1
                .contains("--column"),
            "{export:?}"
        );
    }
    assert!(
        shell
            .run("decode --column id", b"a,b\n1,2\n", 1)
            .1
            .contains("no header")
    );
    assert!(
        shell
            .run("decode --column b", b"a,b\n1,2\n3,x\n", 1)
            .1
            .contains("line 3")
    );
}

#[test]
fn every_table_that_psql_draws_is_read() {
    let postgres = Postgres::start("");
    let shell = Shell::new(None);
    shell.ok("create sequence acme");
    let expected = shell.ok(&format!("decode {ID}"));
    for style in ["ascii", "unicode"] {
        for (border, lines) in [(1, "single"), (2, "single"), (2, "double")] {
            let table = |columns: &str| {
                let options = format!(
                    "-X -Plinestyle={style} -Pborder={border} -Punicode_border_linestyle={lines} \
                     -Punicode_column_linestyle={lines} -c\\timing -c"
                );
                let select = format!("SELECT {columns}");
                let arguments = Vec::from_iter(options.split(' ').chain([&*select]));
                postgres.client("psql", &arguments).into_bytes()
            };
            let both = table(&format!("'acme' AS name, {ID} AS past"));
            assert_eq!(
                shell.run("decode", &table(&format!("{ID} AS id")), 0).0,
                expected
            );
            assert_eq!(shell.run("decode --column past", &both, 0).0, expected);
            assert_eq!(shell.run("advance --from -", &both, 0).0, "acme\n");
        }
    }
}

#[test]
fn no_row_is_skipped_or_read_from_the_wrong_column_in_silence() {
    let shell = Shell::new(None);
    for (line, export, cause) in [
        ("decode", "12a\nid\nID", "line 1: "),
        (
            "decode --column id",
            "id\ttext\nID\t\"a\nID\tb\"\n",
            "line 2: a quote",
        ),
        (
            "decode --column id",
            "n,id,x\n1,234,ID,\n",
            "line 2: it has more columns",
        ),
        ("decode", "Tweet\n#N/A\nID", "line 2: "),
        ("decode", "tweet_id\ndeleted\nID", "line 2: "),
        (
            "decode --column id",
            "id,text\nID,\"open\nID,b\n",
            "line 2: a quote",
        ),
        (
            "decode --column id",
            "id\ttext\nID\t\"a\nID\t5\" nail\n",
            "line 2: a quote",
        ),
        (
            "decode --column id",
            "total,id\n1,234,ID\n",
            "line 2: it has more columns",
        ),
    ] {
        let (_, told) = shell.run(line, export.replace("ID", ID).as_bytes(), 1);
        assert!(told.contains(cause), "{export:?}: {told}");
    }
}

#[test]
fn numbers_that_have_lost_their_meaning_are_refused_or_flagged() {
    let shell = Shell::new(None);
    for (export, cause) in [
        ("id\n1.75929E+17\n", "spreadsheet"),
        ("id;\n1,75929E+17;\n", "spreadsheet"),
        ("9223372036854775808", "above 2^63 - 1"),
        ("id\n\"175,928,847\"\n", "separators"),
        ("id\nnone\n", "line 2"),
    ] {
        let (out, err) = shell.run("decode", export.as_bytes(), 1);
        assert!(out.is_empty() && err.contains(cause), "{export:?}: {err}");
    }
    shell.fails("decode 1.75929E+17", 2, "spreadsheet");
    assert!(
        shell
            .run("decode 13179370605", b"", 0)
            .1
            .contains("no real time")
    );
    assert_eq!(shell.run(&format!("decode {ID}"), b"", 0).1, "");
}

#[test]
fn layouts_epochs_and_times() {
    let shell = Shell::new(None);
    for (arguments, time) in [
        (
            "103270115826048975 --layout mastodon",
            "2019-12-08T03:48:33.849Z",
        ),
        (
            "362387865600000 --layout discord --epoch 2024-01-01",
            "2024-01-02T00:00:00.000Z",
        ),
        (
            "362387865600000 --epoch 1704067200000",
            "2024-01-02T00:00:00.000Z",
        ),
        (
            "167772160000 --layout Sonyflake_V2",
            "2025-01-01T00:01:40.000Z",
        ),
    ] {
        assert_eq!(
            shell.json(&format!("decode {arguments}"))["timestamp"],
            time
        );
    }
    for time in [
        "2019-08-04T09:00:00Z",
        "2019-08-04t11:00+02:00",
        "1564909200000",
    ] {
        assert_eq!(shell.ok(&format!("id-at {time}")), "1157939227653046272\n");
    }
    assert_eq!(
        shell.json("id-at 2024-01-02 --epoch 2024-01-01"),
        "362387865600000"
    );
    shell.fails("id-at 2019-08-04T09:00:00", 2, "offset");
    shell.fails("id-at 1564909200", 2, "seconds");
    shell.fails("id-at 2001-01-01", 1, "epoch");
}
