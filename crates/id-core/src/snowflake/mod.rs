//! Time-ordered IDs whose worker numbers are leased from the store.
//!
//! Each worker slot is a counter of clock ticks. A generator issues only ticks that it was granted,
//! so uniqueness rests on the counter, and clocks affect only availability.

mod clock_check;
mod config;
mod cursor;
mod issuer;
mod lease;
mod renewer;
mod supply;
mod timeline;
mod unchecked;

use std::sync::Arc;

use self::clock_check::ClockCheck;
pub use self::config::SnowflakeConfig;
use self::issuer::{Issuer, TimeSource, local_now_us};
use self::lease::{Leaser, layout_of};
use self::renewer::Renewer;
use self::supply::Supply;
pub use self::unchecked::UncheckedSnowflake;
use crate::counter::open::{self, Blueprint, Open};
use crate::counter::recovery::{HighWater, settle};
use crate::counter::{Counter, Snapshot};
use crate::generator::generator;
use crate::model::{Definition, Kind, Layout, Lease};
use crate::retry::retry;
use crate::setting::same_setting;
use crate::{HiSource, Result};

/// Hands out time-ordered IDs under a worker number that it leases from a store.
///
/// No two handles on one counter return the same ID, whatever their clocks do. What one handle and
/// its clones return only increases. Keep one per process and clone it: each handle takes a worker
/// number, and has a task that renews it.
///
/// If a tick's sequence numbers are used up, a draw sleeps until the next tick, so a large batch
/// spans several. Once the lease has ended and cannot be renewed, a draw fails with the store's error,
/// `NoFreeWorker` or `NotFound`, and the handle resumes by itself. It fails with `Closed` after
/// [`close`](Self::close), and with `Exhausted` when the layout ends.
///
/// ```
/// use id_core::{Layout, MemoryStore, Snowflake, SnowflakeConfig};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = SnowflakeConfig::new("events").datacenter(3).create_if_missing(true);
/// let events = Snowflake::open(MemoryStore::new(), config).await?;
/// let id = events.next_id().await?;
/// assert_eq!(Layout::TWITTER.decode(id)?.datacenter, 3);
/// events.close().await
/// # }
/// ```
#[derive(Clone)]
pub struct Snowflake {
    supply: Supply,
}

generator!(Snowflake.supply);

impl Snowflake {
    /// Opens a counter and leases a worker number.
    ///
    /// If all are leased, it waits up to the timeout for one; a pinned worker, up to one lease. On a
    /// guarded counter that is new or has just lost data, it waits up to 11 s more, and logs why.
    /// Further losses meanwhile make that up to 30 s, after which it fails with `Unavailable`.
    ///
    /// # Errors
    /// `NotFound` without [`create_if_missing`](SnowflakeConfig::create_if_missing), `Mismatch`,
    /// `NoFreeWorker`, `InvalidInput` for a pin that does not fit or an epoch in the future,
    /// `Exhausted` if the layout has ended, or the store's error.
    ///
    /// # Cancel safety
    /// Safe to drop and to repeat. A worker number may stay blocked for a second or two.
    pub async fn open(
        store: impl HiSource + 'static,
        config: impl Into<SnowflakeConfig>,
    ) -> Result<Self> {
        open::open(store, config.into()).await
    }

    /// Creates a counter and opens it.
    ///
    /// # Errors
    /// `AlreadyExists`, and otherwise as for [`open`](Self::open).
    ///
    /// # Cancel safety
    /// If it is dropped or fails with `Unavailable`, the counter may have been created.
    pub async fn create(
        store: impl HiSource + 'static,
        config: impl Into<SnowflakeConfig>,
    ) -> Result<Self> {
        open::create(store, config.into()).await
    }

    /// Stops this handle and all its clones, then frees its worker number. Without this, the number
    /// is free when the lease runs out.
    ///
    /// # Errors
    /// The store's error. The handle is closed all the same.
    ///
    /// # Cancel safety
    /// The handle is closed from the first poll. It is safe to call this again.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let events = id_core::Snowflake::create(store, "events").await?;
    /// events.close().await?;
    /// assert_eq!(events.next_id().await.unwrap_err().kind(), id_core::ErrorKind::Closed);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn close(&self) -> Result<()> {
        let renewer = self
            .supply
            .renewer
            .as_ref()
            .expect("only an unchecked one has none");
        (renewer.close().await).map_err(|error| error.about(self.name()))
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.supply.issuer.layout
    }

    /// The worker number that it holds now, and until when. `None` if its lease has run out or it
    /// is closed. After an outage it may go on under another number, unless that is pinned.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let events = id_core::Snowflake::create(store, "events").await?;
    /// let parts = events.layout().decode(events.next_id().await?)?;
    /// assert_eq!(events.lease().map(|lease| lease.worker), Some(parts.worker));
    /// # Ok(())
    /// # }
    /// ```
    pub fn lease(&self) -> Option<Lease> {
        let ticks = self.supply.issuer.running_lease()?;
        Some(Lease::new(&self.supply.issuer.layout, ticks.slot, ticks.to))
    }
}

impl Open for Snowflake {
    type Config = SnowflakeConfig;

    async fn start(counter: Counter, config: SnowflakeConfig, snapshot: Snapshot) -> Result<Self> {
        let base = &config.base;
        let layout = layout_of(&snapshot)?;
        let guarded = snapshot.definition.guarded;
        same_setting("layout", config.layout, layout)?;
        let (source, clock_check) = if guarded {
            config.warn_if_not_recreated_alike(layout);
            (TimeSource::Store(counter.clone()), None)
        } else {
            let clock_check = ClockCheck::at_open(&counter).await;
            (TimeSource::LocalChecked, Some(clock_check))
        };
        let confirmation = counter.confirmation().filter(|_| !guarded).cloned();
        let issuer = Issuer::new(
            layout,
            base.time.clone(),
            base.timeout,
            source,
            confirmation,
        );
        let issuer = Arc::new(issuer);
        let leaser = Leaser {
            counter,
            issuer: Arc::clone(&issuer),
            high_water: HighWater::at_open(&snapshot),
            definition: snapshot.definition,
            recreate: base.create_if_missing,
            slots: config.slots(&layout)?,
            pinned: config.worker.is_some(),
            max_lease_us: config.max_lease_us(&layout, guarded)?,
            renewals: Default::default(),
        };
        leaser.begin().await?;
        let renewer = Some(Arc::new(Renewer::start(leaser, clock_check)));
        let supply = Supply { issuer, renewer };
        Ok(Self { supply })
    }
}

/// A Snowflake's record, with no worker number leased.
pub(crate) struct Unleased;

impl Open for Unleased {
    type Config = SnowflakeConfig;

    async fn start(counter: Counter, _: SnowflakeConfig, _: Snapshot) -> Result<Self> {
        // On a guarded store, this starts the wait that the first generator would have to start.
        let high_water = HighWater::default();
        retry(counter.timeout(), || settle(&counter, None, &high_water)).await?;
        Ok(Self)
    }
}

impl Blueprint for SnowflakeConfig {
    fn new_record(&self, counter: &Counter) -> Result<(Definition, i64)> {
        let layout = self.layout.unwrap_or_default();
        let guarded = counter.store_is_guarded();
        self.slots(&layout)?;
        self.max_lease_us(&layout, guarded)?;
        let now_us = if guarded {
            counter.store_now_us()
        } else {
            local_now_us(counter.time())
        };
        layout.checked_tick_at(now_us)?;
        Ok((Definition::new(Kind::Snowflake(layout), guarded), 0))
    }
}
