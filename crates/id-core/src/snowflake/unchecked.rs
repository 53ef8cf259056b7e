//! Snowflake IDs with no store.

use std::sync::Arc;

use super::cursor::LeasedTicks;
use super::issuer::{HeldLease, Issuer, TimeSource};
use super::supply::Supply;
use crate::Layout;
use crate::clock::Time;
use crate::generator::generator;
use crate::retry::DEFAULT_TIMEOUT;
use crate::{Clock, Result};

/// Snowflake IDs under a worker number that **you** assign. Nothing checks it.
///
/// IDs repeat if two generators have one number at once, or if one takes over a number within the
/// same tick or with its clock set back. [`Snowflake`](crate::Snowflake) rules all of that out.
/// Within one generator and its clones, IDs only increase, whatever the clock does.
///
/// Its name is `unchecked`. A draw fails with `Exhausted` when the layout ends, and with
/// `Unavailable` if no tick with a free sequence number comes within 5 s.
#[derive(Clone)]
pub struct UncheckedSnowflake {
    supply: Supply,
}

generator!(UncheckedSnowflake.supply);

impl UncheckedSnowflake {
    /// A generator on the system's clock. Give 0 for a field that the layout lacks.
    ///
    /// # Errors
    /// `InvalidInput` if a number does not fit or the epoch is in the future. `Exhausted` if the
    /// layout has ended.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> id_core::Result<()> {
    /// use id_core::{Layout, UncheckedSnowflake};
    /// let events = UncheckedSnowflake::new(Layout::TWITTER, 3, 7)?;
    /// assert_eq!(Layout::TWITTER.decode(events.next_id().await?)?.worker, 7);
    /// # Ok(())
    /// # }
    /// ```
    pub fn new(layout: Layout, datacenter: u32, worker: u32) -> Result<Self> {
        Self::start(layout, layout.slot(datacenter, worker)?, Time::default())
    }

    /// A generator on `clock`.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_clock(
        layout: Layout,
        datacenter: u32,
        worker: u32,
        clock: impl Clock,
    ) -> Result<Self> {
        Self::start(layout, layout.slot(datacenter, worker)?, Time::new(clock))
    }

    fn start(layout: Layout, slot: u64, time: Time) -> Result<Self> {
        let issuer = Arc::new(Issuer::new(
            layout,
            time,
            DEFAULT_TIMEOUT,
            TimeSource::Local,
            None,
        ));
        let from = layout.checked_tick_at(issuer.now_us())?;
        let to = layout.ticks();
        issuer.install(HeldLease {
            lease: LeasedTicks { slot, from, to },
            renew_at_us: i64::MAX,
            record: None,
        });
        let supply = Supply {
            issuer,
            renewer: None,
        };
        Ok(Self { supply })
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.supply.issuer.layout
    }
}
