//! `hide` and `reveal`.

use id_types::{Id, Key, Prefix};

use crate::Shell;

/// `Shell` fails any run that prints `hunter2`.
const SECRET: &str =
    "hunter2 is \"only\" the start of a secret that is longer than an error would quote ";

struct Order;

impl Prefix for Order {
    const PREFIX: &'static str = "ord";
}

fn shell() -> Shell {
    let mut shell = Shell::new(None);
    shell.secret = Some(SECRET.into());
    shell
}

fn public(number: i64) -> String {
    let key = Key::<Order>::new(SECRET.as_bytes()).unwrap();
    key.hide(Id::new(number)).to_string()
}

#[test]
fn both_agree_with_the_library_however_the_input_is_typed() {
    let shell = shell();
    let [first, second] = [42, -7].map(public);
    let hidden = format!("{first}\n{second}\n");
    assert_eq!(shell.ok("hide --prefix ord 42 -7"), hidden);
    assert_eq!(shell.ok(&format!("reveal {first} {second}")), "42\n-7\n");
    assert_eq!(shell.json("hide --prefix ORD_ 42"), first);
    assert_eq!(shell.json(&format!("reveal {first}")), "42");
    for form in [
        "A\nB",
        "\u{feff}order_id\r\n\"A\"\r\n\r\n B \r\n",
        " id \n----\n A\n B\n(2 rows)\n",
    ] {
        let input = |a: &str, b: &str| form.replace('B', "\0").replace('A', a).replace('\0', b);
        assert_eq!(
            shell
                .run("hide --prefix ord", input("42", "-7").as_bytes(), 0)
                .0,
            hidden
        );
        let texts = input(&first, &second.to_uppercase());
        assert_eq!(shell.run("reveal", texts.as_bytes(), 0).0, "42\n-7\n");
    }
    assert_eq!(shell.files(), [""; 0]);
}

#[test]
fn bad_input_is_named_by_its_place_and_the_secret_is_never_shown() {
    let mut shell = shell();
    shell.fails("hide --prefix o-d 1", 1, "prefix");
    shell.fails("hide --prefix ord 9223372036854775808", 1, "argument 1");
    shell.fails("reveal 42", 1, "not a public ID");
    let (printed, told) = shell.run("hide --prefix ord", format!("1\n\n{SECRET}").as_bytes(), 1);
    assert!(
        printed == public(1) + "\n" && told.contains("line 3"),
        "{told}"
    );
    shell.run("reveal", SECRET.as_bytes(), 1);
    assert!(shell.ok("hide --help").contains("ID_SECRET"));

    shell.secret = Some("hunter2-hunter2-hunter2".into());
    shell.fails("hide --prefix hunter2-hunter2-hunter2 1", 1, "prefix");
    shell.fails("reveal hunter2-hunter2-hunter2", 1, "argument 1");
    shell.fails("reveal --secret=hunter2-hunter2-hunter2", 2, "--secret");
    shell.fails("hunter2-hunter2-hunter2 reveal", 2, "<SECRET>");
    shell.secret = Some("hunter2".into());
    shell.fails("hide --prefix ord 1", 1, "16 bytes");
    shell.secret = None;
    shell.fails("hide --prefix ord 1", 1, "set $ID_SECRET");
}

#[test]
fn an_export_is_read_as_decode_reads_it() {
    let shell = shell();
    let hidden = public(42);
    for (line, value, result) in [
        ("hide --prefix ord", "42", &*hidden),
        ("reveal", &hidden, "42"),
    ] {
        let run = |options: &str, export: &str, code| {
            let export = export.replace("VALUE", value);
            shell.run(&format!("{line} {options}"), export.as_bytes(), code)
        };
        let several = "Orders\ntotal;Key;note\n9,50;VALUE;\"two\nlines\"\n";
        assert!(run("", several, 1).1.contains("--column"));
        for (options, export) in [
            ("--column key", several),
            ("", "Sheet1\n\nuser2_id\nVALUE\n"),
            ("", "Orders of May\n\nkey\nVALUE\n"),
            ("", "https://shop.example/orders/VALUE/?tab=lines\n"),
            (&format!("https://shop.example/orders/{value}"), ""),
        ] {
            assert_eq!(run(options, export, 0).0, format!("{result}\n"), "{export}");
        }
        for bad in [
            "41id",
            &format!("{}id", &value[..value.len().min(9)]),
            &format!("{value} {value}"),
            "https://shop.example/id",
            "NULL",
        ] {
            let (printed, told) = run("", &format!("{bad}\nVALUE\n"), 1);
            assert!(
                printed.is_empty() && told.contains("line 1: "),
                "{bad}: {told}"
            );
        }
        assert_eq!(
            run("", "invalid\nVALUE\n", 0).1,
            "line 1 is taken for a heading\n"
        );
    }
}
