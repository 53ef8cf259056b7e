//! Which file to open, and how: from a `sqlite:` URL or from a path.

use std::path::{Path, PathBuf};

use id_core::store::kit::{PlusSign, StoreOptions, read_options};
use id_core::{Durability, Error, ErrorKind, Result};
use percent_encoding::percent_decode_str;

use crate::database::OpenMode;
use crate::failure::Failure;

const OPTIONS: &str = "mode, durability, accept_risk";

pub(crate) struct Settings {
    pub path: PathBuf,
    pub mode: OpenMode,
    pub options: StoreOptions,
}

impl Settings {
    pub fn new(path: impl Into<PathBuf>, mode: OpenMode) -> Self {
        Self {
            path: path.into(),
            mode,
            options: StoreOptions::new(Durability::Trusted),
        }
    }

    /// Fixes the path, so that a change of working directory does not look like a deleted file.
    pub fn with_absolute_path(self) -> Result<Self> {
        if self.path.as_os_str().is_empty() || self.path == Path::new(":memory:") {
            let error = invalid("the SQLite store needs a file's path");
            return Err(error.with_remedy("for memory alone, use `memory:`"));
        }
        let path = std::path::absolute(&self.path)
            .map_err(|error| Failure::from(error).into_error(&self.path))?;
        Ok(Self { path, ..self })
    }

    /// Takes one option of a URL. Returns false if there is no such option.
    fn read_option(&mut self, key: &str, value: &str) -> Result<bool> {
        match key {
            "mode" => self.mode = parse_mode(value)?,
            "durability" | "accept_risk" => {
                self.options.read(key, value)?;
            }
            _ => return Ok(false),
        }
        // Colocated is accepted, so that one setting serves every environment.
        if self.options.durability == Durability::Guarded {
            return Err(invalid("SQLite's durability is always trusted"));
        }
        Ok(true)
    }
}

pub(crate) fn parse(url: &str) -> Result<Settings> {
    read_url(url).map_err(|error| error.with_context("bad SQLite URL"))
}

fn read_url(url: &str) -> Result<Settings> {
    // A URL parser would take the `ids.db` of `sqlite://ids.db` for a host.
    let (_, rest) = (url.trim().split_once(':'))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("sqlite"))
        .ok_or_else(|| invalid("it must start with `sqlite:`"))?;
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let path = percent_decode_str(path.strip_prefix("//").unwrap_or(path))
        .decode_utf8()
        .map_err(|_| invalid("its path is not UTF-8"))?;
    let mut settings = Settings::new(path.as_ref(), OpenMode::Existing);
    read_options(query, PlusSign::Space, OPTIONS, |key, value| {
        settings.read_option(key, value)
    })?;
    Ok(settings)
}

fn parse_mode(text: &str) -> Result<OpenMode> {
    match text.trim().to_lowercase().as_str() {
        "rw" => Ok(OpenMode::Existing),
        "rwc" => Ok(OpenMode::Create),
        _ => Err(invalid("mode must be one of: rw, rwc")),
    }
}

fn invalid(problem: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, problem)
}
