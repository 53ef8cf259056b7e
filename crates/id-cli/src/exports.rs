//! The lines that spreadsheets and database clients save: their cells and whole numbers. Pure.

use std::num::IntErrorKind;

use anyhow::{Result, bail};

/// The last two are psql's Unicode borders.
pub const DELIMITERS: [char; 6] = [',', ';', '\t', '|', '│', '║'];
/// How many lines of titles and headers may come before the data.
pub const MAX_HEADINGS: usize = 20;
/// How much of a bad cell an error shows.
const MAX_SHOWN_CHARS: usize = 60;

/// What exports write in place of a value, in small letters.
const NO_VALUE: [&str; 7] = ["null", "\\n", "n/a", "na", "nan", "none", "inf"];

/// A blank row, or a rule, the row count or the time that psql and mysql print.
pub fn is_decoration(line: &str) -> bool {
    let is_drawn = |character: char| {
        character.is_whitespace()
            || matches!(character, ',' | ';' | '|' | '"' | '+' | '-' | '─'..='╿')
    };
    line.chars().all(is_drawn) || is_row_count(line.trim()) || is_timing(line.trim())
}

/// As in `Time: 0.512 ms` or `Time: 1234,567 ms (00:01,235)`.
fn is_timing(line: &str) -> bool {
    let parts = line
        .strip_prefix("Time: ")
        .and_then(|rest| rest.split_once(" ms"));
    parts
        .is_some_and(|(time, rest)| looks_numeric(time) && (rest.is_empty() || rest.ends_with(')')))
}

/// As in `(2 rows)` or `2 rows in set (0.01 sec)`.
fn is_row_count(line: &str) -> bool {
    let parts = line.trim_start_matches('(').split_once(" row");
    parts.is_some_and(|(count, rest)| count.parse::<u64>().is_ok() && rest.ends_with(')'))
}

/// As `NULL` does, and a spreadsheet's `#N/A` or `#DIV/0!`.
pub fn says_no_value(cell: &str) -> bool {
    let is_error = cell.starts_with('#') && cell.ends_with(['!', '?', 'A']);
    is_error || NO_VALUE.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub fn starts_with_digit(cell: &str) -> bool {
    cell.starts_with(|character: char| character.is_ascii_digit())
}

pub fn is_bar(delimiter: char) -> bool {
    matches!(delimiter, '|' | '│' | '║')
}

#[derive(Clone)]
pub struct Cell {
    /// Exactly what was between the quotes, or else the text without the spaces around it.
    pub text: String,
    pub was_quoted: bool,
    pub was_trimmed: bool,
    /// Whether the line ended inside its quotes.
    pub is_open: bool,
}

impl Cell {
    pub fn is_filled(&self) -> bool {
        !self.text.is_empty()
    }

    fn new(raw: &str, starts_with_quote: bool, is_open: bool) -> Self {
        let trimmed = raw.trim();
        let quoted = trimmed
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        let quoted = quoted.filter(|_| starts_with_quote);
        Self {
            text: quoted.map_or_else(|| trimmed.into(), |exact| exact.replace("\"\"", "\"")),
            was_quoted: quoted.is_some(),
            was_trimmed: quoted.is_none() && trimmed != raw,
            is_open,
        }
    }
}

/// One line's cells. The csv crate cannot do this, because it does not tell which were in quotes.
pub fn split(line: &str, delimiter: char) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut rest = line;
    loop {
        // The tables that psql and mysql draw pad every cell, and quote none.
        let is_drawn = is_bar(delimiter) && rest.starts_with(' ');
        let is_quoted = !is_drawn && rest.trim_start_matches(' ').starts_with('"');
        let mut is_inside = false;
        let end = rest.find(|character| {
            is_inside ^= is_quoted && character == '"';
            character == delimiter && !is_inside
        });
        cells.push(Cell::new(
            &rest[..end.unwrap_or(rest.len())],
            is_quoted,
            is_inside,
        ));
        let Some(end) = end else { return cells };
        rest = &rest[end + delimiter.len_utf8()..];
    }
}

pub fn delimiters_in(line: &str) -> impl Iterator<Item = char> {
    DELIMITERS
        .into_iter()
        .filter(|&delimiter| line.contains(delimiter))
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
pub fn bare(cell: &str) -> &str {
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
