#![doc = include_str!("../README.md")]

#[cfg(any(feature = "mysql", feature = "postgres"))]
mod certificates;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod failure;
#[cfg(feature = "mysql")]
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "mysql")]
mod mysql_url;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod warnings;

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use id_core::Durability;
use id_core::internal::Wrapper;
#[doc(no_inline)]
pub use id_sql::Source;
use id_sql::{Settings, SqlStore};

/// Counters in a table of the database that a sqlx pool leads to. Clones share the connections.
///
/// On PostgreSQL it can share its table with `id-store-postgres`.
#[derive(Clone)]
pub struct SqlxStore(SqlStore);

/// The settings of a [`SqlxStore`], from [`SqlxStore::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder(Settings);

impl Default for Builder {
    fn default() -> Self {
        let mut settings = Settings::default();
        settings.options.how_to_accept_risk = "call `accept_risk(true)` on `SqlxStore::builder()`";
        Self(settings)
    }
}

impl SqlxStore {
    /// For a store with another table, schema, durability or timeout.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Builder {
    /// The table, `id_records` by default. It is created with the first counter.
    pub fn table(mut self, table: impl Into<String>) -> Self {
        self.0.table = table.into();
        self
    }

    /// A schema that exists. The default is `public` on PostgreSQL, whatever the search path, and
    /// the pool's database on MySQL.
    pub fn schema(mut self, schema: impl Into<String>) -> Self {
        self.0.schema = Some(schema.into());
        self
    }

    /// Colocated by default. Take trusted if the server cannot lose a commit, and IDs must outlast an
    /// outage. Take guarded if it can, and the rows are elsewhere. MySQL cannot be guarded.
    pub fn durability(mut self, durability: Durability) -> Self {
        self.0.options.choose_durability(durability);
        self
    }

    /// The longest that one call may take, connecting included: up to an hour, and 3 s by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.options.timeout = timeout;
        self
    }

    /// Connects to a server that would be refused as unsafe, as the URL option of that name does.
    pub fn accept_risk(mut self, accept: bool) -> Self {
        self.0.options.accept_risk = accept;
        self
    }
}

impl Wrapper for SqlxStore {
    type Inner = SqlStore;

    fn inner(&self) -> &SqlStore {
        &self.0
    }
}

/// For the methods that make a [`Source`].
impl Deref for SqlxStore {
    type Target = SqlStore;

    fn deref(&self) -> &SqlStore {
        &self.0
    }
}

impl fmt::Debug for SqlxStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SqlxStore({})", self.0)
    }
}
