//! Reading the values of options, as people type them.

use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

pub fn instant(text: &str) -> Result<SystemTime> {
    let text = text.trim();
    let timestamp = match text.parse::<i64>() {
        Ok(1..100_000_000_000) => {
            bail!("that is too few Unix milliseconds; is it seconds, or a date without dashes?")
        }
        Ok(milliseconds) => Timestamp::from_millisecond(milliseconds)?,
        Err(_) if text.contains(':') => (text.replace(" UTC", "Z").parse()).context(
            "a time needs its offset, as in 2019-08-04T09:00:00Z or 2019-08-04 11:00+02",
        )?,
        Err(_) => format!("{text}T00:00Z")
            .parse()
            .context("write a date as 2019-08-04")?,
    };
    Ok(timestamp.try_into()?)
}

pub fn percentage(text: &str) -> Result<f64> {
    let percent = number(text.trim().trim_end_matches('%')).ok();
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent.context("it must be a percentage from 0 to 100")
}

/// Trimmed, because numbers are pasted from the output of other programs.
pub fn number<T: FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}
