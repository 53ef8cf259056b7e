//! The settings of a `Snowflake`.

use std::ops::Range;
use std::time::Duration;

use super::lease::MIN_LEASE_TICKS;
use crate::clock::micros;
use crate::config::{BaseConfig, base_settings};
use crate::model::time_bounds::MAX_LEASE_US;
use crate::model::{Field, Layout};
use crate::{Error, Result};

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);
const SHORTEST_LEASE: Duration = Duration::from_millis(100);

/// The name and settings of a [`Snowflake`](crate::Snowflake). A name alone converts into one.
///
/// The layout is stored at creation. Opening with another is
/// [`Mismatch`](crate::ErrorKind::Mismatch); leaving it out uses the stored one.
#[derive(Clone, Debug)]
pub struct SnowflakeConfig {
    pub(super) base: BaseConfig,
    pub(super) layout: Option<Layout>,
    datacenter: Option<u32>,
    pub(super) worker: Option<u32>,
    lease: Duration,
}

base_settings!(SnowflakeConfig);

impl SnowflakeConfig {
    /// A name is 1 to 255 bytes without control characters, and is case-sensitive.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            base: BaseConfig::new(name),
            layout: None,
            datacenter: None,
            worker: None,
            lease: Duration::from_secs(10),
        }
    }

    /// The layout, [`Layout::TWITTER`] by default.
    #[must_use]
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = Some(layout);
        self
    }

    /// Leases only workers of this datacenter. By default any will do.
    #[must_use]
    pub fn datacenter(mut self, datacenter: u32) -> Self {
        self.datacenter = Some(datacenter);
        self
    }

    /// Leases only this worker. If the layout has datacenters, pin one too.
    #[must_use]
    pub fn worker(mut self, worker: u32) -> Self {
        self.worker = Some(worker);
        self
    }

    /// How long the lease may grow: from 100 ms and 4 ticks up to a day, 10 s by default. On a
    /// guarded counter it never grows past 10 s, and one below 2 s can stall for 11 s when the
    /// store restarts.
    ///
    /// Unless its store is [colocated](crate::Durability::Colocated), the generator outlasts an outage
    /// of three quarters of this. After a crash, its worker number is blocked for up to this long.
    /// `idctl doctor` takes a lease of over an hour for the sign of a clock that was ahead.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// A flush of a guarded store also loses the layout.
    pub(super) fn warn_if_not_recreated_alike(&self, stored: Layout) {
        if self.base.create_if_missing && self.layout.unwrap_or_default() != stored {
            tracing::warn!(
                counter = self.base.name,
                "if the store is flushed, create_if_missing would not recreate this counter as it \
                 is, but with the default layout; give the config the layout {stored}, or leave \
                 create_if_missing out"
            );
        }
    }

    pub(super) fn max_lease_us(&self, layout: &Layout, guarded: bool) -> Result<i64> {
        let shortest = SHORTEST_LEASE.max(layout.tick() * MIN_LEASE_TICKS as u32);
        if !(shortest..=LONGEST_LEASE).contains(&self.lease) {
            let lease = self.lease;
            return Err(Error::invalid(format!(
                "lease must be from {shortest:?} to a day, not {lease:?}"
            )));
        }
        Ok(micros(self.lease).min(if guarded { MAX_LEASE_US } else { i64::MAX }))
    }

    pub(super) fn slots(&self, layout: &Layout) -> Result<Range<u64>> {
        let datacenters = layout.bits(Field::Datacenter).count();
        let workers = layout.bits(Field::Worker).count();
        let first = layout.slot(self.datacenter.unwrap_or(0), self.worker.unwrap_or(0))?;
        let count = match (self.datacenter, self.worker) {
            (None, None) => datacenters * workers,
            (Some(_), None) => workers,
            (None, Some(_)) if datacenters > 1 => {
                return Err(Error::invalid(
                    "a pinned worker needs a pinned datacenter too",
                ));
            }
            (_, Some(_)) => 1,
        };
        Ok(first..first + count)
    }
}
