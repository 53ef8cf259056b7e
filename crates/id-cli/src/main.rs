//! `idctl`: the operator's tool. Results go to stdout, and everything else to stderr.

mod args;
mod bulk;
mod change;
mod column;
mod decode;
mod doctor;
mod draw;
mod exports;
mod hide;
mod input;
mod keys;
mod output;
mod report;
mod rows;
mod store;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use id_core::{MemoryStore, admin};
use tracing_subscriber::filter::LevelFilter;

use self::args::{Args, Command, StoreCommand};
use self::bulk::Job;
use self::output::{Output, tell};
use self::store::{connect, is_sqlite};

// With a worker, leases are renewed while this thread waits for a slow reader.
#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            tell(without_urls(without_secret(error.to_string())).trim_end());
            return ExitCode::from(2);
        }
    };
    let mut output = Output::new(args.json);
    let result = run(args, &mut output).await;
    match result.and(output.flush()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            tell(without_urls(without_secret(format!("error: {error}"))));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// A complaint about the command line quotes a secret that was put there by mistake.
fn without_secret(message: String) -> String {
    match std::env::var(hide::SECRET_VARIABLE) {
        Ok(secret) if !secret.trim().is_empty() => message.replace(secret.trim(), "<SECRET>"),
        _ => message,
    }
}

/// A URL in the wrong place is quoted in the complaint about it, password and all.
fn without_urls(message: String) -> String {
    let is_private = |text: &str| {
        let rest = text.split_once("://").unwrap_or_default().1;
        rest.contains([':', '@', '?', '='])
    };
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let urls = arguments.filter(|argument| is_private(argument));
    let message = urls.fold(message, |message, url| message.replace(&url, "<URL>"));
    // The complaint may also quote an argument cut at an `=`, or escaped.
    let words = message.split([' ', '\n']).filter(|word| is_private(word));
    words.fold(message.clone(), |message, url| {
        message.replace(url, "<URL>")
    })
}

async fn run(args: Args, output: &mut Output) -> Result<()> {
    let command = match args.command {
        Command::Doctor => return doctor::run(&args.store, output).await,
        Command::Keys(keys) => return keys::run(&args.store, keys, output).await,
        Command::Store(command) => command,
        Command::Decode {
            ids,
            column,
            layout,
        } => return decode::run(&ids, column.as_deref(), layout.get()?, output),
        Command::IdAt { time, layout } => return decode::id_at(time, layout.get()?, output),
        Command::Hide {
            prefix,
            ids,
            column,
        } => return hide::hide(&prefix, &ids, column.as_deref(), output),
        Command::Reveal { texts, column } => {
            return hide::reveal(&texts, column.as_deref(), output);
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "idctl", &mut script);
            return Ok(output.text.write_all(&script)?);
        }
    };
    let log = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN);
    log.with_writer(io::stderr)
        .without_time()
        .with_target(false)
        .init();

    if let StoreCommand::Advance {
        from: Some(file),
        create,
        yes,
        ..
    } = &command
    {
        return bulk::advance(&args.store, file, *create, *yes, output).await;
    }
    let mut create_file = false;
    if let StoreCommand::Create(counter) = &command
        && is_sqlite(&args.store)
    {
        // A trial, so that a counter which is refused leaves no file behind.
        change::create(Arc::new(MemoryStore::new()), counter).await?;
        create_file = true;
    }
    let store = connect(&args.store, create_file).await?;
    let (name, done) = match command {
        StoreCommand::Next { name, count } => return draw::next(store, &name, count, output).await,
        StoreCommand::Range { name, count } => {
            return draw::range(store, &name, count.get(), output).await;
        }
        StoreCommand::List { prefix } => {
            return report::list(store, &prefix.unwrap_or_default(), output).await;
        }
        StoreCommand::Show { name } => return report::show(store, &name, output).await,
        StoreCommand::Drop {
            name: None,
            prefix,
            yes,
        } => {
            let prefix = prefix.unwrap_or_default();
            return bulk::run(store, Job::Drop { prefix }, yes, output).await;
        }
        StoreCommand::Drop {
            name: Some(name), ..
        } => {
            admin::drop(store, &name).await?;
            tell(format!("dropped {name:?}"));
            return Ok(());
        }
        StoreCommand::Create(counter) => {
            (change::create(store.clone(), &counter).await?, "created")
        }
        StoreCommand::Advance { name, past, .. } => {
            let (name, past) = name
                .zip(past)
                .context("give a name with --past, or --from")?;
            change::advance(store.clone(), &name, past).await?;
            (name, "advanced")
        }
        StoreCommand::Recover {
            name: Some(name),
            past: Some(past),
            ..
        } => {
            admin::recover(store.clone(), &name, past).await?;
            (name, "recovered")
        }
        StoreCommand::Recover {
            from: Some(file),
            yes,
            ..
        } => {
            let rows = rows::read(&file, store.clone(), admin::IfMissing::Refuse).await?;
            return bulk::run(store, Job::Recover { rows }, yes, output).await;
        }
        StoreCommand::Recover { prefix, yes, .. } => {
            let prefix = prefix.context("give a name with --past, or --prefix or --from")?;
            return bulk::run(store, Job::RecoverWithNothingLost { prefix }, yes, output).await;
        }
        StoreCommand::Restart { name, with } => {
            change::restart(store.clone(), &name, with).await?;
            (name, "restarted")
        }
        StoreCommand::Alter {
            name,
            shape,
            no_cycle,
            integer_type,
            start,
        } => {
            let alteration = change::alteration(&shape, no_cycle, integer_type, start);
            admin::alter(store.clone(), &name, alteration).await?;
            (name, "altered")
        }
    };
    if output.json {
        return report::show(store, &name, output).await;
    }
    tell(format!("{done} {name:?}"));
    Ok(())
}
