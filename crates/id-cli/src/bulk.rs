//! Recovering and dropping many counters.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use id_core::admin::{Bulk, Outcome};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::{Value, json};

use crate::exports::{
    MAX_HEADINGS, filled_cells, lines, looks_numeric, on_line, text, whole_number,
};
use crate::report::printable;
use crate::{Output, Store, tell};

/// With a progress bar, which shows only on a terminal and is gone once the result is dropped.
pub fn with_progress(store: Store) -> Bulk {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    Bulk::new(store).on_progress(move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })
}

pub enum Job {
    RecoverWithNothingLost { prefix: String },
    Recover { rows: Vec<(String, i64)> },
    Drop { prefix: String },
}

/// Prints each counter's name. Unless `is_confirmed`, it changes nothing.
pub async fn run(store: Store, job: Job, is_confirmed: bool, output: &mut Output) -> Result<()> {
    let bulk = with_progress(store).dry_run(!is_confirmed);
    let (outcomes, verb, done) = match job {
        Job::RecoverWithNothingLost { prefix } => (
            bulk.recover_with_nothing_lost(&prefix).await?,
            "recover",
            "recovered",
        ),
        Job::Recover { rows } => (bulk.recover(rows).await?, "recover", "recovered"),
        Job::Drop { prefix } => (bulk.drop(&prefix).await?, "drop", "dropped"),
    };
    drop(bulk);
    let (mut names, mut failures) = (Vec::new(), 0);
    for Outcome { name, result, .. } in outcomes {
        match result {
            Ok(()) => names.push(name),
            Err(error) => {
                tell(error);
                failures += 1;
            }
        }
    }
    let count = names.len();
    if output.json || count > 0 {
        let listed = Vec::from_iter(names.iter().map(|name| printable(name))).join("\n");
        output.either(
            listed,
            json!({ "changed": is_confirmed, "counters": Value::from(names) }),
        )?;
    }
    output.flush()?;
    if is_confirmed {
        tell(format!("{done}: {count}"));
    } else {
        tell(format!(
            "would {verb}: {count}. Nothing was changed; add --yes to do it"
        ));
    }
    ensure!(failures == 0, "{failures} more could not be {done}");
    Ok(())
}

/// Reads `name,past` rows from a file, or from standard input for `-`.
pub fn read_rows(path: &Path) -> Result<Vec<(String, i64)>> {
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(
            File::open(path)
                .map_err(|error| anyhow::anyhow!("{path:?} cannot be read: {error}"))?,
        )
    };
    let mut rows = Vec::new();
    for (index, line) in lines(text(input)).enumerate() {
        let (number, line) = line?;
        let is_row = |cells: &Vec<String>| cells.iter().any(|cell| looks_numeric(cell));
        if rows.is_empty() && index < MAX_HEADINGS && !filled_cells(&line).any(|it| is_row(&it)) {
            tell(format!(
                "line {number} has no number, and is taken for a heading"
            ));
            continue;
        }
        rows.push(on_line(number, read_row(&line))?);
    }
    ensure!(
        !rows.is_empty(),
        "{path:?} has no row with a counter's name and a number"
    );
    Ok(rows)
}

fn read_row(line: &str) -> Result<(String, i64)> {
    // The comma comes last, because it can also be in a name or a number.
    let pairs = filled_cells(line).filter_map(|cells| <[String; 2]>::try_from(cells).ok());
    let Some([name, past]) = pairs.filter(|[_, past]| looks_numeric(past)).last() else {
        bail!("it must have two columns: a counter's name, and the value to go past");
    };
    let past = whole_number(&past).with_context(|| format!("the value for {name:?}"));
    Ok((name, past.map_err(|error| anyhow::anyhow!("{error:#}"))?))
}
