//! What the clock says about all that a counter can have granted. Pure.
//!
//! These are constants, never settings: after a flush, no stored copy is left to compare with.

use crate::Layout;
use crate::clock::SECOND_US;

/// 2025-01-01T00:00:00Z.
const PACE_EPOCH_US: i64 = 1_735_689_600 * SECOND_US;

/// How far a store's clock may be behind an earlier reading, its own or another server's.
const MARGIN_US: i64 = SECOND_US;

/// The longest lease on a guarded Snowflake.
pub(crate) const MAX_LEASE_US: i64 = 10 * SECOND_US;

/// The longest that a Snowflake's recovery takes, by any store's clock.
pub(crate) const LONGEST_RECOVERY_US: i64 = MAX_LEASE_US + 2 * MARGIN_US;

/// The highest ID that a paced counter may grant at `now_us`: one more each microsecond.
pub(crate) fn ceiling(now_us: i64) -> i64 {
    now_us - PACE_EPOCH_US
}

/// When the ceiling reaches `id`, if that is further off than a recovery explains. The store's
/// clock was then ahead when the counter last moved, or is behind now.
pub(crate) fn ahead_of_clock_until_us(id: i64, increment_size: u64, now_us: i64) -> Option<i64> {
    // A recovery rounds up to a whole hi value, and the clock that it read may differ by the margin.
    let explained = past_every_block(now_us + MARGIN_US).saturating_add_unsigned(increment_size);
    (id > explained).then(|| id.saturating_add(PACE_EPOCH_US))
}

/// No paced counter has granted a higher ID.
pub(crate) fn past_every_block(now_us: i64) -> i64 {
    ceiling(now_us + MARGIN_US)
}

/// No lease reaches this tick.
pub(crate) fn past_every_lease(layout: &Layout, now_us: i64) -> i64 {
    layout.tick_at(now_us + MAX_LEASE_US + MARGIN_US)
}

/// Whether a lease that ends at tick `end` is too far from over for anyone to have claimed its slot.
pub(crate) fn cannot_have_lapsed(layout: &Layout, end: i64, now_us: i64) -> bool {
    layout.tick_at(now_us + MARGIN_US) < end
}
