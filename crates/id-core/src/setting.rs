//! Reading a setting from text, and comparing it with the stored one.

use std::fmt::Display;

use crate::{Error, ErrorKind, Result};

/// Refuses a setting that was given and differs from the stored one.
pub(crate) fn same_setting<T: PartialEq + Display>(
    setting: &str,
    given: Option<T>,
    stored: T,
) -> Result<()> {
    match given {
        Some(given) if given != stored => Err(Error::new(
            ErrorKind::Mismatch,
            format!("its {setting} is stored as {stored}, but it was opened with {given}"),
        )
        .with_remedy("leave the setting out to use the stored one")),
        _ => Ok(()),
    }
}

/// Reads one of a few words, in any letter case.
pub(crate) fn one_of<T: Copy>(what: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
        Error::invalid(format!("{what} must be one of: {}", words.join(", ")))
    })
}
