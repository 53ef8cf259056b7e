#![doc = include_str!("../README.md")]

mod driver;
mod failure;
#[doc(hidden)]
pub mod internal;
mod options;
mod target;
#[cfg(feature = "_tls")]
mod tls;
mod tls_settings;
mod url;

use std::fmt;
use std::ops::Deref;

use id_core::Result;
use id_core::internal::Wrapper;
use id_core::store::kit::PasswordSource;
#[doc(no_inline)]
pub use id_sql::Source;
use id_sql::SqlStore;

/// Counters in a PostgreSQL table. Clones share the connections, of which there are at most four.
#[derive(Clone)]
pub struct PostgresStore(SqlStore);

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST:PORT/DATABASE`. Of several hosts, separated by
    /// commas, it takes the one that accepts writes. The table is created with the first counter.
    ///
    /// The options are `schema`, `table`, `durability`, `timeout_ms` and `accept_risk`, and libpq's
    /// for the connection and TLS. Variables such as `PGPASSWORD` fill in what the URL leaves out.
    ///
    /// # Errors
    /// `InvalidInput` for a bad URL. `Unavailable` if no primary can be reached. `Refused` for a
    /// wrong password, database or certificate, a missing privilege, or `durability=guarded` on a
    /// server that cannot show a loss.
    pub fn connect(url: &str) -> impl Future<Output = Result<Self>> + Send + use<> {
        Self::open(url, None)
    }

    /// Like [`connect`](Self::connect), but asks `password` each time it opens a connection, in
    /// place of any password in the URL.
    ///
    /// ```no_run
    /// use id_core::store::kit::PasswordSource;
    /// use id_store_postgres::PostgresStore;
    ///
    /// # async fn example() -> id_core::Result<()> {
    /// let password = PasswordSource::new(|| async { std::fs::read_to_string("database-token") });
    /// let store = PostgresStore::connect_with_password("postgres://app@127.0.0.1/shop", password).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those of [`connect`](Self::connect), and `Unavailable` if the password cannot be fetched.
    pub fn connect_with_password(
        url: &str,
        password: PasswordSource,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        Self::open(url, Some(password))
    }

    fn open(
        url: &str,
        password: Option<PasswordSource>,
    ) -> impl Future<Output = Result<Self>> + Send + use<> {
        let parsed = url::parse(url, |variable| std::env::var(variable).ok());
        async move {
            let (mut target, settings) = parsed?;
            target.password = password;
            SqlStore::connect(target, settings).await.map(Self)
        }
    }
}

impl Wrapper for PostgresStore {
    type Inner = SqlStore;

    fn inner(&self) -> &SqlStore {
        &self.0
    }
}

/// For the methods that make a [`Source`].
impl Deref for PostgresStore {
    type Target = SqlStore;

    fn deref(&self) -> &SqlStore {
        &self.0
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgresStore({})", self.0)
    }
}
