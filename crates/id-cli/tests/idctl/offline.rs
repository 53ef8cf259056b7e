//! What needs no store: decode, usage and completions.

use serde_json::json;

use crate::Shell;

#[test]
fn decode_gives_the_published_fields() {
    let shell = Shell::new(None);
    let expected = json!({
        "id": "175928847299117063",
        "timestamp": "2016-04-30T11:18:25.796Z",
        "datacenter": 1,
        "worker": 0,
        "sequence": 7,
    });
    assert_eq!(
        shell.json("decode 175928847299117063 --layout discord"),
        expected
    );
    let table = "ID                   TIMESTAMP                 DATACENTER  WORKER  SEQUENCE\n\
                 5                    2010-11-04T01:42:54.657Z  0           0       5\n";
    assert_eq!(shell.ok("decode 5"), table);
    shell.fails("decode -5", 1, "-5");
    assert_eq!(shell.files(), [""; 0]);
}

#[test]
fn decode_reads_lines_as_people_save_them() {
    let shell = Shell::new(None);
    let utf16 = "\u{feff}11\r\n22\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        "11\n22",
        "11\r\n22\r\n",
        "11\r22\r",
        "\u{feff}\n \t11 \n\n\"22\"\u{a0}\n\n",
    ];
    for input in texts.map(Vec::from).into_iter().chain([utf16]) {
        assert_eq!(
            shell.run("decode", &input, 0).0,
            shell.ok("decode 11 22"),
            "{input:?}"
        );
    }
}

#[test]
fn decode_names_a_bad_line() {
    let shell = Shell::new(None);
    let long = format!("11\n\n{}", "9".repeat(1 << 20));
    for input in [
        "11\r\n\r\n1.2e17\r\n",
        "11\r\r-4",
        "11\n\n\u{1b}[2J\n",
        &long,
    ] {
        let (out, err) = shell.run("decode", input.as_bytes(), 1);
        assert_eq!(out, shell.ok("decode 11"));
        assert!(err.contains("line 3") && !err.contains('\u{1b}'), "{err}");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let shell = Shell::new(None);
    for (line, words) in [
        ("", "Usage"),
        ("nxt orders", "next"),
        ("next orders --count -1", "-1"),
        ("range orders 0", "zero"),
        ("advance orders", "--past"),
        ("alter s", "--increment"),
        ("alter s --cycle --no-cycle", "--no-cycle"),
        ("create sequence s --as u64", "i64"),
        ("create hilo h --recovery never", "manual"),
        ("decode 1 --layout pleroma", "twitter"),
        ("decode one", "one"),
    ] {
        shell.fails(line, 2, words);
    }
    assert_eq!(shell.files(), [""; 0]);
}

#[test]
fn help_has_examples_and_completions_know_the_commands() {
    let shell = Shell::new(None);
    assert!(
        shell
            .ok("create sequence --help")
            .contains("Example: idctl create sequence")
    );
    for name in ["bash", "zsh", "fish"] {
        assert!(
            shell
                .ok(&format!("completions {name}"))
                .contains("increment-size")
        );
    }
}
