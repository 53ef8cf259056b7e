//! What a handle has done so far.

use std::time::Duration;

/// The figures of one handle and its clones, for metrics. Taking them does not call the store, and
/// keeping them costs a draw nothing.
///
/// ```
/// use id_core::{HiLo, HiLoConfig, MemoryStore, Refill};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let config = HiLoConfig::new("orders").max(1000).refill(Refill::fixed(10));
/// let orders = HiLo::create(MemoryStore::new(), config).await?;
/// orders.next_range(3).await?;
/// let stats = orders.stats();
/// assert_eq!((stats.issued, stats.held), (3, 7));
/// assert_eq!((stats.headroom, stats.span), (990, 1000));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Stats {
    /// IDs that can be drawn without the store. For a Snowflake: the most that its lease allows.
    pub held: u64,
    /// IDs that were handed out. What a [local view](crate::LocalHiLo) has taken counts in full.
    pub issued: u64,
    /// Reservations that were granted. For a Snowflake: claims and renewals.
    pub refills: u64,
    /// Draws that had to wait.
    pub waits: u64,
    /// How long those draws waited, in all.
    pub waited: Duration,
    /// Attempts to reserve that failed. Most are retried, and reach no caller.
    pub failures: u64,
    /// Draws that ended in an error.
    pub errors: u64,
    /// Times that this handle moved the counter past a possible loss in the store.
    pub recoveries: u64,
    /// IDs that nobody had reserved when the store was last asked. For a Snowflake: the most that
    /// one worker can issue before the layout ends.
    pub headroom: u64,
    /// IDs that the counter has in all, so `headroom / span` is the share that is left. For a
    /// sequence that cycles: one lap, and the headroom is then larger.
    pub span: u64,
}
