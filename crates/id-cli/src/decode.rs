//! `decode` and `id-at`: from a Snowflake ID to its time, and back.

use std::io::{self, BufRead, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use id_core::Layout;
use serde_json::json;

use crate::exports::{
    DELIMITERS, Line, MAX_HEADINGS, csv_reader, filled_cells, is_decoration, is_scientific, lines,
    looks_numeric, on_line, split, text, whole_number,
};
use crate::output::{Output, tell, timestamp};

/// Twitter's counted IDs, from before Snowflake, all fall in its layout's first seconds.
const TOO_EARLY: Duration = Duration::from_secs(10);

/// An ID, or a link that ends in one.
pub fn parse_id(cell: &str) -> Result<i64> {
    let Some((_, link)) = cell.split_once("://") else {
        return whole_number(cell);
    };
    let path = link
        .split(['?', '#'])
        .next()
        .unwrap_or_default()
        .trim_end_matches(['/', ' ']);
    whole_number(path.rsplit_once('/').unwrap_or_default().1)
        .ok()
        .context("the link does not end in an ID")
}

pub fn id_at(time: SystemTime, layout: Layout, output: &mut Output) -> Result<()> {
    let id = layout.min_id_at(time)?;
    output.either(id, id.to_string().into())
}

pub fn run(ids: &[i64], column: Option<&str>, layout: Layout, output: &mut Output) -> Result<()> {
    let mut header =
        (!output.json).then(|| row(["ID", "TIMESTAMP", "DATACENTER", "WORKER", "SEQUENCE"]));
    let mut has_warned = false;
    let print = |id: i64| {
        let parts = layout.decode(id)?;
        if parts.timestamp < layout.epoch() + TOO_EARLY && !has_warned {
            has_warned = true;
            tell(format!(
                "warning: {id} is so small that it probably holds no real time; IDs from before \
                 Snowflake were simply counted"
            ));
        }
        let id = id.to_string();
        let time = timestamp(parts.timestamp);
        let [datacenter, worker, sequence] = [parts.datacenter, parts.worker, parts.sequence];
        if let Some(header) = header.take() {
            writeln!(output.text, "{header}")?;
        }
        output.either(
            row([
                &id,
                &time,
                &datacenter.to_string(),
                &worker.to_string(),
                &sequence.to_string(),
            ]),
            json!({
                "id": id,
                "timestamp": time,
                "datacenter": datacenter,
                "worker": worker,
                "sequence": sequence,
            }),
        )?;
        // Input may trickle in from a log.
        Ok(output.text.flush()?)
    };
    match column {
        _ if !ids.is_empty() => ids.iter().copied().try_for_each(print),
        None => read_only_column(text(io::stdin().lock()), print),
        Some(name) => read_named_column(text(io::stdin().lock()), name.trim(), print),
    }
}

/// Fixed widths, so that rows can be printed as they come.
fn row([id, time, datacenter, worker, sequence]: [&str; 5]) -> String {
    format!("{id:<19}  {time:<24}  {datacenter:<10}  {worker:<6}  {sequence}")
}

fn read_only_column(input: impl BufRead, mut handle: impl FnMut(i64) -> Result<()>) -> Result<()> {
    let mut headings = Vec::new();
    let mut has_data = false;
    for line in lines(input) {
        let Line { number, text: line } = line?;
        let cell = on_line(number, only_cell(&line))?;
        let id = parse_id(&cell);
        if id.is_err() && !has_data && !looks_numeric(&cell) && headings.len() < MAX_HEADINGS {
            headings.push((number, id));
            continue;
        }
        has_data = true;
        on_line(number, id.and_then(&mut handle))?;
    }
    // With no ID after it, it was no heading.
    match headings.pop().filter(|_| !has_data) {
        Some((number, error)) => on_line(number, error).map(drop),
        None => Ok(()),
    }
}

/// The line without the empty cells around its one value.
fn only_cell(line: &str) -> Result<String> {
    // A decimal comma is no delimiter.
    if is_scientific(line.trim_end_matches([';', ' '])) {
        return Ok(line.trim_end_matches([',', ';', ' ']).into());
    }
    for cells in filled_cells(line) {
        let texts = cells.iter().map(|cell| cell.text.trim());
        let cells = Vec::from_iter(texts.filter(|text| !text.is_empty()));
        if cells.len() == 1 && (looks_numeric(cells[0]) || parse_id(cells[0]).is_ok()) {
            return Ok(cells[0].into());
        }
        ensure!(
            !cells
                .iter()
                .any(|cell| parse_id(cell).is_ok() || is_scientific(cell)),
            "it has several columns, or a number with separators; pick a column with --column NAME"
        );
    }
    Ok(line.into())
}

fn read_named_column(
    mut input: impl BufRead,
    name: &str,
    mut handle: impl FnMut(i64) -> Result<()>,
) -> Result<()> {
    let (header_line, delimiter, index) = find_header(&mut input, name)?;
    for record in csv_reader(input, delimiter).into_byte_records() {
        let record = csv::StringRecord::from_byte_record_lossy(record?);
        if record.iter().all(is_decoration) {
            continue;
        }
        let number = header_line + record.position().map_or(0, csv::Position::line);
        on_line(
            number,
            parse_id(record.get(index).unwrap_or_default()).and_then(&mut handle),
        )?;
    }
    Ok(())
}

/// The header's line number, its delimiter, and the index of the column.
fn find_header(input: impl BufRead, name: &str) -> Result<(u64, u8, usize)> {
    for line in lines(input).take(MAX_HEADINGS) {
        let Line { number, text: line } = line?;
        for delimiter in DELIMITERS {
            let cells = split(&line, delimiter);
            let mut found = (0..cells.len())
                .filter(|&index| cells[index].text.trim().to_lowercase() == name.to_lowercase());
            match (found.next(), found.next()) {
                (Some(index), None) => return Ok((number, delimiter, index)),
                (Some(_), Some(_)) => bail!("line {number} has several columns named {name:?}"),
                (None, _) => {}
            }
        }
    }
    bail!("the first {MAX_HEADINGS} lines have no header with a column {name:?}")
}
