//! Reading a file of `name,past` rows. A row that is skipped, or taken for another counter's, lets
//! IDs repeat, so whatever could be either is refused.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use id_core::admin::{self, IfMissing};

use crate::exports::{
    Cell, MAX_HEADINGS, delimiters_in, filled_cells, is_decoration, looks_numeric, says_no_value,
    split, starts_with_digit, whole_number,
};
use crate::input::{Input, Line, on_line};
use crate::output::tell;
use crate::store::Store;

/// The whole file is held in memory, since it is checked before anything changes.
const MAX_MEBIBYTES: usize = 256;
/// A heading with a word that starts like one of these is that of a column of numbers.
const WORDS_FOR_A_VALUE: &str =
    "coalesce column count current greatest high id larg last max next num pos seq val";
const COLUMNS: &str = "it must have two columns, a counter's name and the value to go past, or the \
                       file must have a header with the columns `name` and `past`";
const IF_A_HEADING: &str = "if it is a heading, remove it, or make it `name,past`";

struct Row {
    name: Cell,
    past: i64,
}

/// Where a header says that the name and the value are.
struct Columns {
    delimiter: char,
    name: usize,
    past: usize,
    headings: Vec<Cell>,
}

/// Reads the rows of a file, or of standard input for `-`. Where the file leaves a doubt, the names
/// in `store` settle it.
pub async fn read(path: &Path, store: Store, if_missing: IfMissing) -> Result<Vec<(String, i64)>> {
    let whole = read_whole(Input::open(path)?)?;
    let lines = (1..).zip(whole.split(|&byte| byte == b'\n'));
    let lines = lines.map(|(number, bytes)| Line::new(number, bytes));
    let mut lines = lines.filter(|line| !is_decoration(&line.text));
    let mut start = Vec::from_iter(lines.by_ref().take(MAX_HEADINGS));
    let (columns, headings) = take_headings(&mut start)?;
    let mut rows = Vec::new();
    let mut trimmed = Vec::new();
    for Line { number, text } in start.into_iter().chain(lines) {
        let row = match &columns {
            Some(columns) => columns.row(&text),
            None => row_of_two_cells(&text),
        };
        let Row { name, past } = on_line(number, row)?;
        if name.was_trimmed {
            let text = name.text.clone();
            trimmed.push(Line { number, text });
        }
        rows.push((name.text, past));
    }
    let Some((first_name, _)) = rows.first() else {
        bail!("{path:?} has no row with a counter's name and a number");
    };
    if let Some(last) = headings.last().filter(|_| columns.is_none()) {
        let is_in_doubt =
            if_missing != IfMissing::Refuse && could_be_a_new_counter(&last.text, first_name);
        ensure!(
            !is_in_doubt,
            "line {}: it has no whole number; {IF_A_HEADING}",
            last.number
        );
    }
    if !headings.is_empty() || !trimmed.is_empty() {
        let counters = admin::list(store, "").await?;
        check_headings(&headings, &counters, first_name)?;
        check_trimmed(&trimmed, &counters)?;
    }
    Ok(rows)
}

/// The lines, with an LF after each. They take far less room than rows do.
fn read_whole(mut input: Input) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    while input.read_line(&mut whole)?.is_some() {
        whole.push(b'\n');
        ensure!(
            whole.len() <= MAX_MEBIBYTES << 20,
            "the file has over {MAX_MEBIBYTES} MiB; give it in parts, as `split -l` makes them"
        );
    }
    Ok(whole)
}

/// Removes the titles and the header from the first lines. Returns the columns if the header names
/// them, and the lines that were only guessed to be headings.
fn take_headings(start: &mut Vec<Line>) -> Result<(Option<Columns>, Vec<Line>)> {
    for (index, line) in start.iter().enumerate() {
        if row_of_two_cells(&line.text).is_ok() {
            break;
        }
        if let Some(columns) = on_line(line.number, Columns::find(&line.text))? {
            let mut titles = Vec::from_iter(start.drain(..=index));
            titles.pop();
            return Ok((Some(columns), titles));
        }
    }
    let before_rows = start.iter().take_while(|line| !has_value(&line.text));
    let is_header = |line: &Line| filled_cells(&line.text).any(|cells| cells.len() > 1);
    let titles = before_rows.clone().count();
    let count = match (before_rows.clone().position(is_header), before_rows.last()) {
        (Some(header), _) => header + 1,
        (None, Some(last)) if lacks_its_value(last, start.get(titles)) => titles - 1,
        (None, _) => titles,
    };
    Ok((None, start.drain(..count).collect()))
}

/// Whether a line of one cell is a row and no title: it has a delimiter, and the next row is right
/// below it. Excel's `sep=` line is neither.
fn lacks_its_value(line: &Line, next_row: Option<&Line>) -> bool {
    delimiters_in(&line.text).next().is_some()
        && next_row.is_some_and(|next| next.number == line.number + 1)
        && !line.text.starts_with("sep=")
}

fn has_value(line: &str) -> bool {
    let is_value = |cell: Cell| looks_numeric(&cell.text) || says_no_value(&cell.text);
    let ends_in_number =
        |cells: Vec<Cell>| matches!(&cells[..], [_, last] if starts_with_digit(&last.text));
    filled_cells(line).flatten().any(is_value) || filled_cells(line).any(ends_in_number)
}

