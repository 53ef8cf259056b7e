//! IDs as JSON strings.

use serde::{Deserialize, Serialize};
use serde_json::{from_str, to_string};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Id(#[serde(with = "id_core::as_string")] i64);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Parent(#[serde(with = "id_core::as_string::option")] Option<i64>);

#[test]
fn it_writes_a_string_and_reads_a_string_or_an_integer() {
    for id in [0, -1, (1 << 53) + 1, i64::MAX, i64::MIN] {
        let (quoted, bare) = (format!("\"{id}\""), id.to_string());
        assert_eq!(to_string(&Id(id)).unwrap(), quoted);
        assert_eq!(to_string(&Parent(Some(id))).unwrap(), quoted);
        for text in [quoted, bare] {
            assert_eq!(from_str::<Id>(&text).unwrap(), Id(id));
            assert_eq!(from_str::<Parent>(&text).unwrap(), Parent(Some(id)));
        }
    }
}

#[test]
fn an_absent_id_is_null() {
    assert_eq!(to_string(&Parent(None)).unwrap(), "null");
    assert_eq!(from_str::<Parent>("null").unwrap(), Parent(None));
}

#[test]
fn what_may_have_been_rounded_or_is_no_id_is_refused() {
    let too_large = ["9223372036854775808", "\"9223372036854775808\""];
    let others = ["1.0", "1e18", "\"1.0\"", "\"\"", "\"x\"", "true", "null"];
    for text in too_large.into_iter().chain(others) {
        let error = from_str::<Id>(text).unwrap_err().to_string();
        assert!(error.contains("a 64-bit ID"), "{text}: {error}");
    }
}
