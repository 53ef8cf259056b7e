//! Reading the rows that our statements give. Pure.
//!
//! Each row is one line of text: a word that says what it is, then fields with spaces between.
#![allow(
    missing_docs,
    missing_debug_implementations,
    clippy::missing_errors_doc
)]

use std::str::FromStr;

use id_core::store::{Record, Revision};
use id_core::{Error, ErrorKind, Result};

/// The format of a row in the table.
pub(crate) const FORMAT: i32 = 1;

/// The fields of one line that have not been read yet.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a str);

/// The fields of each line that starts with `word`.
pub fn lines_of<'a>(lines: &'a [String], word: &str) -> impl Iterator<Item = Fields<'a>> {
    let fields = move |line: &'a String| line.strip_prefix(word)?.strip_prefix(' ');
    lines.iter().filter_map(fields).map(Fields)
}

/// The fields of a line that must be there.
pub fn line_of<'a>(lines: &'a [String], word: &str) -> Result<Fields<'a>> {
    lines_of(lines, word).next().ok_or_else(unexpected_reply)
}

impl<'a> Fields<'a> {
    pub fn word(&mut self) -> &'a str {
        let (word, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        self.0 = rest;
        word
    }

    /// `None` for a NULL, which is written as nothing.
    pub fn optional<T: FromStr>(&mut self) -> Option<T> {
        self.word().parse().ok()
    }

    pub fn required<T: FromStr>(&mut self) -> Result<T> {
        self.optional().ok_or_else(unexpected_reply)
    }

    pub fn flag(&mut self) -> bool {
        matches!(self.word(), "t" | "1" | "ON")
    }

    /// The last field, which may hold spaces.
    pub fn rest(self) -> &'a str {
        self.0
    }

    /// Reads a row's format, mark and revision. `definition` reads its definition from the rest.
    pub fn record(mut self, definition: impl FnOnce(&str) -> Option<String>) -> Result<Record> {
        match (
            self.optional(),
            self.optional(),
            self.optional(),
            definition(self.0),
        ) {
            (Some(FORMAT), Some(mark @ 0..), Some(revision), Some(definition)) => {
                Ok(Record::new(mark, definition, Revision::new(revision)))
            }
            (Some(newer), ..) if newer > FORMAT => {
                let problem =
                    format!("the row has format {newer}, and this program knows only {FORMAT}");
                Err(Error::new(ErrorKind::NewerFormat, problem).with_remedy("upgrade it"))
            }
            _ => Err(Error::new(ErrorKind::Corrupt, "the row is damaged")
                .with_remedy("repair or delete it")),
        }
    }
}

pub fn unexpected_reply() -> Error {
    Error::new(ErrorKind::Corrupt, "a reply lacks what was asked for")
        .with_remedy("check that the driver passes on every row")
}
