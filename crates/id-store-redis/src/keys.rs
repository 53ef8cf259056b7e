//! A record's two keys: `PREFIX{GROUP}[/REST]:mark` and `...:def`. Pure.
//!
//! The braces are a cluster's hash tag, which keeps a record, and its whole group, on one server.

use id_core::store::GROUP_SEPARATOR;
use percent_encoding::percent_decode_str;

const DEFINITION: &str = ":def";

pub(crate) const SLOTS: u16 = 16384;

pub(crate) fn of(prefix: &str, name: &str) -> [String; 2] {
    let mut stem = unclosed(prefix, name);
    if !name.contains(GROUP_SEPARATOR) {
        stem.push('}');
    }
    [[&stem, ":mark"].concat(), stem + DEFINITION]
}

/// The slot of a key. Only its hash tag counts, which is what its first braces hold, if anything.
pub(crate) fn slot_of(key: &str) -> u16 {
    let tag = key
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'));
    let tag = tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty());
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key).as_bytes()) % SLOTS
}

/// A name that no record has. Its hash slot depends on `number`.
pub(crate) fn unused_name(number: u32) -> String {
    format!("{number}{GROUP_SEPARATOR}?")
}

/// What the keys of all names that start with `name` start with.
fn unclosed(prefix: &str, name: &str) -> String {
    let mut stem = String::with_capacity(prefix.len() + name.len() + "{}:def".len());
    stem.push_str(prefix);
    stem.push('{');
    let group_and_rest = name.split_once(GROUP_SEPARATOR);
    for letter in group_and_rest.map_or(name, |(group, _)| group).chars() {
        match letter {
            '%' => stem.push_str("%25"),
            '{' => stem.push_str("%7B"),
            '}' => stem.push_str("%7D"),
            _ => stem.push(letter),
        }
    }
    if let Some((_, rest)) = group_and_rest {
        stem.push_str("}/");
        stem.push_str(rest);
    }
    stem
}

/// A SCAN pattern for one key of each name that starts with `start`.
pub(crate) fn pattern(prefix: &str, start: &str) -> String {
    let mut pattern = String::new();
    for letter in unclosed(prefix, start).chars() {
        pattern.extend("*?[]\\".contains(letter).then_some('\\'));
        pattern.push(letter);
    }
    pattern + "*" + DEFINITION
}

/// The name whose definition is at `key`.
pub(crate) fn name(prefix: &str, key: &str) -> Option<String> {
    let stem = key.strip_prefix(prefix)?.strip_suffix(DEFINITION)?;
    let (group, rest) = stem.strip_prefix('{')?.split_once('}')?;
    let group = percent_decode_str(group).decode_utf8().ok()?;
    match rest {
        "" => Some(group.into()),
        _ => Some(format!(
            "{group}{GROUP_SEPARATOR}{}",
            rest.strip_prefix('/')?
        )),
    }
}
