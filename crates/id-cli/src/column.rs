//! Reading one column of an export from standard input, for `decode`, `hide` and `reveal`.
//!
//! No error of this file's repeats the input, since that may be a secret, pasted in the wrong place.

use anyhow::{Context, Error, Result, bail, ensure};

use crate::exports::{
    Cell, DELIMITERS, MAX_HEADINGS, filled_cells, is_bar, is_decoration, is_scientific,
    looks_numeric, says_no_value, split, starts_with_digit,
};
use crate::input::{Input, Line, MAX_LINE_BYTES, on_line};
use crate::output::tell;

/// Gives `handle` each value of the column with this name, or else of the only one.
pub fn read<T>(
    name: Option<&str>,
    parse: impl Fn(&str) -> Result<T>,
    handle: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    match name {
        Some(name) => read_named(Input::stdin(), name.trim(), parse, handle),
        None => read_only_one(Input::stdin(), parse, handle),
    }
}

/// Parses the cell, or the end of the link that it holds.
pub fn value_of<T>(cell: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let Some((_, link)) = cell.split_once("://") else {
        return parse(cell);
    };
    let path = link.split(['?', '#']).next().unwrap_or_default();
    let (_, end) = (path.trim_end_matches(['/', ' ']).rsplit_once('/')).unwrap_or_default();
    parse(end).ok().context("the link does not end in an ID")
}

fn read_only_one<T>(
    input: Input,
    parse: impl Fn(&str) -> Result<T>,
    mut handle: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut headings = Vec::new();
    let mut has_data = false;
    for line in input {
        let Line { number, text } = line?;
        if is_decoration(&text) {
            continue;
        }
        let cell = on_line(number, only_cell(&text, |cell| parse(cell).is_ok()))?;
        let value = match parse(&cell) {
            Err(error) if !has_data && !looks_numeric(&cell) && headings.len() < MAX_HEADINGS => {
                headings.push(Heading {
                    number,
                    text,
                    error,
                });
                continue;
            }
            value => on_line(number, value)?,
        };
        pass_over(std::mem::take(&mut headings), &cell, |word| {
            parse(word).is_ok()
        })?;
        has_data = true;
        on_line(number, handle(value))?;
    }
    // With no value after it, it was no heading.
    (headings.pop()).map_or(Ok(()), |last| on_line(last.number, Err(last.error)))
}

/// A line above the first value, and why it is none.
struct Heading {
    number: u64,
    text: String,
    error: Error,
}

/// Tells of each heading, and refuses one that may be a bad value. `sample` is a good one.
fn pass_over(headings: Vec<Heading>, sample: &str, is_value: impl Fn(&str) -> bool) -> Result<()> {
    let is_around = |it: char| it.is_whitespace() || it == '"' || DELIMITERS.contains(&it);
    let mut is_below_the_header = false;
    for (index, heading) in headings.iter().enumerate() {
        let Heading { number, error, .. } = heading;
        let text = heading.text.trim_matches(is_around);
        // Further up, a word such as `Sheet12` is a title.
        let may_be_a_row = index + 1 == headings.len() || starts_with_digit(text);
        let is_bad_value = is_below_the_header
            || text.split_whitespace().all(&is_value)
            || (may_be_a_row && is_like_a_value(text, sample));
        ensure!(
            !is_bad_value,
            "line {number}: {error}. If it is a heading, remove it, or name it with --column"
        );
        tell(format!("line {number} is taken for a heading"));
        is_below_the_header = text
            .rsplit('_')
            .next()
            .is_some_and(|end| end.eq_ignore_ascii_case("id"));
    }
    Ok(())
}

/// Whether it is one word that is a link, is half digits, stands for a missing value, or has the prefix
/// of the public ID `sample`.
fn is_like_a_value(word: &str, sample: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let has_prefix = (word.rsplit_once('_').zip(sample.trim().rsplit_once('_'))).is_some_and(
        |((ours, rest), (theirs, _))| {
            ours.eq_ignore_ascii_case(theirs) && !rest.eq_ignore_ascii_case("id")
        },
    );
    !word.contains(char::is_whitespace)
        && (starts_with_digit(word)
            || (digits > 1 && digits * 2 >= word.len())
            || word.contains("://")
            || has_prefix
            || says_no_value(word))
}

