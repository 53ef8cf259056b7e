//! Blocking versions of [`id_core::admin`].

#[doc(no_inline)]
pub use id_core::admin::{Description, Lease, Settings, State};
use id_core::{Result, admin};

use crate::Store;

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
