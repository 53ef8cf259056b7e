//! The permanent format, and what people type.

use id_types::{Error, Id, Key, Prefix, PublicId};

macro_rules! entity {
    ($name:ident, $prefix:literal) => {
        struct $name;
        impl Prefix for $name {
            const PREFIX: &'static str = $prefix;
        }
    };
}
entity!(Order, "ord");
entity!(Customer, "cus");
entity!(Longest, "abcdefghijklmno1");

const SECRET: &[u8] = b"0123456789abcdef";

fn hidden<T: Prefix>(number: i64) -> String {
    let key = Key::<T>::new(SECRET).unwrap();
    key.hide(Id::new(number)).to_string()
}

fn seeded() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

#[test]
fn the_format_never_changes() {
    assert_eq!(hidden::<Order>(1), "ord_ecj6thj3tt3ea");
    assert_eq!(hidden::<Order>(2), "ord_vjs761321xtdw");
    assert_eq!(hidden::<Customer>(1), "cus_kmkzyb6j0g752");
}

#[test]
fn any_id_comes_back() {
    let mut rng = seeded();
    let key = Key::<Longest>::new(SECRET).unwrap();
    let random = std::iter::repeat_with(|| rng.i64(..) >> rng.u32(..64)).take(20_000);
    for id in random.chain([i64::MIN, -1, 0, i64::MAX]).map(Id::new) {
        let text = key.hide(id).to_string();
        assert_eq!(key.reveal(text.parse().unwrap()), id);
        assert_eq!(id.to_string().parse(), Ok(id));
    }
}

#[test]
fn it_is_read_as_people_type_it() {
    let clean: PublicId<Customer> = "cus_kmkzyb6j0g752".parse().unwrap();
    for text in [
        "CUS_KMKZYB6J0G752",
        " \tcus_kmkzyb6jog752\r\n",
        "\u{a0}Cus_kmkzyb6jOg752",
    ] {
        assert_eq!(text.parse(), Ok(clean), "{text:?}");
    }
}

#[test]
fn other_text_gets_an_error_that_says_which() {
    let wrong_type = "CUS_kmkzyb6j0g752".parse::<PublicId<Order>>().unwrap_err();
    assert!(
        wrong_type
            .to_string()
            .contains("its prefix is cus, not ord")
    );
    let huge = format!("ord_{}", "a".repeat(1 << 24));
    let set_last_bit = "ord_ecj6thj3tt3eb";
    for text in [
        "",
        "1",
        "ord_",
        "ecj6thj3tt3ea",
        "_ecj6thj3tt3ea",
        "0rd!_ecj6thj3tt3ea",
        "ord_ecj6thj3tt3e",
        "ord_ecj6thj3tt3eaa",
        "ord_ucj6thj3tt3ea",
        "ord_écj6thj3tt3e",
        "\u{1b}[2J_ecj6thj3tt3ea",
        set_last_bit,
        &huge,
    ] {
        let error = text.parse::<PublicId<Order>>().unwrap_err();
        assert!(matches!(error, Error::NotAPublicId { .. }), "{error}");
    }
}

#[test]
fn no_text_panics() {
    let mut rng = seeded();
    for _ in 0..20_000 {
        let mut text: Vec<char> = "ord_ecj6thj3tt3ea".chars().collect();
        let place = rng.usize(..text.len());
        text[place] = if rng.bool() {
            rng.char(..)
        } else {
            rng.char(' '..='~')
        };
        if let Ok(public) = String::from_iter(text).parse::<PublicId<Order>>() {
            assert_eq!(public.to_string().parse(), Ok(public));
        }
    }
}

#[test]
fn a_short_secret_or_a_bad_prefix_is_refused() {
    entity!(Capital, "Ord");
    entity!(Empty, "");
    entity!(TooLong, "abcdefghijklmnopq");
    assert_eq!(
        Key::<Order>::new(&SECRET[1..]).unwrap_err(),
        Error::ShortSecret
    );
    for error in [
        Key::<Capital>::new(SECRET).unwrap_err(),
        Key::<Empty>::new(SECRET).unwrap_err(),
        Key::<TooLong>::new(SECRET).unwrap_err(),
        "ord_ecj6thj3tt3ea"
            .parse::<PublicId<Capital>>()
            .unwrap_err(),
    ] {
        assert!(matches!(error, Error::BadPrefix { .. }), "{error}");
    }
    assert_eq!(
        format!("{:?}", Key::<Order>::new(SECRET).unwrap()),
        "Key { .. }"
    );
}

#[test]
fn json_has_strings() {
    let json = r#"["9007199254740993","ord_ecj6thj3tt3ea"]"#;
    let both: (Id<Order>, PublicId<Order>) = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&both).unwrap(), json);
    let read = |json| serde_json::from_str::<Id<Order>>(json).ok();
    assert_eq!(read("9007199254740993"), Some(both.0));
    assert_eq!(
        ["1.0", "9223372036854775808", r#""a""#].map(read),
        [None; 3]
    );
    assert!(serde_json::from_str::<PublicId<Order>>("1").is_err());
}
