//! Reading what spreadsheets and database clients save: lines, cells and whole numbers.

use std::io::{self, BufRead, BufReader, Bytes, Read};
use std::num::IntErrorKind;

use anyhow::{Result, anyhow, bail};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many lines of titles and headers may come before the data.
pub const MAX_HEADINGS: usize = 20;
const MAX_LINE_BYTES: usize = 1 << 16;
/// How much of a bad cell an error shows.
const MAX_SHOWN_CHARS: usize = 60;

/// The input as UTF-8 whose lines end in LF. It passes each line on as soon as it is whole, since
/// input may trickle in from a log.
pub struct Text<R> {
    bytes: Bytes<BufReader<DecodeReaderBytes<R, Vec<u8>>>>,
    previous: u8,
    line_number: u64,
    line_bytes: usize,
}

pub fn text<R: Read>(input: R) -> BufReader<Text<R>> {
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    BufReader::new(Text {
        bytes: BufReader::new(decoded).bytes(),
        previous: 0,
        line_number: 1,
        line_bytes: 0,
    })
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len()
            && let Some(byte) = self.bytes.next().transpose()?
        {
            match (std::mem::replace(&mut self.previous, byte), byte) {
                (b'\r', b'\n') => continue,
                (_, b'\r' | b'\n') => {
                    self.line_number += 1;
                    self.line_bytes = 0;
                    buffer[filled] = b'\n';
                    return Ok(filled + 1);
                }
                _ => buffer[filled] = byte,
            }
            filled += 1;
            self.line_bytes += 1;
            if self.line_bytes > MAX_LINE_BYTES {
                let number = self.line_number;
                return Err(io::Error::other(format!(
                    "line {number} is over {MAX_LINE_BYTES} bytes long"
                )));
            }
        }
        Ok(filled)
    }
}

pub struct Line {
    pub number: u64,
    pub text: String,
}

/// The lines that are not [decoration](is_decoration).
pub fn lines(input: impl BufRead) -> impl Iterator<Item = io::Result<Line>> {
    let line = |(number, bytes): (u64, io::Result<Vec<u8>>)| {
        let text = String::from_utf8_lossy(&bytes?).into_owned();
        Ok(Line { number, text })
    };
    let numbered = (1..).zip(input.split(b'\n')).map(line);
    numbered.filter(|read| !read.as_ref().is_ok_and(|line| is_decoration(&line.text)))
}

/// A blank row, or a rule or the row count that psql and mysql print.
pub fn is_decoration(line: &str) -> bool {
    let is_drawn = |character: char| character.is_whitespace() || ",;|\"+-".contains(character);
    line.chars().all(is_drawn) || is_row_count(line.trim())
}

/// As in `(2 rows)` or `2 rows in set (0.01 sec)`.
fn is_row_count(line: &str) -> bool {
    let parts = line.trim_start_matches('(').split_once(" row");
    parts.is_some_and(|(count, rest)| count.parse::<u64>().is_ok() && rest.ends_with(')'))
}

pub fn csv_reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(input)
}

#[derive(Clone)]
pub struct Cell {
    /// Exactly what was between the quotes, or else the text without the spaces around it.
    pub text: String,
    pub was_trimmed: bool,
}

impl Cell {
    pub fn is_filled(&self) -> bool {
        !self.text.is_empty()
    }

    fn new(raw: &str, may_be_quoted: bool) -> Self {
        let trimmed = raw.trim();
        let quoted = trimmed
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        match quoted.filter(|_| may_be_quoted) {
            Some(exact) => Self {
                text: exact.replace("\"\"", "\""),
                was_trimmed: false,
            },
            None => Self {
                text: trimmed.into(),
                was_trimmed: trimmed != raw,
            },
        }
    }
}

/// One line's cells. The csv crate cannot do this, because it does not tell which were in quotes.
pub fn split(line: &str, delimiter: u8) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut rest = line;
    loop {
        // The tables that psql and mysql draw pad every cell, and quote none.
        let is_drawn = delimiter == b'|' && rest.starts_with(' ');
        let is_quoted = !is_drawn && rest.trim_start_matches(' ').starts_with('"');
        let mut is_inside = false;
        let end = rest.bytes().position(|byte| {
            is_inside ^= is_quoted && byte == b'"';
            byte == delimiter && !is_inside
        });
        cells.push(Cell::new(&rest[..end.unwrap_or(rest.len())], is_quoted));
        let Some(end) = end else { return cells };
        rest = &rest[end + 1..];
    }
}

pub fn delimiters_in(line: &str) -> impl Iterator<Item = u8> {
    let is_in_line = |delimiter: &u8| line.as_bytes().contains(delimiter);
    DELIMITERS.into_iter().filter(is_in_line)
}

/// The cells that hold anything, for each delimiter that the line has.
pub fn filled_cells(line: &str) -> impl Iterator<Item = Vec<Cell>> {
    delimiters_in(line).map(|delimiter| {
        let mut cells = split(line, delimiter);
        cells.retain(Cell::is_filled);
        cells
    })
}

/// Without the quotes, or the `="..."` or `'` that keep a spreadsheet from rounding a number.
fn bare(cell: &str) -> &str {
    cell.trim_matches(|character: char| character.is_whitespace() || "=\"'".contains(character))
}

/// Whether a cell was meant as a number, and so is no heading.
pub fn looks_numeric(cell: &str) -> bool {
    let is_part = |character: char| {
        character.is_ascii_digit() || character.is_whitespace() || "+-.,'’_eE".contains(character)
    };
    cell.contains(|character: char| character.is_ascii_digit()) && bare(cell).chars().all(is_part)
}

pub fn is_scientific(cell: &str) -> bool {
    looks_numeric(cell) && cell.contains(['e', 'E'])
}

pub fn whole_number(cell: &str) -> Result<i64> {
    let cause = match bare(cell).parse::<i64>() {
        Ok(number) => return Ok(number),
        Err(_) if is_scientific(cell) => {
            "has lost digits in a spreadsheet; export it again, with the column formatted as text"
        }
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => {
            "is above 2^63 - 1, the largest ID"
        }
        Err(_) if looks_numeric(cell) => {
            "is not a plain whole number; save it with no separators or decimals"
        }
        Err(_) => "is not a whole number",
    };
    bail!(
        "{:?} {cause}",
        String::from_iter(cell.trim().chars().take(MAX_SHOWN_CHARS))
    )
}

/// Puts the line's number before an error, unless that is a failure to write.
pub fn on_line<T>(number: u64, result: Result<T>) -> Result<T> {
    result.map_err(|error| {
        if error.is::<io::Error>() {
            error
        } else {
            anyhow!("line {number}: {error}")
        }
    })
}
