//! Blocking Snowflake IDs.

use id_core::{Clock, Layout, Result, SnowflakeConfig};

use crate::blocking::{Blocking, open_and_create};
use crate::runtime::Runtime;

/// A blocking [`id_core::Snowflake`]: time-ordered IDs under a leased worker number.
///
/// ```
/// use id_sync::{MemoryStore, Snowflake, Store};
///
/// let events = Snowflake::create(Store::new(MemoryStore::new())?, "events")?;
/// let parts = events.layout().decode(events.next_id()?)?;
/// assert_eq!(Some(parts.worker), events.lease().map(|lease| lease.worker));
/// events.close()?;
/// assert_eq!(events.try_next_id(), None);
/// # Ok::<_, id_sync::Error>(())
/// ```
pub type Snowflake = Blocking<id_core::Snowflake>;

open_and_create!(Snowflake, SnowflakeConfig);

impl Snowflake {
    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.inner.layout()
    }

    /// The worker number that it holds now, as [`id_core::Snowflake::lease`] gives it.
    pub fn lease(&self) -> Option<crate::admin::Lease> {
        self.inner.lease()
    }

    /// Stops this handle and all its clones, then frees its worker number.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::close`].
    pub fn close(&self) -> Result<()> {
        self.run(|it| async move { it.close().await })
    }
}

/// A blocking [`id_core::UncheckedSnowflake`]: **you** assign the worker number, and nothing checks
/// it. It has a thread for its timers, which sleeps unless a caller waits.
///
/// ```
/// use id_sync::{Layout, UncheckedSnowflake};
///
/// let events = UncheckedSnowflake::new(Layout::TWITTER, 3, 7)?;
/// assert_eq!(Layout::TWITTER.decode(events.next_id()?)?.worker, 7);
/// # Ok::<_, id_sync::Error>(())
/// ```
pub type UncheckedSnowflake = Blocking<id_core::UncheckedSnowflake>;

impl UncheckedSnowflake {
    /// A generator on the system's clock. Give 0 for a field that the layout lacks.
    ///
    /// # Errors
    /// As for [`id_core::UncheckedSnowflake::new`].
    pub fn new(layout: Layout, datacenter: u32, worker: u32) -> Result<Self> {
        Self::start(id_core::UncheckedSnowflake::new(
            layout, datacenter, worker,
        )?)
    }

    /// A generator on `clock`.
    ///
    /// # Errors
    /// As for [`id_core::UncheckedSnowflake::with_clock`].
    pub fn with_clock(
        layout: Layout,
        datacenter: u32,
        worker: u32,
        clock: impl Clock,
    ) -> Result<Self> {
        Self::start(id_core::UncheckedSnowflake::with_clock(
            layout, datacenter, worker, clock,
        )?)
    }

    fn start(inner: id_core::UncheckedSnowflake) -> Result<Self> {
        Runtime::start().map(|runtime| Self { inner, runtime })
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.inner.layout()
    }
}
