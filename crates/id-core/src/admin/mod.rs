//! What an operator's tool needs: describe, list, alter, recover and drop, for every kind of
//! counter, one at a time or in [`Bulk`].
//!
//! None of these needs an open handle. Each waits up to 5 s for each answer of the store.
//!
//! ```
//! use id_core::{HiLo, HiLoConfig, MemoryStore, admin};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> id_core::Result<()> {
//! let store = MemoryStore::new();
//! HiLo::create(store.clone(), HiLoConfig::new("orders").max(1000)).await?;
//! assert_eq!(admin::list(store.clone(), "").await?, ["orders"]);
//! assert_eq!(admin::describe(store.clone(), "orders").await?.headroom, 1000);
//! admin::drop(store, "orders").await
//! # }
//! ```

mod advance;
mod alter;
mod bulk;
mod description;
mod records;
mod sweep;

pub use self::advance::IfMissing;
pub use self::bulk::Bulk;
pub use self::description::{Description, Settings, State};
use self::records::{delete, describe_with_slots, names, read};
pub use self::sweep::Outcome;
use crate::config::BaseConfig;
use crate::counter::recovery::{self, Past};
use crate::counter::{Counter, not_found, open};
pub use crate::model::Lease;
use crate::retry::{DEFAULT_TIMEOUT, once};
use crate::snowflake::Unleased;
use crate::store::GROUP_SEPARATOR;
use crate::{Alteration, HiSource, Result, SnowflakeConfig};

/// Reads a counter's settings, state, position and headroom. It changes nothing.
///
/// # Errors
/// `NotFound`, `Corrupt`, `NewerFormat`, or the store's error.
pub async fn describe(store: impl HiSource + 'static, name: &str) -> Result<Description> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let described = describe_with_slots(&counter, None).await;
    described.map_err(|error| error.about(name))
}

/// Creates a Snowflake's counter, and leases no worker number. Unlike
/// [`Snowflake::create`](crate::Snowflake::create), it does not wait on a guarded store.
///
/// # Errors
/// `AlreadyExists`, `InvalidInput`, or the store's error.
pub async fn create_snowflake(
    store: impl HiSource + 'static,
    config: impl Into<SnowflakeConfig>,
) -> Result<()> {
    open::create::<Unleased>(store, config.into()).await?;
    Ok(())
}

/// Changes a sequence, as [`Sequence::alter`](crate::Sequence::alter) does, or raises a HiLo's max.
///
/// Running handles that left the setting out of their config carry on. A config that gives the old
/// value gets `Mismatch`. A counter that is in doubt can be widened, and stays in doubt.
///
/// ```
/// use id_core::{Alteration, HiLo, HiLoConfig, MemoryStore, admin};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let store = MemoryStore::new();
/// HiLo::create(store.clone(), HiLoConfig::new("orders").max(100)).await?;
/// admin::alter(store.clone(), "orders", Alteration::new().max(1000)).await?;
/// assert_eq!(admin::describe(store, "orders").await?.headroom, 1000);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// `InvalidInput` naming the setting. `Mismatch` for a Snowflake, or for any setting of a HiLo but
/// its max. `InDoubt` for more than widening a counter in doubt. `NotFound`, or the store's error.
///
/// # Cancel safety
/// If it is dropped or fails with `Unavailable`, it may have taken effect. Call it again.
pub async fn alter(
    store: impl HiSource + 'static,
    name: &str,
    alteration: Alteration,
) -> Result<()> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let altered = alter::alter(&counter, alteration).await;
    altered.map_err(|error| error.about(name))
}

/// The names of the counters that start with `prefix`, sorted.
///
/// # Errors
/// The store's error.
pub async fn list(store: impl HiSource + 'static, prefix: &str) -> Result<Vec<String>> {
    if prefix.contains(char::is_control) {
        return Ok(Vec::new());
    }
    let names = names(&store, prefix).await?.into_iter();
    Ok(names
        .filter(|name| !name.contains(GROUP_SEPARATOR))
        .collect())
}

/// Ends the doubt of a manual HiLo or a Sequence, so that it goes on after `past`.
///
/// `past` must be beyond every value that was handed out **or is still held** by a running process.
/// The largest key in a table is enough only once those processes have stopped. The counter never
/// goes back, and the call applies only to the doubt that it read.
///
/// # Errors
/// `InvalidInput` if the counter is not in doubt or recovers by itself, or if `past` is out of
/// bounds or below an ID that is on record as granted. `InDoubt` if the store lost data again
/// meanwhile. `NotFound`, or the store's error.
///
/// # Cancel safety
/// If it is dropped or fails with `Unavailable`, it may have taken effect. [`describe`] tells.
pub async fn recover(store: impl HiSource + 'static, name: &str, past: i64) -> Result<()> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let recover = async {
        let snapshot = read(&counter).await?;
        once(
            DEFAULT_TIMEOUT,
            recovery::recover(&counter, snapshot, Past::Value(past)),
        )
        .await
    };
    recover.await.map_err(|error| error.about(name))
}

/// Deletes a counter, also one whose definition is damaged.
///
/// The store forgets what it gave out, so **a new counter of the same name can repeat its IDs**.
/// Running handles use up what they hold.
///
/// # Errors
/// `NotFound`, `NewerFormat`, or the store's error.
///
/// # Cancel safety
/// If it is dropped or fails, a Snowflake's worker slots may be left. Call it again.
pub async fn drop(store: impl HiSource + 'static, name: &str) -> Result<()> {
    let counter = Counter::new(store, &BaseConfig::new(name))?;
    let store = counter.store();
    let drop = async {
        // The name first: without it, running generators create no more slots.
        let existed = delete(store, name).await?;
        for slot in names(store, counter.member("").name()).await? {
            delete(store, &slot).await?;
        }
        existed.then_some(()).ok_or_else(not_found)
    };
    drop.await.map_err(|error| error.about(name))
}
