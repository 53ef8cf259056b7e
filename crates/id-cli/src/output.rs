//! Where results and messages go, and how names are kept from misleading a terminal.

use std::fmt::Display;
use std::io::{self, BufRead, BufWriter, StdoutLock, Write};
use std::time::SystemTime;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::Value;
use tabwriter::TabWriter;

/// Standard output, and the form that results take.
pub struct Output {
    pub text: BufWriter<StdoutLock<'static>>,
    pub json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self {
            text: BufWriter::new(io::stdout().lock()),
            json,
        }
    }

    /// One result on one line.
    pub fn either(&mut self, text: impl Display, json: Value) -> Result<()> {
        if self.json {
            return Ok(writeln!(self.text, "{}", json_text(&json))?);
        }
        Ok(writeln!(self.text, "{text}")?)
    }

    /// A JSON array, or a table with a column for each of `keys`. It takes one object at a time,
    /// because a hundred thousand of them would fill hundreds of megabytes.
    pub fn list(&mut self, keys: &[&str], objects: impl Iterator<Item = Value>) -> Result<()> {
        if !self.json {
            let header = keys.iter().map(|key| key.to_uppercase()).collect();
            let row = |object: Value| keys.iter().map(|key| cell(&object[key])).collect();
            return self.table([header].into_iter().chain(objects.map(row)));
        }
        write!(self.text, "[")?;
        for (index, object) in objects.enumerate() {
            let comma = if index > 0 { "," } else { "" };
            write!(self.text, "{comma}{}", json_text(&object))?;
        }
        Ok(writeln!(self.text, "]")?)
    }

    pub fn table(&mut self, rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
        let mut table = TabWriter::new(Vec::new()).minwidth(0);
        for row in rows {
            writeln!(table, "{}", row.join("\t"))?;
        }
        // An empty last cell would leave the padding before it.
        for line in table.into_inner()?.lines() {
            writeln!(self.text, "{}", line?.trim_end_matches(' '))?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.text.flush()?)
    }
}

/// Writes a line to standard error.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Takes how much is done, and how much there is. The bar shows only on a terminal, and is gone once
/// the function is dropped.
pub fn progress_bar() -> impl Fn(usize, usize) + Send + Sync + 'static {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}

/// A value as a table shows it.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::Array(items) => items.len().to_string(),
        Value::String(text) => printable(text),
        other => other.to_string(),
    }
}

/// A name, in quotes and with escapes if it could mislead a terminal.
pub fn printable(name: &str) -> String {
    if name.contains(char::is_control) || name.contains(is_direction_mark) {
        return format!("{name:?}");
    }
    name.into()
}

/// RFC 3339, in UTC, to the millisecond.
pub fn timestamp(time: SystemTime) -> String {
    jiff::Timestamp::try_from(time).map_or("after 9999".into(), |time| format!("{time:.3}"))
}

/// These can make a terminal show a name, and the rest of its line, in another order.
fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON for the same value, with direction marks as escapes.
fn json_text(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        if is_direction_mark(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}