/// The line without the empty cells around its one value.
fn only_cell(line: &str, is_value: impl Fn(&str) -> bool) -> Result<String> {
    // A decimal comma is no delimiter.
    if is_scientific(line.trim_end_matches([';', ' '])) {
        return Ok(line.trim_end_matches([',', ';', ' ']).into());
    }
    for cells in filled_cells(line) {
        let texts = cells.iter().map(|cell| cell.text.trim());
        let cells = Vec::from_iter(texts.filter(|text| !text.is_empty()));
        if cells.len() == 1 && (looks_numeric(cells[0]) || is_value(cells[0])) {
            return Ok(cells[0].into());
        }
        ensure!(
            !cells
                .iter()
                .any(|cell| is_value(cell) || is_scientific(cell)),
            "it has several columns, or a number with separators; pick a column with --column NAME"
        );
    }
    Ok(line.into())
}

struct Header {
    delimiter: char,
    headings: Vec<Cell>,
    /// The place of the column that is read.
    index: usize,
}

fn read_named<T>(
    mut input: Input,
    name: &str,
    parse: impl Fn(&str) -> Result<T>,
    mut handle: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let header = find_header(&mut input, name)?;
    while let Some(line) = input.next() {
        let Line { number, text } = line?;
        if !is_decoration(&text) {
            let cell = header.cell_of_row(text, &mut input);
            on_line(number, cell.and_then(|cell| handle(parse(&cell)?)))?;
        }
    }
    Ok(())
}

fn find_header(input: &mut Input, name: &str) -> Result<Header> {
    let is_content = |line: &Result<Line>| !line.as_ref().is_ok_and(|it| is_decoration(&it.text));
    for line in input.filter(is_content).take(MAX_HEADINGS) {
        let Line { number, text } = line?;
        for delimiter in DELIMITERS {
            let headings = split(&text, delimiter);
            let is_named =
                |&index: &usize| headings[index].text.trim().to_lowercase() == name.to_lowercase();
            match Vec::from_iter((0..headings.len()).filter(is_named))[..] {
                [] => {}
                [index] => {
                    return Ok(Header {
                        delimiter,
                        headings,
                        index,
                    });
                }
                _ => bail!("line {number} has several columns named {name:?}"),
            }
        }
    }
    bail!("the first {MAX_HEADINGS} lines have no header with a column {name:?}")
}

impl Header {
    /// A cell in quotes can go on over further lines of `input`.
    fn cell_of_row(&self, mut row: String, input: &mut Input) -> Result<String> {
        const OPEN_QUOTE: &str =
            "a quote is not closed at the end of its cell, so it would hide other rows";
        let mut cells = split(&row, self.delimiter);
        while cells.last().is_some_and(|cell| cell.is_open) {
            let Line { text, .. } = input.next().context(OPEN_QUOTE)??;
            row.extend(["\n", &text]);
            ensure!(
                row.len() <= MAX_LINE_BYTES,
                "its row is over {MAX_LINE_BYTES} bytes long, or {OPEN_QUOTE}"
            );
            if text.contains('"') {
                cells = split(&row, self.delimiter);
            }
        }
        // mysql quotes nothing between its tabs, so a text that starts with a quote only seems open.
        let hides_rows = |cell: &Cell| {
            cell.text.contains('\n')
                && (!cell.was_quoted || (self.delimiter == '\t' && cell.text.contains('\t')))
        };
        ensure!(!cells.iter().any(hides_rows), OPEN_QUOTE);
        // A delimiter in a text or a number moves the cells after it along. psql and mysql quote no bar.
        let is_first = !self.headings[..self.index].iter().any(Cell::is_filled);
        let is_in_the_middle = !is_first && self.index + 1 < self.headings.len();
        let mut further = cells.iter().skip(self.headings.len());
        let has_more = further.any(|cell| cell.is_filled() || is_in_the_middle);
        ensure!(
            !has_more || (is_first && is_bar(self.delimiter)),
            "it has more columns than the header; put a text that has a delimiter in quotes, and \
             save numbers with no separators"
        );
        let cell = cells.into_iter().nth(self.index);
        Ok(cell.map(|cell| cell.text).unwrap_or_default())
    }
}
