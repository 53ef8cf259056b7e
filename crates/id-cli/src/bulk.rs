//! Advancing, recovering and dropping many counters.

use std::path::Path;
use std::sync::{Arc, mpsc};

use anyhow::{Result, anyhow, ensure};
use id_core::admin::{Bulk, IfMissing, Outcome};
use id_core::{ErrorKind, MemoryStore};
use serde_json::{Value, json};

use crate::args::NewKind;
use crate::output::{Output, printable, progress_bar, tell};
use crate::rows;
use crate::store::{Store, connect, is_sqlite};

pub enum Job {
    Advance {
        rows: Vec<(String, i64)>,
        if_missing: IfMissing,
    },
    RecoverWithNothingLost {
        prefix: String,
    },
    Recover {
        rows: Vec<(String, i64)>,
    },
    Drop {
        prefix: String,
    },
}

/// `advance --from`. With `create`, it makes a missing SQLite file once the rows have passed.
pub async fn advance(
    url: &str,
    file: &Path,
    create: Option<NewKind>,
    is_confirmed: bool,
    output: &mut Output,
) -> Result<()> {
    let may_create_file = create.is_some() && is_sqlite(url);
    let (mut store, lacks_file) = match connect(url, false).await {
        Err(error) if may_create_file && error.kind() == ErrorKind::NotFound => {
            (Arc::new(MemoryStore::new()) as Store, true)
        }
        store => (store?, false),
    };
    let if_missing = match create {
        None => IfMissing::Refuse,
        Some(NewKind::Sequence) => IfMissing::CreateSequence,
        Some(NewKind::Hilo) => IfMissing::CreateHiLo,
    };
    let rows = rows::read(file, store.clone(), if_missing).await?;
    if lacks_file && is_confirmed {
        let trial = Bulk::new(store).dry_run(true);
        trial.advance(rows.clone(), if_missing).await?;
        store = connect(url, true).await?;
    }
    run(
        store,
        Job::Advance { rows, if_missing },
        is_confirmed,
        output,
    )
    .await
}

/// Prints each counter's name, also if it is cut off. Unless `is_confirmed`, it changes nothing.
pub async fn run(store: Store, job: Job, is_confirmed: bool, output: &mut Output) -> Result<()> {
    let (verb, done) = match &job {
        Job::Advance { .. } => ("advance", "advanced"),
        Job::Recover { .. } | Job::RecoverWithNothingLost { .. } => ("recover", "recovered"),
        Job::Drop { .. } => ("drop", "dropped"),
    };
    if let Job::RecoverWithNothingLost { prefix } = &job {
        warn_of_look_alikes(store.clone(), prefix).await?;
    }
    let (sender, outcomes) = mpsc::channel();
    let bulk = Bulk::new(store)
        .dry_run(!is_confirmed)
        .on_progress(progress_bar())
        .on_outcome(move |outcome| drop(sender.send(outcome.clone())));
    let ended = tokio::select! {
        biased;
        Ok(()) = stop_signal() => Err(anyhow!("it was interrupted")),
        ended = apply(bulk, job) => ended,
    };

    let mut outcomes = Vec::from_iter(outcomes.try_iter());
    if outcomes.is_empty() && ended.is_err() {
        return ended;
    }
    outcomes.sort_unstable_by(|left, right| left.name.cmp(&right.name));
    let mut names = Vec::new();
    let mut failures = 0;
    for Outcome { name, result, .. } in outcomes {
        match result {
            Ok(()) => names.push(name),
            // The reason why it was cut off is told once.
            Err(error) if error.is_retryable() && ended.is_err() => {}
            Err(error) => {
                tell(error);
                failures += 1;
            }
        }
    }
    let count = names.len();
    let printed = print_names(names, is_confirmed, output);
    if !is_confirmed {
        tell(format!(
            "would {verb}: {count}. Nothing was changed; add --yes to do it"
        ));
    } else if ended.is_ok() {
        tell(format!("{done}: {count}"));
    } else {
        tell(format!(
            "{done} before it was cut off: {count}, and perhaps some that were under way. Run it \
             again for the rest"
        ));
    }
    // A reader that has left must not hide a failure.
    ended?;
    ensure!(failures == 0, "{failures} more could not be {done}");
    printed
}

async fn apply(bulk: Bulk, job: Job) -> Result<()> {
    match job {
        Job::Advance { rows, if_missing } => bulk.advance(rows, if_missing).await?,
        Job::RecoverWithNothingLost { prefix } => bulk.recover_with_nothing_lost(&prefix).await?,
        Job::Recover { rows } => bulk.recover(rows).await?,
        Job::Drop { prefix } => bulk.drop(&prefix).await?,
    };
    Ok(())
}

/// Ctrl-C, or the signal with which a job runner ends a job.
async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => interrupted,
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

fn print_names(names: Vec<String>, is_changed: bool, output: &mut Output) -> Result<()> {
    if output.json || !names.is_empty() {
        let listed = Vec::from_iter(names.iter().map(|name| printable(name))).join("\n");
        let object = json!({ "changed": is_changed, "counters": Value::from(names) });
        output.either(listed, object)?;
    }
    output.flush()
}

/// Lists the counters in doubt that only happen to start with `prefix`, as `tenant/10` does with
/// `tenant/1`.
async fn warn_of_look_alikes(store: Store, prefix: &str) -> Result<()> {
    if prefix.is_empty() || prefix.ends_with('/') {
        return Ok(());
    }
    let trial = Bulk::new(store).dry_run(true);
    let mut taken = trial.recover_with_nothing_lost(prefix).await?;
    let folder = format!("{prefix}/");
    taken.retain(|outcome| outcome.name != prefix && !outcome.name.starts_with(&folder));
    if !taken.is_empty() {
        tell(format!(
            "warning: {prefix:?} also takes these, whose names only start alike; {folder:?} would not:"
        ));
    }
    for Outcome { name, .. } in taken {
        tell(format!("  {}", printable(&name)));
    }
    Ok(())
}
