//! A `HiddenId` under each setting of the secret, and under none.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, panic, thread};

use id_types::{Error, HiddenId, Id, Key, Numbers, Prefix, Secret, entity};
use serde_test::{Configure, Token, assert_de_tokens_error, assert_tokens};

entity!(Order, "ord");

const SECRET: &str = "0123456789abcdef";
const ONE: HiddenId<Order> = HiddenId::new(1);
const TEXT: &str = "ord_ecj6thj3tt3ea";
const JSON: &str = r#""ord_ecj6thj3tt3ea""#;

/// A process has one secret, so this runs the calling test again, alone in a new one.
fn in_a_new_process(test: impl FnOnce()) {
    if env::var_os("RUNS_ALONE").is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env("RUNS_ALONE", "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

fn install(numbers: Numbers) -> Result<(), Error> {
    Secret::new(SECRET)?.numbers(numbers).install()
}

fn read_json(json: &str) -> Result<HiddenId<Order>, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

fn assert_reads_both_forms() {
    for text in [TEXT, "1", " 1\r\n"] {
        assert_eq!(text.parse(), Ok(ONE));
    }
    for json in [JSON, "1", r#""1""#] {
        assert_eq!(read_json(json), Ok(ONE));
    }
    for json in ["1.0", "9223372036854775808", r#""9223372036854775808""#] {
        assert!(read_json(json).is_err(), "{json}");
    }
    let as_key = BTreeMap::from([(ONE, ONE)]);
    let json = serde_json::to_string(&as_key).unwrap();
    assert_eq!(serde_json::from_str(&json).ok(), Some(as_key));
    assert_tokens(&ONE.compact(), &[Token::Str(TEXT)]);
}

#[test]
fn by_default_only_the_public_text_is_written_and_read() {
    Secret::new(SECRET).unwrap().install().unwrap();
    assert_eq!(
        format!("{ONE:>18} {ONE:?}"),
        format!(" {TEXT} HiddenId(1, {TEXT})")
    );
    assert_eq!(serde_json::to_string(&ONE).unwrap(), JSON);
    assert_eq!(read_json(JSON), Ok(ONE));
    assert_eq!(" ORD_ECJ6THJ3TT3EA\r\n".parse(), Ok(ONE));
    assert_tokens(&ONE.compact(), &[Token::Str(TEXT)]);
    assert_eq!(
        HiddenId::from(Id::from(ONE)),
        HiddenId::from(i64::from(ONE))
    );

    for (json, cause) in [
        ("1", "plain number"),
        (r#""1""#, "plain number"),
        (r#""cus_kmkzyb6j0g752""#, "its prefix is cus, not ord"),
        (r#""ord_ecj6thj3tt3e""#, "not a public ID"),
    ] {
        let error = read_json(json).unwrap_err();
        assert!(error.contains(cause), "{json}: {error}");
    }
    // A deserializer may give a number though it was asked for a string.
    assert_de_tokens_error::<serde_test::Readable<HiddenId<Order>>>(
        &[Token::U64(1)],
        "this is a plain number; only a public ID that starts with ord_ is accepted",
    );
}

#[test]
fn the_first_deploy_writes_numbers_and_reads_both() {
    in_a_new_process(|| {
        install(Numbers::Write).unwrap();
        assert_eq!(ONE.to_string(), "1");
        assert_eq!(serde_json::to_string(&ONE).unwrap(), "1");
        assert_eq!(format!("{ONE:?}"), format!("HiddenId(1, {TEXT})"));
        assert_reads_both_forms();
    });
}

#[test]
fn the_second_deploy_writes_text_and_reads_both() {
    in_a_new_process(|| {
        install(Numbers::Read).unwrap();
        assert_eq!(ONE.to_string(), TEXT);
        assert_eq!(serde_json::to_string(&ONE).unwrap(), JSON);
        assert_reads_both_forms();
    });
}

#[test]
fn with_no_secret_nothing_is_written_or_read() {
    in_a_new_process(|| {
        let words = Error::NoSecret.to_string();
        for text in [TEXT, "1"] {
            assert_eq!(text.parse::<HiddenId<Order>>(), Err(Error::NoSecret));
        }
        for json in [JSON, "1"] {
            assert!(read_json(json).unwrap_err().contains(&words));
        }
        assert_eq!(serde_json::to_string(&ONE).unwrap_err().to_string(), words);
        let panic = panic::catch_unwind(|| ONE.to_string()).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&words));
        assert_eq!(format!("{ONE:?}"), "HiddenId(1)");
    });
}

#[test]
fn only_the_same_secret_and_setting_can_be_installed_again() {
    assert_eq!(install(Numbers::Refuse), Ok(()));
    assert_eq!(install(Numbers::Refuse), Ok(()));
    assert_eq!(install(Numbers::Read), Err(Error::AlreadyInstalled));
    let other = Secret::new("0123456789abcdeF").unwrap();
    assert_eq!(format!("{other:?}"), "Secret { numbers: Refuse, .. }");
    assert_eq!(other.install(), Err(Error::AlreadyInstalled));
    assert_eq!(ONE.to_string(), TEXT);
    assert_eq!(Secret::new(&SECRET[1..]).unwrap_err(), Error::ShortSecret);
}

#[test]
fn each_prefix_has_the_text_of_its_own_key() {
    fn check<T: Prefix>() {
        let key = Key::<T>::new(SECRET.as_bytes()).unwrap();
        for number in [i64::MIN, 0, 1, i64::MAX] {
            let text = key.hide(Id::new(number)).to_string();
            assert_eq!(HiddenId::<T>::new(number).to_string(), text);
            assert_eq!(text.parse(), Ok(HiddenId::<T>::new(number)));
        }
    }
    // These two share a chain of the table of ciphers.
    entity!(First, "an");
    entity!(Second, "c0");
    install(Numbers::Refuse).unwrap();
    check::<First>();
    check::<Second>();
    check::<Order>();
}

#[test]
fn a_bad_prefix_is_an_error_in_serde_and_no_panic_in_debug() {
    struct TooLong;
    impl Prefix for TooLong {
        const PREFIX: &'static str = "abcdefghijklmnopq";
    }
    install(Numbers::Refuse).unwrap();
    let error = serde_json::to_string(&HiddenId::<TooLong>::new(1)).unwrap_err();
    assert!(error.to_string().contains("must be 1 to 16"), "{error}");
    assert_eq!(format!("{:?}", HiddenId::<TooLong>::new(1)), "HiddenId(1)");
}

#[test]
fn a_field_that_serde_skips_is_0() {
    assert_eq!(HiddenId::<Order>::default().get(), 0);
    assert_eq!(Id::<Order>::default().get(), 0);
}

#[test]
fn a_tool_hides_and_reveals_under_any_prefix() {
    let secret = Secret::new(SECRET).unwrap();
    assert_eq!(secret.hide("cus", 1).unwrap(), "cus_kmkzyb6j0g752");
    assert_eq!(secret.reveal(" CUS_kmkzyb6jOg752\r\n"), Ok(1));
    for prefix in ["", "Ord", "ord_", "abcdefghijklmnopq"] {
        assert_eq!(secret.hide(prefix, 1), Err(Error::NotAPrefix));
    }
    for text in ["", "1", "_ecj6thj3tt3ea", "é_ecj6thj3tt3ea", "ord_ecj6"] {
        assert_eq!(secret.reveal(text), Err(Error::Malformed));
    }
}
