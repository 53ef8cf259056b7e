//! Where a store keeps its counters.

use std::time::Duration;

use id_core::store::kit::StoreOptions;
use id_core::{Durability, Error, ErrorKind, Result};

use crate::Dialect;

/// The table, durability and timeout of a [`SqlStore`](crate::SqlStore).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// A schema that exists, in exactly this letter case. `None` is `public` on PostgreSQL, whatever
    /// the search path, and the connection's database on MySQL.
    pub schema: Option<String>,
    /// The table, in exactly this letter case. It is created with the first counter.
    pub table: String,
    /// The durability, which is trusted by default, and the timeout.
    pub options: StoreOptions,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            schema: None,
            table: "id_records".into(),
            options: StoreOptions::new(Durability::Trusted),
        }
    }
}

impl Settings {
    /// Takes the URL option `schema` or `table`, or one that [`StoreOptions::read`] knows. Returns
    /// false for any other.
    ///
    /// # Errors
    /// `InvalidInput`, saying which values the option takes.
    pub fn read(&mut self, key: &str, value: &str) -> Result<bool> {
        match key {
            "schema" => self.schema = Some(value.trim().into()),
            "table" => self.table = value.trim().into(),
            _ => return self.options.read(key, value),
        }
        Ok(true)
    }

    pub(crate) fn check(&self, dialect: Dialect) -> Result<()> {
        for name in self.schema.iter().chain([&self.table]) {
            check_identifier(dialect, "schema and table", name)?;
        }
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&self.options.timeout) {
            let problem = "the timeout must be from 1 ms to an hour";
            return Err(Error::new(ErrorKind::InvalidInput, problem));
        }
        if dialect == Dialect::MySql && self.options.durability == Durability::Guarded {
            let problem = "durability=guarded cannot work on MySQL, because nothing there shows \
                           that a restart or a failover has lost a commit";
            return Err(Error::new(ErrorKind::Refused, problem).with_remedy(
                "use durability=trusted on a server that loses no commit, or use PostgreSQL",
            ));
        }
        Ok(())
    }
}

/// PostgreSQL would cut a longer name short.
pub(crate) fn check_identifier(dialect: Dialect, what: &str, name: &str) -> Result<()> {
    let (length, most, unit) = match dialect {
        Dialect::Postgres => (name.len(), 63, "bytes"),
        Dialect::MySql => (name.chars().count(), 64, "characters"),
    };
    if !(1..=most).contains(&length) || name.contains(char::is_control) {
        let problem = format!("{what} must be 1 to {most} {unit} without control characters");
        return Err(Error::new(ErrorKind::InvalidInput, problem));
    }
    Ok(())
}
