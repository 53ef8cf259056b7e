//! `decode`.

use std::io::{self, BufReader, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use id_core::Layout;
use serde_json::json;

use crate::Output;
use crate::report::timestamp;

const MAX_LINE_BYTES: usize = 1024;

pub fn run(ids: &[i64], layout: Layout, output: &mut Output) -> Result<()> {
    let mut header =
        (!output.json).then(|| row(["ID", "TIMESTAMP", "DATACENTER", "WORKER", "SEQUENCE"]));
    let mut print = |id: i64| {
        let parts = layout.decode(id)?;
        let (id, time) = (id.to_string(), timestamp(parts.timestamp));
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
    if !ids.is_empty() {
        return ids.iter().copied().try_for_each(print);
    }
    for_each_line(io::stdin().lock(), |line| {
        // In quotes is how `next --json` and logs have them.
        let text = line.trim().trim_matches('"').trim();
        if text.is_empty() {
            return Ok(());
        }
        print(
            text.parse().ok().with_context(|| {
                format!("{text:?} is not an ID: a whole number that fits 64 bits")
            })?,
        )
    })
}

/// Fixed widths, so that rows can be printed as they come.
fn row([id, time, datacenter, worker, sequence]: [&str; 5]) -> String {
    format!("{id:<19}  {time:<24}  {datacenter:<10}  {worker:<6}  {sequence}")
}

/// Lines end in LF, CRLF or CR. An error gets its line's number.
fn for_each_line(input: impl Read, mut handle: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let (mut line, mut number, mut previous) = (Vec::new(), 1_u64, 0);
    for byte in BufReader::new(text).bytes().chain([Ok(b'\n')]) {
        let byte = byte?;
        match (std::mem::replace(&mut previous, byte), byte) {
            (b'\r', b'\n') => {}
            (_, b'\r' | b'\n') => {
                handle(&String::from_utf8_lossy(&line)).map_err(|error| {
                    match error.is::<io::Error>() {
                        true => error,
                        false => anyhow!("line {number}: {error}"),
                    }
                })?;
                line.clear();
                number += 1;
            }
            _ => line.push(byte),
        }
        ensure!(
            line.len() <= MAX_LINE_BYTES,
            "line {number} is over {MAX_LINE_BYTES} bytes long"
        );
    }
    Ok(())
}
