//! Reading a `sqlite:` URL. Pure.

use std::path::PathBuf;

use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;

use crate::database::OpenMode;

pub(crate) fn parse(url: &str) -> Result<(PathBuf, OpenMode)> {
    // Not a URL parser's job: it would take the `ids.db` of `sqlite://ids.db` for a host.
    let (_, rest) = (url.trim().split_once(':'))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("sqlite"))
        .ok_or_else(|| invalid("it must start with `sqlite:`"))?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let path = percent_decode_str(path.strip_prefix("//").unwrap_or(path))
        .decode_utf8()
        .map_err(|_| invalid("its path is not UTF-8"))?;
    let mut mode = OpenMode::Existing;
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match key.trim().to_lowercase().as_str() {
            "mode" => {
                mode = match value.trim().to_lowercase().as_str() {
                    "rw" => OpenMode::Existing,
                    "rwc" => OpenMode::Create,
                    _ => return Err(invalid("mode must be one of: rw, rwc")),
                }
            }
            "durability" if value.parse::<Durability>()? == Durability::Trusted => {}
            "durability" => return Err(invalid("SQLite's durability is always trusted")),
            _ => {
                let problem = format!("it has no option {key:?}; it accepts: mode, durability");
                return Err(invalid(&problem));
            }
        }
    }
    Ok((path.as_ref().into(), mode))
}

fn invalid(problem: &str) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("bad SQLite URL: {problem}"),
    )
}
