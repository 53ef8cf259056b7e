//! Text and names, as PostgreSQL reads them. Pure.
#![allow(missing_docs)]

use id_core::{Error, ErrorKind, Result};

/// Text as a literal, whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    let mut literal = String::with_capacity(text.len() + "E''".len());
    literal.push_str("E'");
    for letter in text.chars() {
        if matches!(letter, '\\' | '\'') {
            literal.push(letter);
        }
        literal.push(letter);
    }
    literal + "'"
}

/// Texts as one literal, which the server reads quicker than a literal for each.
pub(super) fn text_array<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut array = String::from("{");
    for (place, text) in texts.enumerate() {
        array.push_str(if place == 0 { "\"" } else { ",\"" });
        for letter in text.chars() {
            if matches!(letter, '\\' | '"') {
                array.push('\\');
            }
            array.push(letter);
        }
        array.push('"');
    }
    literal(&(array + "}")) + "::text[]"
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", identifier(schema), identifier(name))
}

/// PostgreSQL would cut a longer name short.
pub(super) fn check_identifier(what: &str, name: &str) -> Result<()> {
    if !(1..=63).contains(&name.len()) || name.contains(char::is_control) {
        let problem = format!("{what} must be 1 to 63 bytes without control characters");
        return Err(Error::new(ErrorKind::InvalidInput, problem));
    }
    Ok(())
}
