//! Reads the CSV file, as spreadsheets save it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use encoding_rs_io::DecodeReaderBytes;

const COLUMNS: [&str; 4] = ["order", "customer", "item", "quantity"];
const MOST_BYTES: u64 = 256 << 20;

/// One line of an order.
pub struct Entry {
    pub line_number: u64,
    pub order: String,
    pub customer: String,
    pub item: String,
    pub quantity: i32,
}

pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let (mut bytes, mut text) = (
        DecodeReaderBytes::new(File::open(path)?).take(MOST_BYTES),
        String::new(),
    );
    bytes.read_to_string(&mut text)?;
    ensure!(
        bytes.limit() > 0,
        "it must be smaller than {} MiB",
        MOST_BYTES >> 20
    );

    for separator in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        builder
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All);
        let mut rows = builder.from_reader(text.as_bytes()).into_records();
        // A title may stand above the header.
        while let Some(header) = rows.next().transpose()? {
            if let Some(places) = places_in(&header)? {
                let rows =
                    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.as_slice().is_empty()));
                return rows
                    .map(|row| entry(&text, &row?, &header, places))
                    .collect();
            }
        }
    }
    bail!("no row names the columns {}", COLUMNS.join(", "))
}

/// Where each column is, if this is the header.
fn places_in(row: &StringRecord) -> Result<Option<[usize; 4]>> {
    let places = COLUMNS.map(|column| {
        Vec::from_iter((0..row.len()).filter(|&place| row[place].eq_ignore_ascii_case(column)))
    });
    if places.iter().any(Vec::is_empty) {
        return Ok(None);
    }
    ensure!(
        places.iter().all(|places| places.len() == 1),
        "the header names a column twice"
    );
    Ok(Some(places.map(|places| places[0])))
}

fn entry(
    text: &str,
    row: &StringRecord,
    header: &StringRecord,
    places: [usize; 4],
) -> Result<Entry> {
    // A row's position is before the line breaks that precede it.
    let start = row.position().context("a row has no position")?;
    let breaks = text
        .bytes()
        .skip(start.byte() as usize)
        .take_while(|byte| b"\r\n".contains(byte));
    let line_number = start.line() + breaks.filter(|&byte| byte == b'\n').count() as u64;
    ensure!(
        row.iter().skip(header.len()).all(str::is_empty),
        "line {line_number} has more values than the header; put quotes around one that holds the separator"
    );
    let [order, customer, item, quantity] = places.map(|place| {
        let (value, column) = (row.get(place).unwrap_or_default(), &header[place]);
        ensure!(!value.is_empty(), "line {line_number} has no {column}");
        ensure!(
            !value.contains(['\r', '\n']),
            "line {line_number}: the {column} has a line break, or a quote that is not closed"
        );
        Ok(value.to_owned())
    });
    let (order, customer, item, quantity) = (order?, customer?, item?, quantity?);
    let quantity = quantity.parse().with_context(|| {
        format!("line {line_number}: the quantity {quantity:?} is not a whole number")
    })?;
    Ok(Entry {
        line_number,
        order,
        customer,
        item,
        quantity,
    })
}
