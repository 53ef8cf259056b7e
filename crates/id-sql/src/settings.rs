//! Where a store keeps its counters.

use std::time::Duration;

use id_core::store::kit::StoreOptions;
use id_core::{Durability, Error, ErrorKind, Result};

/// The table, durability and timeout of a [`SqlStore`](crate::SqlStore).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// A schema that exists, in exactly this letter case. `None` is `public` on PostgreSQL, whatever
    /// the search path, and the connection's database on MySQL.
    pub schema: Option<String>,
    /// The table, in exactly this letter case. It is created with the first counter.
    pub table: String,
    /// The durability, which is colocated by default, and the timeout.
    pub options: StoreOptions,
}

impl Default for Settings {
    fn default() -> Self {
        let mut settings = Self::for_url();
        settings.options.how_to_accept_risk = "set `options.accept_risk` in the store's settings";
        settings
    }
}

impl Settings {
    /// The defaults, for a store whose user has a URL. Errors then advise changing that.
    #[doc(hidden)]
    pub fn for_url() -> Self {
        Self {
            schema: None,
            table: "id_records".into(),
            options: StoreOptions::new(Durability::Colocated),
        }
    }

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

    pub(crate) fn check_timeout(&self) -> Result<()> {
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&self.options.timeout) {
            let problem = "the timeout must be from 1 ms to an hour";
            return Err(Error::new(ErrorKind::InvalidInput, problem));
        }
        Ok(())
    }
}
