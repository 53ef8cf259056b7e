//! Blocking Snowflake IDs.

use id_core::{Clock, Layout, Result, SnowflakeConfig, Stats};

use crate::Store;
use crate::runtime::Runtime;

/// A blocking [`id_core::Snowflake`]: time-ordered IDs under a leased worker number.
#[derive(Clone, Debug)]
pub struct Snowflake {
    inner: id_core::Snowflake,
    runtime: Runtime,
}

impl Snowflake {
    /// Opens a counter.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::open`].
    pub fn open(store: Store, config: impl Into<SnowflakeConfig>) -> Result<Self> {
        let inner = store.run(|source| id_core::Snowflake::open(source, config.into()))?;
        let runtime = store.runtime;
        Ok(Self { inner, runtime })
    }

    /// Creates a counter and opens it.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::create`].
    pub fn create(store: Store, config: impl Into<SnowflakeConfig>) -> Result<Self> {
        let inner = store.run(|source| id_core::Snowflake::create(source, config.into()))?;
        let runtime = store.runtime;
        Ok(Self { inner, runtime })
    }

    /// Draws one ID. If the tick's sequence numbers are used up, it sleeps until the next tick.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::next_id`].
    #[inline]
    pub fn next_id(&self) -> Result<i64> {
        match self.inner.try_next_id() {
            Some(drawn) => Ok(drawn),
            None => self.runtime.wait(self.inner.next_id()),
        }
    }

    /// Draws `count` increasing IDs, all or nothing.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::next_ids`].
    pub fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        self.runtime.wait(self.inner.next_ids(count))
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.inner.layout()
    }

    /// Stops this handle and all its clones, then frees its worker number.
    ///
    /// # Errors
    /// As for [`id_core::Snowflake::close`].
    pub fn close(&self) -> Result<()> {
        let inner = self.inner.clone();
        self.runtime.run(async move { inner.close().await })
    }

    /// The counter's name.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// What this handle and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }
}

/// A blocking [`id_core::UncheckedSnowflake`]: **you** assign the worker number, and nothing checks
/// it. It has a thread for its timers, which sleeps unless a caller waits.
#[derive(Clone, Debug)]
pub struct UncheckedSnowflake {
    inner: id_core::UncheckedSnowflake,
    runtime: Runtime,
}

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

    /// Draws one ID. If the tick's sequence numbers are used up, it sleeps until the next tick.
    ///
    /// # Errors
    /// As for [`id_core::UncheckedSnowflake::next_id`].
    #[inline]
    pub fn next_id(&self) -> Result<i64> {
        match self.inner.try_next_id() {
            Some(drawn) => Ok(drawn),
            None => self.runtime.wait(self.inner.next_id()),
        }
    }

    /// Draws `count` increasing IDs, all or nothing.
    ///
    /// # Errors
    /// As for [`id_core::UncheckedSnowflake::next_ids`].
    pub fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        self.runtime.wait(self.inner.next_ids(count))
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.inner.layout()
    }
}
