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
                    (self.line_number, self.line_bytes) = (self.line_number + 1, 0);
                    buffer[filled] = b'\n';
                    return Ok(filled + 1);
                }
                _ => buffer[filled] = byte,
            }
            (filled, self.line_bytes) = (filled + 1, self.line_bytes + 1);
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

/// The lines that are not [decoration](is_decoration), each with its number.
pub fn lines(text: impl BufRead) -> impl Iterator<Item = io::Result<(u64, String)>> {
    let line = |(number, line): (u64, io::Result<Vec<u8>>)| {
        Ok((number, String::from_utf8_lossy(&line?).into_owned()))
    };
    let numbered = (1..).zip(text.split(b'\n')).map(line);
    numbered.filter(|it: &io::Result<(u64, String)>| {
        !it.as_ref().is_ok_and(|(_, line)| is_decoration(line))
    })
}

/// A blank row, or a rule or the row count that psql and mysql print.
pub fn is_decoration(line: &str) -> bool {
    let count = line
        .trim()
        .strip_prefix('(')
        .and_then(|it| it.split_once(" row"));
    count.is_some_and(|(count, _)| count.parse::<u64>().is_ok())
        || line
            .chars()
            .all(|it| it.is_whitespace() || ",;|\"+-".contains(it))
}

pub fn csv_reader<R: Read>(input: R, delimiter: u8) -> csv::Reader<R> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(input)
}

/// One line's cells, trimmed.
pub fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let record = csv_reader(line.as_bytes(), delimiter).into_records().next();
    let record = record.and_then(Result::ok).unwrap_or_default();
    record.iter().map(|cell| cell.trim().into()).collect()
}

/// The cells that hold anything, for each delimiter that the line has.
pub fn filled_cells(line: &str) -> impl Iterator<Item = Vec<String>> {
    let delimiters = DELIMITERS
        .into_iter()
        .filter(|it| line.as_bytes().contains(it));
    delimiters.map(|it| {
        cells(line, it)
            .into_iter()
            .filter(|cell| !cell.is_empty())
            .collect()
    })
}

/// Without the quotes, or the `="..."` or `'` that keep a spreadsheet from rounding a number.
fn bare(cell: &str) -> &str {
    cell.trim_matches(|it: char| it.is_whitespace() || "=\"'".contains(it))
}

/// Whether a cell was meant as a number, and so is no heading.
pub fn looks_numeric(cell: &str) -> bool {
    let is_part = |it: char| it.is_ascii_digit() || it.is_whitespace() || "+-.,'’_eE".contains(it);
    cell.contains(|it: char| it.is_ascii_digit()) && bare(cell).chars().all(is_part)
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
