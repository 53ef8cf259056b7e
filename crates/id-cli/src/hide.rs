//! `hide` and `reveal`: from a number to its public ID, and back.
//!
//! No error repeats the input, since that may be the secret, pasted in the wrong place.

use std::io;

use anyhow::{Context, Result, anyhow};
use id_types::Secret;

use crate::exports::{Line, lines, on_line, text, whole_number};
use crate::output::Output;

/// The only way in for the secret, because other users can see a command line.
pub const SECRET_VARIABLE: &str = "ID_SECRET";

pub fn hide(prefix: &str, ids: &[String], output: &mut Output) -> Result<()> {
    let secret = secret()?;
    let prefix = prefix.trim().trim_end_matches('_').to_ascii_lowercase();
    // Before any input is waited for.
    secret.hide(&prefix, 0)?;
    convert_each(ids, output, |id| {
        let number = whole_number(id).ok();
        let number = number.context("it is not a plain whole number of 64 bits")?;
        Ok(secret.hide(&prefix, number)?)
    })
}

pub fn reveal(texts: &[String], output: &mut Output) -> Result<()> {
    let secret = secret()?;
    convert_each(texts, output, |public| {
        Ok(secret.reveal(public)?.to_string())
    })
}

fn secret() -> Result<Secret> {
    let secret = std::env::var_os(SECRET_VARIABLE);
    let secret =
        secret.with_context(|| format!("set ${SECRET_VARIABLE} to the application's secret"))?;
    Secret::new(secret.as_encoded_bytes()).map_err(|error| anyhow!("${SECRET_VARIABLE}: {error}"))
}

/// Prints a result for each argument or, with none, for each line of standard input.
fn convert_each(
    arguments: &[String],
    output: &mut Output,
    convert: impl Fn(&str) -> Result<String>,
) -> Result<()> {
    let mut print = |result: String| {
        output.either(&result, result.as_str().into())?;
        // Input may trickle in from a log.
        output.flush()
    };
    for (number, argument) in (1..).zip(arguments) {
        print(convert(bare(argument)).map_err(|error| anyhow!("argument {number}: {error}"))?)?;
    }
    if arguments.is_empty() {
        for (index, line) in lines(text(io::stdin().lock())).enumerate() {
            let Line { number, text } = line?;
            let result = convert(bare(&text));
            let is_header = index == 0 && bare(&text).to_lowercase().ends_with("id");
            if result.is_ok() || !is_header {
                print(on_line(number, result)?)?;
            }
        }
    }
    Ok(())
}

/// Without what an export of one column puts around a value.
fn bare(line: &str) -> &str {
    line.trim_matches(|character: char| character.is_whitespace() || "\"',;|".contains(character))
}
