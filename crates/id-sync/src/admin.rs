//! Blocking versions of [`id_core::admin`].
//!
//! ```
//! use id_sync::{Alteration, MemoryStore, Sequence, Store, admin};
//!
//! let store = Store::new(MemoryStore::new())?;
//! Sequence::create(store.clone(), "tenant/1/tickets")?;
//! admin::alter(store.clone(), "tenant/1/tickets", Alteration::new().max(99))?;
//! assert_eq!(admin::describe(store.clone(), "tenant/1/tickets")?.headroom, 99);
//! assert_eq!(admin::Bulk::new(store.clone()).drop("tenant/1/")?.len(), 1);
//! assert!(admin::list(store, "")?.is_empty());
//! # Ok::<_, id_sync::Error>(())
//! ```

#[doc(no_inline)]
pub use id_core::admin::{Description, IfMissing, Lease, Outcome, Settings, State};
use id_core::{Alteration, Result, SnowflakeConfig, admin};

use crate::{Blocking, Store};

/// Reads a counter's settings, state, position and headroom.
///
/// # Errors
/// As for [`id_core::admin::describe`].
pub fn describe(store: Store, name: &str) -> Result<Description> {
    let name = name.to_owned();
    store.run(|source| async move { admin::describe(source, &name).await })
}

/// The names of the counters that start with `prefix`, sorted.
///
/// # Errors
/// As for [`id_core::admin::list`].
pub fn list(store: Store, prefix: &str) -> Result<Vec<String>> {
    let prefix = prefix.to_owned();
    store.run(|source| async move { admin::list(source, &prefix).await })
}

/// Ends a counter's doubt. `past` must be beyond every value that was handed out or is still held.
///
/// # Errors
/// As for [`id_core::admin::recover`].
pub fn recover(store: Store, name: &str, past: i64) -> Result<()> {
    let name = name.to_owned();
    store.run(|source| async move { admin::recover(source, &name, past).await })
}

/// Deletes a counter. **A new one of the same name can repeat its IDs.**
///
/// # Errors
/// As for [`id_core::admin::drop`].
pub fn drop(store: Store, name: &str) -> Result<()> {
    let name = name.to_owned();
    store.run(|source| async move { admin::drop(source, &name).await })
}

/// Changes a sequence, or raises a HiLo's max.
///
/// # Errors
/// As for [`id_core::admin::alter`].
pub fn alter(store: Store, name: &str, alteration: Alteration) -> Result<()> {
    let name = name.to_owned();
    store.run(|source| async move { admin::alter(source, &name, alteration).await })
}

/// Creates a Snowflake's counter, and leases no worker number.
///
/// # Errors
/// As for [`id_core::admin::create_snowflake`].
pub fn create_snowflake(store: Store, config: impl Into<SnowflakeConfig>) -> Result<()> {
    store.run(|source| admin::create_snowflake(source, config.into()))
}

/// A blocking [`id_core::admin::Bulk`]: it works on many counters at once.
pub type Bulk = Blocking<admin::Bulk>;

impl Bulk {
    /// Works on the counters of `store`.
    pub fn new(store: Store) -> Self {
        Self {
            inner: admin::Bulk::new(store.source),
            runtime: store.runtime,
        }
    }

    /// Changes nothing, and reports what would be done.
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.inner = self.inner.dry_run(dry_run);
        self
    }

    /// Calls `report`, on the store's thread, with how many counters are done and how many there are.
    #[must_use]
    pub fn on_progress(mut self, report: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        self.inner = self.inner.on_progress(report);
        self
    }

    /// Calls `report`, on the store's thread, with each outcome of a change as soon as it is known.
    #[must_use]
    pub fn on_outcome(mut self, report: impl Fn(&Outcome<()>) + Send + Sync + 'static) -> Self {
        self.inner = self.inner.on_outcome(report);
        self
    }

    /// Describes the counters that start with `prefix`, sorted by name.
    ///
    /// # Errors
    /// As for [`id_core::admin::Bulk::describe`].
    pub fn describe(&self, prefix: &str) -> Result<Vec<Outcome<Description>>> {
        let prefix = prefix.to_owned();
        self.run(|it| async move { it.describe(&prefix).await })
    }

    /// Checks every row, then makes each named counter skip every value up to its own.
    ///
    /// ```
    /// use id_sync::admin::{Bulk, IfMissing};
    /// use id_sync::{MemoryStore, Sequence, Store};
    ///
    /// let store = Store::new(MemoryStore::new())?;
    /// let (sender, done) = std::sync::mpsc::channel();
    /// let bulk = Bulk::new(store.clone()).on_outcome(move |outcome| drop(sender.send(outcome.clone())));
    /// bulk.advance(vec![("order-no/acme".into(), 122)], IfMissing::CreateSequence)?;
    /// assert_eq!(done.try_recv().unwrap().name, "order-no/acme");
    /// assert_eq!(Sequence::open(store, "order-no/acme")?.next_value()?, 123);
    /// # Ok::<_, id_sync::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`id_core::admin::Bulk::advance`].
    pub fn advance(
        &self,
        rows: Vec<(String, i64)>,
        if_missing: IfMissing,
    ) -> Result<Vec<Outcome<()>>> {
        self.run(|it| async move { it.advance(rows, if_missing).await })
    }

    /// Ends each doubt at the stored position. **If the store did lose a write, IDs will repeat.**
    ///
    /// # Errors
    /// As for [`id_core::admin::Bulk::recover_with_nothing_lost`].
    pub fn recover_with_nothing_lost(&self, prefix: &str) -> Result<Vec<Outcome<()>>> {
        let prefix = prefix.to_owned();
        self.run(|it| async move { it.recover_with_nothing_lost(&prefix).await })
    }

    /// Checks every row, then recovers each named counter past its value.
    ///
    /// # Errors
    /// As for [`id_core::admin::Bulk::recover`].
    pub fn recover(&self, rows: Vec<(String, i64)>) -> Result<Vec<Outcome<()>>> {
        self.run(|it| async move { it.recover(rows).await })
    }

    /// Drops the counters that start with `prefix`, which must end in `/`.
    ///
    /// # Errors
    /// As for [`id_core::admin::Bulk::drop`].
    pub fn drop(&self, prefix: &str) -> Result<Vec<Outcome<()>>> {
        let prefix = prefix.to_owned();
        self.run(|it| async move { it.drop(&prefix).await })
    }
}
