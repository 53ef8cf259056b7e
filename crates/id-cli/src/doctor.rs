//! `doctor`: each unsafe setting or counter, with its fix.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use id_core::admin::{Bulk, Description, Lease, Settings, State};
use id_core::internal::findings;
use id_core::store::Finding;
use id_core::{Durability, ErrorKind};
use serde_json::{Value, json};

use crate::output::{Output, progress_bar, timestamp};
use crate::store::connect;

/// How many counters of a group the text names.
const MAX_NAMED: usize = 3;
/// A lease that runs longer than this was probably taken by a clock that was ahead.
const LONGEST_USUAL_LEASE: Duration = Duration::from_secs(3600);

/// What is wrong with one counter. Counters with the same `problem` and `fix` are grouped.
struct Symptom {
    problem: String,
    fix: String,
    /// Takes the place of `problem` if no other counter has it.
    in_detail: Option<String>,
}

pub async fn run(url: &str, output: &mut Output) -> Result<()> {
    let mut symptoms = Vec::new();
    let (findings, checked) = match connect(url, false).await {
        Err(error) if error.kind() == ErrorKind::Refused => {
            let Symptom { problem, fix, .. } = from_error(&error);
            (vec![Finding::new(problem, fix)], 0)
        }
        store => {
            let store = store?;
            let findings = findings(&store).await;
            let counters = Bulk::new(store.clone())
                .on_progress(progress_bar())
                .describe("")
                .await?;
            for counter in &counters {
                let found = match &counter.result {
                    Ok(description) => examine(description, store.durability()),
                    Err(error) => vec![from_error(error)],
                };
                symptoms.extend(
                    found
                        .into_iter()
                        .map(|symptom| (counter.name.clone(), symptom)),
                );
            }
            (findings, counters.len())
        }
    };
    let of_the_store = findings.into_iter().map(|finding| (finding, Vec::new()));
    let problems = Vec::from_iter(of_the_store.chain(grouped(symptoms)));
    let lines = problems
        .iter()
        .map(|(finding, _)| format!("problem: {}\n    fix: {}\n", finding.problem, finding.fix));
    let objects = problems
        .iter()
        .map(|(finding, names)| json!({ "problem": finding.problem, "fix": finding.fix, "counters": names }));
    let written = output.either(
        format!(
            "{}counters: {checked}, problems: {}",
            String::from_iter(lines),
            problems.len()
        ),
        json!({ "counters": checked, "problems": Value::from_iter(objects) }),
    );
    ensure!(problems.is_empty(), "the store needs attention");
    written
}

/// One finding for each problem, with the names of the counters that have it.
fn grouped(symptoms: Vec<(String, Symptom)>) -> impl Iterator<Item = (Finding, Vec<String>)> {
    let mut groups = BTreeMap::<_, (Vec<String>, _)>::new();
    for (name, symptom) in symptoms {
        let group = groups.entry((symptom.problem, symptom.fix));
        let (names, _) = group.or_insert((Vec::new(), symptom.in_detail));
        names.push(name);
    }
    groups
        .into_iter()
        .map(|((problem, fix), (names, in_detail))| {
            let named =
                Vec::from_iter(names.iter().take(MAX_NAMED).map(|name| format!("{name:?}")))
                    .join(", ");
            let problem = match names.len() {
                1 => format!("counter {named}{}", in_detail.unwrap_or(problem)),
                count @ ..=MAX_NAMED => format!("each of {count} counters ({named}){problem}"),
                count => format!(
                    "each of {count} counters ({named}, and more that --json lists){problem}"
                ),
            };
            (Finding::new(problem, fix), names)
        })
}

fn from_error(error: &id_core::Error) -> Symptom {
    let separator = if error.counter().is_some() { ": " } else { "" };
    Symptom {
        problem: format!("{separator}{}", error.problem()),
        fix: error.remedy().unwrap_or("repair or delete it").into(),
        in_detail: None,
    }
}

fn examine(counter: &Description, store: Durability) -> Vec<Symptom> {
    let mut symptoms = Vec::new();
    let mut found = |problem: &str, in_detail: Option<String>, fix: &str| {
        symptoms.push(Symptom {
            problem: format!(" {problem}"),
            fix: fix.into(),
            in_detail: in_detail.map(|detail| format!(" {detail}")),
        });
    };
    let more_room = match counter.settings {
        Settings::Sequence { .. } => {
            "widen the column, then the counter with `idctl alter NAME --as i64`, `--max N` or `--min N`"
        }
        Settings::Snowflake { .. } => "move to a layout that ends later",
        _ => "widen the column, then the counter with `idctl alter NAME --max N`",
    };
    match counter.state {
        State::InDoubt => found(
            "is in doubt, and grants nothing",
            None,
            "run `idctl recover NAME --past N`, with N beyond every value handed out or still held. \
             For many counters, see `idctl recover --help`",
        ),
        State::Exhausted => found("has no values left", None, more_room),
        State::NearingEnd => found(
            "has less than a tenth of its values left",
            Some(format!("has only {} values left", counter.headroom)),
            more_room,
        ),
        State::AheadOfClock => found(
            "is ahead of the store's clock, and grants nothing",
            counter.ahead_until.map(|time| {
                format!(
                    "is ahead of the store's clock, and grants nothing until {}",
                    timestamp(time)
                )
            }),
            "if the store's clock is behind, correct it. If it was ahead, wait, because those IDs may be in use",
        ),
        _ => {}
    }
    if let Settings::Snowflake { leases, .. } = &counter.settings
        && let Some(lease) = leases
            .iter()
            .find(|lease| lease.ends_at > SystemTime::now() + LONGEST_USUAL_LEASE)
    {
        let Lease {
            datacenter, worker, ..
        } = lease;
        let until = timestamp(lease.ends_at);
        found(
            "has a worker that is leased for more than an hour",
            Some(format!(
                "has worker {worker} of datacenter {datacenter} leased until {until}, more than an hour from now"
            )),
            "unless its lease is meant to be that long, its holder's clock was ahead, and so are its \
             IDs. Correct that clock and restart the process, which then takes another worker",
        );
    }
    if store == Durability::Guarded && counter.durability == Durability::Trusted {
        found(
            "was created as trusted, so it can repeat IDs if this store loses data",
            None,
            "stop its users, drop it, and create it through this URL past every ID it gave out",
        );
    }
    symptoms
}
