//! A record as the values of its two keys: the mark, and `FORMAT REVISION DEFINITION`. Pure.

use id_core::store::{Record, Revision};
use id_core::{Error, ErrorKind, Result};

const FORMAT: i64 = 1;

/// The value of the record's definition key.
pub(crate) fn definition_value(record: &Record) -> String {
    format!("{FORMAT} {} {}", record.revision.get(), record.definition)
}

/// Reads the values that were found at `keys`. The record is absent if both of them are.
pub(crate) fn read(keys: &[String; 2], values: [Option<Vec<u8>>; 2]) -> Result<Option<Record>> {
    if values == [None, None] {
        return Ok(None);
    }
    let [mark, stored] = values.map(Option::unwrap_or_default);
    let [mark, stored] = [&mark, &stored].map(|bytes| String::from_utf8_lossy(bytes));
    let mut fields = stored.splitn(3, ' ');
    let format = fields.next().and_then(plain_integer);
    let revision = fields.next().and_then(plain_integer);
    match (format, plain_integer(&mark), revision, fields.next()) {
        (Some(FORMAT), Some(mark @ 0..), Some(revision), Some(definition)) => {
            Ok(Some(Record::new(mark, definition, Revision::new(revision))))
        }
        (Some(newer), ..) if newer > FORMAT => {
            let problem =
                format!("the record has format {newer}, and this program knows only {FORMAT}");
            Err(Error::new(ErrorKind::NewerFormat, problem).with_remedy("upgrade it"))
        }
        _ => {
            let [mark_key, definition_key] = keys;
            let problem = format!("key {mark_key:?} or {definition_key:?} is missing or damaged");
            Err(Error::new(ErrorKind::Corrupt, problem).with_remedy(
                "repair it, or delete both and create the counter again past every ID it gave out",
            ))
        }
    }
}

/// Takes no plus sign and no leading zero, because the script compares numbers as text.
fn plain_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_plain = text == "0" || !digits.starts_with(['0', '+']);
    text.parse().ok().filter(|_| is_plain)
}
