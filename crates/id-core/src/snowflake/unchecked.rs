//! Snowflake IDs with no store.

use std::fmt;
use std::sync::Arc;

use super::cursor::LeasedTicks;
use super::issuer::{HeldLease, Issuer, TimeSource};
use super::waiting;
use crate::Layout;
use crate::clock::Time;
use crate::draw::fast_or;
use crate::retry::DEFAULT_TIMEOUT;
use crate::{Clock, Result, Stats};

/// Snowflake IDs under a worker number that **you** assign. Nothing checks it.
///
/// IDs repeat if two generators have one number at once, or if one takes over a number within the
/// same tick or with its clock set back. [`Snowflake`](crate::Snowflake) rules all of that out.
/// Within one generator and its clones, IDs only increase, whatever the clock does.
#[derive(Clone)]
pub struct UncheckedSnowflake {
    issuer: Arc<Issuer>,
}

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
        Ok(Self { issuer })
    }

    /// Draws one ID. If the tick's sequence numbers are used up, it sleeps until the next tick.
    ///
    /// # Errors
    /// `Exhausted` when the layout ends. `Unavailable` if no tick with room comes within 5 s.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    #[inline]
    pub fn next_id(&self) -> impl Future<Output = Result<i64>> + Send {
        fast_or(&*self.issuer, Issuer::first_look, |it, ticket| {
            waiting::one(it, None, ticket)
        })
    }

    /// Draws one ID without waiting. `None` if the tick's sequence numbers are used up.
    #[inline]
    pub fn try_next_id(&self) -> Option<i64> {
        let slow = |ticket| waiting::try_one(&self.issuer, None, ticket);
        self.issuer.first_look().map_or_else(slow, Some)
    }

    /// Resolves once a draw can be served, without using up an ID.
    ///
    /// # Errors
    /// The error that a draw would get.
    pub async fn ready(&self) -> Result<()> {
        waiting::ready(&self.issuer, None).await
    }

    /// Draws `count` increasing IDs, all or nothing.
    ///
    /// # Errors
    /// `InvalidInput` above 2<sup>24</sup>, and otherwise as for [`next_id`](Self::next_id).
    ///
    /// # Cancel safety
    /// Dropping the future costs at most a gap.
    pub async fn next_ids(&self, count: usize) -> Result<Vec<i64>> {
        waiting::many(&self.issuer, None, count).await
    }

    /// The layout of its IDs.
    pub fn layout(&self) -> Layout {
        self.issuer.layout
    }

    /// It has no counter, so this is always `unchecked`.
    pub fn name(&self) -> &str {
        "unchecked"
    }

    /// What this generator and its clones have done so far.
    pub fn stats(&self) -> Stats {
        self.issuer.stats()
    }
}

impl fmt::Debug for UncheckedSnowflake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UncheckedSnowflake")
            .field(&self.layout())
            .finish()
    }
}
