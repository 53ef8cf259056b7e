//! Blocking IDs from another application's counter.

use id_core::{ExternalConfig, ExternalSource, Result};

use crate::Blocking;
use crate::runtime::Runtime;

/// A blocking [`id_core::ExternalIds`]: IDs from a table's own sequence, or from Hibernate's
/// counter. It has a thread of its own, which its clones share.
///
/// ```
/// use id_sync::{ExternalIds, ExternalSource, Scheme};
///
/// fn insert_orders(source: impl ExternalSource + 'static) -> id_sync::Result<()> {
///     let orders = ExternalIds::open(source, Scheme::Plain)?;
///     assert_eq!(orders.next_ids(1000)?.len(), 1000);
///     Ok(())
/// }
/// ```
pub type ExternalIds = Blocking<id_core::ExternalIds>;

impl ExternalIds {
    /// Runs the code that makes a source on the new thread, and opens it. That is typically
    /// `async move { Ok(PostgresStore::connect(&url).await?.column("orders", "id")) }`.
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

    /// Opens a source that exists already.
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
