//! Reading a setting from text, and comparing it with the stored one.

use std::fmt::Display;

use strum::VariantArray;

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

/// Reads the word that one of an enum's variants displays as.
pub(crate) fn keyword<T: VariantArray + Display + Copy>(what: &str, text: &str) -> Result<T> {
    let choices = T::VARIANTS.iter().map(|&it| (it.to_string(), it));
    one_of(what, text, &Vec::from_iter(choices))
}

/// Reads one of a few words, in any letter case.
pub(crate) fn one_of<T: Copy>(
    what: &str,
    text: &str,
    choices: &[(impl AsRef<str>, T)],
) -> Result<T> {
    let words = Vec::from_iter(choices.iter().map(|(word, _)| word.as_ref()));
    let found = (words.iter()).position(|word| word.eq_ignore_ascii_case(text.trim()));
    let unknown = || Error::invalid(format!("{what} must be one of: {}", words.join(", ")));
    found.map(|index| choices[index].1).ok_or_else(unknown)
}
