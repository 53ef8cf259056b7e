//! A record's two keys: `PREFIX{GROUP}[/REST]:mark` and `...:def`. Pure.
//!
//! The braces are a cluster's hash tag, which keeps a record, and its whole group, on one server.

use id_core::store::GROUP_SEPARATOR;
use percent_encoding::percent_decode_str;

const DEFINITION: &str = ":def";

pub(crate) fn of(prefix: &str, name: &str) -> [String; 2] {
    let mut stem = unclosed(prefix, name);
    if !name.contains(GROUP_SEPARATOR) {
        stem.push('}');
    }
    [format!("{stem}:mark"), stem + DEFINITION]
}

/// What the keys of all names that start with `name` start with.
fn unclosed(prefix: &str, name: &str) -> String {
    let escape = |it: &str| {
        it.replace('%', "%25")
            .replace('{', "%7B")
            .replace('}', "%7D")
    };
    match name.split_once(GROUP_SEPARATOR) {
        Some((group, rest)) => format!("{prefix}{{{}}}/{rest}", escape(group)),
        None => format!("{prefix}{{{}", escape(name)),
    }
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
