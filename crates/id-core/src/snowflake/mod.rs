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
mod timeline;
mod unchecked;
mod waiting;

use std::fmt;
use std::sync::Arc;

use self::clock_check::ClockCheck;
pub use self::config::SnowflakeConfig;
use self::issuer::{Issuer, TimeSource, local_now_us};
use self::lease::{Leaser, layout_of};
use self::renewer::Renewer;
pub use self::unchecked::UncheckedSnowflake;
use crate::counter::Counter;
use crate::counter::open::{self, Creation, Open, find};
use crate::counter::recovery::{HighWater, settle};
use crate::draw::fast_or;
use crate::model::{Definition, Kind, Layout, Lease};
use crate::retry::retry;
use crate::setting::same_setting;
use crate::{HiSource, Result, Stats};

/// Hands out time-ordered IDs under a worker number that it leases from a store.
///
/// No two handles on one counter return the same ID, whatever their clocks do. What one handle and
/// its clones return only increases. Keep one per process and clone it: each handle takes a worker
/// number, and has a task that renews it.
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
    issuer: Arc<Issuer>,
    renewer: Arc<Renewer>,
}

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

    /// Draws one ID. If the tick's sequence numbers are used up, it sleeps until the next tick.
    ///
    /// # Errors
    /// Once the lease has ended and cannot be renewed: the store's error, `NoFreeWorker` or
    /// `NotFound`. The handle resumes by itself. `Closed` after [`close`](Self::close), and
    /// `Exhausted` when the layout ends.
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap, and holds up no other caller.
    #[inline]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(
            self,
            |shared| shared.issuer.first_look(),
            |it, ticket| waiting::one(&it.issuer, Some(&it.renewer), ticket),
        )
    }

    /// Draws one ID without waiting. `None` if the tick's sequence numbers are used up, the lease
    /// has ended, or the handle is closed. A [colocated](crate::Durability::Colocated) handle that
    /// has been idle also gives `None`, until the store has answered.
    #[inline]
    pub fn try_next_id(&self) -> Option<i64> {
        let slow = |ticket| waiting::try_one(&self.issuer, Some(&self.renewer), ticket);
        self.issuer.first_look().map_or_else(slow, Some)
    }

    /// Resolves once a draw can be served, without using up an ID. It is for a readiness check.
    ///
    /// # Errors
    /// The error that a draw would get.
    pub async fn ready(&self) -> Result<()> {
        waiting::ready(&self.issuer, Some(&self.renewer)).await
    }

    /// Draws `count` increasing IDs, all or nothing. They are not consecutive, and a large batch
    /// spans several ticks.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for [`next_id`](Self::next_id).
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// # let store = id_core::MemoryStore::new();
    /// # let events = id_core::Snowflake::create(store, "events").await?;
    /// let ids = events.next_ids(5000).await?;
    /// assert!(ids.len() == 5000 && ids.is_sorted());
    /// # Ok(())
    /// # }
    /// ```
    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        waiting::many(&self.issuer, Some(&self.renewer), count).await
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
        self.renewer
            .close()
            .await
            .map_err(|error| error.about(self.name()))
    }

    /// The counter's name.
    pub fn name(&self) -> &str {
        self.renewer.name()
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.issuer.layout
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        Stats {
            recoveries: self.renewer.recoveries(),
            ..self.issuer.stats()
        }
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
        let ticks = self.issuer.running_lease()?;
        Some(Lease::new(&self.issuer.layout, ticks.slot, ticks.to))
    }
}

impl Open for Snowflake {
    type Config = SnowflakeConfig;

    async fn start(counter: Counter, config: SnowflakeConfig, creation: Creation) -> Result<Self> {
        let base = &config.base;
        let snapshot = find(&counter, creation, || blueprint(&counter, &config)).await?;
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
        let renewer = Arc::new(Renewer::start(leaser, clock_check));
        Ok(Self { issuer, renewer })
    }
}

/// A Snowflake's record, with no worker number leased.
pub(crate) struct Unleased;

impl Open for Unleased {
    type Config = SnowflakeConfig;

    async fn start(counter: Counter, config: SnowflakeConfig, creation: Creation) -> Result<Self> {
        find(&counter, creation, || blueprint(&counter, &config)).await?;
        // On a guarded store, this starts the wait that the first generator would have to start.
        let high_water = HighWater::default();
        retry(counter.timeout(), || settle(&counter, None, &high_water)).await?;
        Ok(Self)
    }
}

/// The definition and the mark of a new Snowflake, if its config can work.
fn blueprint(counter: &Counter, config: &SnowflakeConfig) -> Result<(Definition, i64)> {
    let layout = config.layout.unwrap_or_default();
    let guarded = counter.store_is_guarded();
    config.slots(&layout)?;
    config.max_lease_us(&layout, guarded)?;
    let now_us = if guarded {
        counter.store_now_us()
    } else {
        local_now_us(counter.time())
    };
    layout.checked_tick_at(now_us)?;
    Ok((Definition::new(Kind::Snowflake(layout), guarded), 0))
}

impl fmt::Debug for Snowflake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snowflake").field(&self.name()).finish()
    }
}
