//! `decode` and `id-at`: from a Snowflake ID to its time, and back.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use id_core::Layout;
use serde_json::json;

use crate::column;
use crate::exports::whole_number;
use crate::output::{Output, tell, timestamp};

/// Twitter's counted IDs, from before Snowflake, all fall in its layout's first seconds.
const TOO_EARLY: Duration = Duration::from_secs(10);

/// An ID, or a link that ends in one.
pub fn parse_id(cell: &str) -> Result<i64> {
    column::value_of(cell, whole_number)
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
    if ids.is_empty() {
        return column::read(column, parse_id, print);
    }
    ids.iter().copied().try_for_each(print)
}

/// Fixed widths, so that rows can be printed as they come.
fn row([id, time, datacenter, worker, sequence]: [&str; 5]) -> String {
    format!("{id:<19}  {time:<24}  {datacenter:<10}  {worker:<6}  {sequence}")
}
