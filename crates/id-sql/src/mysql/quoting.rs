//! Text, names and lines, as MySQL reads and writes them. Pure.
#![allow(missing_docs)]

use data_encoding::HEXUPPER;
use id_core::{Error, ErrorKind, Result};

pub(crate) fn bytes(text: &str) -> String {
    format!("X'{}'", HEXUPPER.encode(text.as_bytes()))
}

pub fn text(text: &str) -> String {
    format!("_utf8mb4 {}", bytes(text))
}

pub fn from_hex(hex: &str) -> Option<String> {
    String::from_utf8(HEXUPPER.decode(hex.as_bytes()).ok()?).ok()
}

/// Backticks work with and without `ANSI_QUOTES`.
pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn qualified(schema: Option<&str>, name: &str) -> String {
    let schema = schema.map(|schema| identifier(schema) + ".");
    schema.unwrap_or_default() + &identifier(name)
}

/// A line of these fields, in which a NULL is empty. The cast keeps it text, whatever they are.
pub fn line(word: &str, fields: &[&str]) -> String {
    let fields = fields
        .iter()
        .map(|field| format!(", ' ', IFNULL({field}, '')"));
    format!(
        "CAST(CONCAT('{word}'{}) AS CHAR) AS line",
        String::from_iter(fields)
    )
}

pub(super) fn check_identifier(what: &str, name: &str) -> Result<()> {
    if !(1..=64).contains(&name.chars().count()) || name.contains(char::is_control) {
        let problem = format!("{what} must be 1 to 64 characters without control characters");
        return Err(Error::new(ErrorKind::InvalidInput, problem));
    }
    Ok(())
}
