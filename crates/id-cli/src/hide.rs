//! `hide` and `reveal`: from a number to its public ID, and back.
//!
//! No error repeats the input, since that may be the secret, pasted in the wrong place.

use anyhow::{Context, Result, anyhow};
use id_types::Secret;

use crate::column;
use crate::exports::{bare, whole_number};
use crate::output::Output;

/// The only way in for the secret, because other users can see a command line.
pub const SECRET_VARIABLE: &str = "ID_SECRET";

pub fn hide(prefix: &str, ids: &[String], column: Option<&str>, output: &mut Output) -> Result<()> {
    let secret = secret()?;
    let prefix = prefix.trim().trim_end_matches('_').to_ascii_lowercase();
    // Before any input is waited for.
    secret.hide(&prefix, 0)?;
    convert_each(ids, column, output, |id| {
        let number = whole_number(id).ok();
        let number = number.context("it is not a plain whole number of 64 bits")?;
        Ok(secret.hide(&prefix, number)?)
    })
}

pub fn reveal(texts: &[String], column: Option<&str>, output: &mut Output) -> Result<()> {
    let secret = secret()?;
    convert_each(texts, column, output, |public| {
        Ok(secret.reveal(public)?.to_string())
    })
}

fn secret() -> Result<Secret> {
    let secret = std::env::var_os(SECRET_VARIABLE);
    let secret =
        secret.with_context(|| format!("set ${SECRET_VARIABLE} to the application's secret"))?;
    Secret::new(secret.as_encoded_bytes()).map_err(|error| anyhow!("${SECRET_VARIABLE}: {error}"))
}

/// Prints a result for each argument or, with none, for each value on standard input.
fn convert_each(
    arguments: &[String],
    column: Option<&str>,
    output: &mut Output,
    convert: impl Fn(&str) -> Result<String>,
) -> Result<()> {
    let mut print = |result: String| {
        output.either(&result, result.as_str().into())?;
        // Input may trickle in from a log.
        output.flush()
    };
    let convert = |cell: &str| column::value_of(bare(cell), &convert);
    if arguments.is_empty() {
        return column::read(column, convert, print);
    }
    for (number, argument) in (1..).zip(arguments) {
        // A list that was pasted has commas between its values.
        let result = convert(argument.trim_matches([',', ';', '|', ' ']));
        print(result.map_err(|error| anyhow!("argument {number}: {error}"))?)?;
    }
    Ok(())
}