/// Whether the line above the rows may be a bad row, for a counter that the store cannot know yet.
/// Where the names have a folder, one without is no name.
fn could_be_a_new_counter(line: &str, first_name: &str) -> bool {
    let second_cell = filled_cells(line).find_map(|cells| cells.into_iter().nth(1));
    let Some(value) = second_cell.map(|cell| cell.text.to_lowercase()) else {
        let words = Vec::from_iter(line.split_whitespace());
        return matches!(words[..], [_, value] if whole_number(value).is_ok());
    };
    if value.contains(|it: char| it.is_ascii_digit()) {
        // Spreadsheets make up such headings.
        return !value.starts_with("column");
    }
    let is_known = |word: &str| {
        WORDS_FOR_A_VALUE
            .split(' ')
            .any(|known| word.starts_with(known))
    };
    let is_heading =
        value.ends_with("_no") || value.split(|it: char| !it.is_alphabetic()).any(is_known);
    !is_heading && !first_name.contains('/')
}

impl Columns {
    /// A header has both `name` and `past`, or one of them and a single other heading.
    fn find(line: &str) -> Result<Option<Self>> {
        for delimiter in delimiters_in(line) {
            let headings = split(line, delimiter);
            let filled = (0..headings.len()).filter(|&index| headings[index].is_filled());
            let named = |word: &str| -> Result<Option<usize>> {
                let is_word = |&index: &usize| headings[index].text.eq_ignore_ascii_case(word);
                let mut found = filled.clone().filter(is_word);
                let first = found.next();
                ensure!(
                    found.next().is_none(),
                    "it has several columns named {word:?}"
                );
                Ok(first)
            };
            let has_two = filled.clone().count() == 2 && !has_value(line);
            let other = |known: Option<usize>| {
                let known = known.filter(|_| has_two)?;
                filled.clone().find(|&index| index != known)
            };
            let name = named("name")?;
            let past = named("past")?;
            if let (Some(name), Some(past)) = (name.or(other(past)), past.or(other(name))) {
                return Ok(Some(Self {
                    delimiter,
                    name,
                    past,
                    headings,
                }));
            }
        }
        Ok(None)
    }

    fn row(&self, line: &str) -> Result<Row> {
        let cells = split(line, self.delimiter);
        // A delimiter in a name or a number, as in 1,234, moves the cells after it along. Only
        // after two columns are further empty cells sure to be harmless.
        let last_filled = |cells: &[Cell]| cells.iter().rposition(Cell::is_filled);
        let has_other_columns = self.headings.iter().filter(|cell| cell.is_filled()).count() > 2;
        if last_filled(&cells) > last_filled(&self.headings)
            || (has_other_columns && cells.len() > self.headings.len())
        {
            bail!(
                "it has more columns than the header; put a name that has a delimiter in quotes, \
                 and save numbers with no separators"
            );
        }
        let name = cells.get(self.name).filter(|cell| cell.is_filled());
        let past = cells.get(self.past).map_or("", |cell| &cell.text);
        Row::new(name.context("it has no counter's name")?.clone(), past)
    }
}

fn row_of_two_cells(line: &str) -> Result<Row> {
    let pairs = filled_cells(line).filter_map(|cells| <[Cell; 2]>::try_from(cells).ok());
    // The comma is the last resort, because it can also be in a name or a number.
    let pair = pairs.filter(|[_, past]| looks_numeric(&past.text)).last();
    let [name, past] = pair.context(COLUMNS)?;
    Row::new(name, &past.text)
}

impl Row {
    fn new(name: Cell, past: &str) -> Result<Self> {
        ensure!(
            !name.text.contains(char::REPLACEMENT_CHARACTER),
            "its name is not in UTF-8; save the file as UTF-8"
        );
        match whole_number(past) {
            Ok(past) => Ok(Self { name, past }),
            Err(error) => bail!("the value for {:?}: {error}", name.text),
        }
    }
}

/// Refuses a heading that starts with a counter's name, or with a name like the first row's, and tells
/// of the others. `counters` is sorted.
fn check_headings(headings: &[Line], counters: &[String], first_name: &str) -> Result<()> {
    let folder = first_name.find('/').map(|slash| &first_name[..=slash]);
    let is_counter = |name: &String| {
        counters.binary_search(name).is_ok()
            || folder.is_some_and(|folder| name.starts_with(folder))
    };
    for Line { number, text } in headings {
        let first_cells = filled_cells(text).filter_map(|cells| cells.into_iter().next());
        let mut names = first_cells
            .map(|cell| cell.text)
            .chain([text.trim().into()]);
        if let Some(name) = names.find(is_counter) {
            bail!("line {number}: it has no value for the counter {name:?}; {IF_A_HEADING}");
        }
        tell(format!("line {number} is taken for a heading"));
    }
    Ok(())
}

/// Databases do not quote a name for the spaces around it, so those may have been part of it.
fn check_trimmed(names: &[Line], counters: &[String]) -> Result<()> {
    let with_spaces = counters.iter().filter(|name| name.trim() != *name);
    let by_trimmed: HashMap<_, _> = with_spaces.map(|name| (name.trim(), name)).collect();
    for Line { number, text } in names {
        if let Some(other) = by_trimmed.get(text.as_str()) {
            bail!(
                "line {number}: it may mean {text:?} or {other:?}; save the file as CSV, with the \
                 names in quotes"
            );
        }
    }
    Ok(())
}
