//! Blocking IDs from another application's counter.

use id_core::{ExternalConfig, ExternalSource, Result};

use crate::runtime::Runtime;
use crate::{Blocking, Store};

/// A blocking [`id_core::ExternalIds`]: IDs from a table's own sequence, or from Hibernate's
/// counter.
///
/// ```
/// use id_sync::{ExternalIds, MemoryStore, Store};
///
/// let orders = ExternalIds::column(Store::new(MemoryStore::new())?, "orders", "id")?;
/// assert_eq!(orders.next_ids(3)?, [1, 2, 3]);
/// # Ok::<_, id_sync::Error>(())
/// ```
pub type ExternalIds = Blocking<id_core::ExternalIds>;

impl ExternalIds {
    /// Opens the sequence behind a `serial` or identity column.
    ///
    /// # Errors
    /// As for [`id_core::ExternalIds::column`].
    pub fn column(store: Store, table: &str, column: &str) -> Result<Self> {
        let [table, column] = [table, column].map(String::from);
        Self::opened(store, |it| async move {
            id_core::ExternalIds::column(it, &table, &column).await
        })
    }

    /// Runs the code that makes a source on a new thread, and opens it. That is typically
    /// `async move { Ok(PostgresStore::connect(&url).await?.sequence(..)) }`.
    ///
    /// # Errors
    /// That code's, and otherwise as for [`open`](Self::open).
    pub fn connect<S: ExternalSource + 'static>(
        source: impl Future<Output = Result<S>> + Send + 'static,
        config: impl Into<ExternalConfig>,
    ) -> Result<Self> {
        let runtime = Runtime::start()?;
        let config = config.into();
        let inner =
            runtime.run(async { id_core::ExternalIds::open(source.await?, config).await })?;
        Ok(Self { inner, runtime })
    }

    /// Opens a source that exists already, with a new thread.
    ///
    /// # Errors
    /// As for [`id_core::ExternalIds::open`], or `Unavailable` if no thread can be started.
    pub fn open(
        source: impl ExternalSource + 'static,
        config: impl Into<ExternalConfig>,
    ) -> Result<Self> {
        Self::connect(async { Ok(source) }, config)
    }
}
