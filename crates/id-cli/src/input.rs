//! The one reader of files and standard input. It gives lines of UTF-8, within the limits.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Blank lines count too, so that no input is endless.
const MAX_LINES: u64 = 10_000_000;
pub const MAX_LINE_BYTES: usize = 1 << 16;

pub struct Line {
    pub number: u64,
    pub text: String,
}

/// It passes each line on as soon as it is whole, since input may trickle in from a log.
pub struct Input {
    bytes: Box<dyn BufRead>,
    lines_read: u64,
    /// Whether the last line ended in CR, which an LF may follow.
    ended_in_return: bool,
}

impl Input {
    pub fn stdin() -> Self {
        Self::new(io::stdin())
    }

    /// A file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::stdin());
        }
        let file = File::open(path).map_err(|error| anyhow!("{path:?} cannot be read: {error}"))?;
        Ok(Self::new(file))
    }

    fn new(bytes: impl Read + 'static) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
        Self {
            bytes: Box::new(BufReader::new(decoded)),
            lines_read: 0,
            ended_in_return: false,
        }
    }

    /// Appends the next line to `buffer`, without its ending. Returns its number, or `None` at the end.
    pub fn read_line(&mut self, buffer: &mut Vec<u8>) -> Result<Option<u64>> {
        if std::mem::take(&mut self.ended_in_return) && self.bytes.fill_buf()?.starts_with(b"\n") {
            self.bytes.consume(1);
        }
        if self.bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.lines_read += 1;
        let number = self.lines_read;
        ensure!(
            number <= MAX_LINES,
            "the input has over {MAX_LINES} lines; give it in parts, as `split -l` makes them"
        );
        let longest = buffer.len() + MAX_LINE_BYTES;
        loop {
            let chunk = self.bytes.fill_buf()?;
            let end = memchr::memchr2(b'\r', b'\n', chunk);
            buffer.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            ensure!(
                buffer.len() <= longest,
                "line {number} is over {MAX_LINE_BYTES} bytes long"
            );
            self.ended_in_return = end.is_some_and(|end| chunk[end] == b'\r');
            let used = end.map_or(chunk.len(), |end| end + 1);
            self.bytes.consume(used);
            if end.is_some() || used == 0 {
                return Ok(Some(number));
            }
        }
    }
}

impl Line {
    pub fn new(number: u64, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        Self { number, text }
    }
}

impl Iterator for Input {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = Vec::new();
        let number = self.read_line(&mut bytes).transpose()?;
        Some(number.map(|number| Line::new(number, &bytes)))
    }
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
