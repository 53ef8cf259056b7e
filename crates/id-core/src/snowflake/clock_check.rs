//! A second opinion on this machine's clock, for a Snowflake on a trusted store.
//!
//! A generator's time never goes back. So a clock that is ahead for a moment would keep its IDs
//! ahead for good, and its worker number leased for as long. The store's clock can prevent that.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::sleep;

use super::issuer::{Issuer, local_now_us};
use super::timeline::SMALL_STEP_US;
use crate::clock::{SECOND_US, duration};
use crate::counter::Counter;
use crate::retry::once;

/// Two clocks that differ by more than this are worth a warning.
const TOLERANCE_US: i64 = 5 * SECOND_US;
/// How long `open` gives a clock that is ahead of the store's to come back.
const SETTLING_US: i64 = SECOND_US;

#[derive(Default)]
pub(super) struct ClockCheck {
    /// How far this machine's clock was ahead of the store's at `open`, if it was.
    usual_lead_us: i64,
    warned_of_leap: AtomicBool,
    warned_of_lead: AtomicBool,
}

impl ClockCheck {
    /// Compares the two clocks before the generator takes its first reading.
    pub async fn at_open(counter: &Counter) -> Self {
        let lead_us = || async {
            let store_us = once(counter.timeout(), counter.ask_store_time_us()).await;
            Some(local_now_us(counter.time()) - store_us.ok()??)
        };
        let mut usual_lead_us = lead_us().await.unwrap_or(0);
        if usual_lead_us > TOLERANCE_US {
            sleep(duration(SETTLING_US)).await;
            usual_lead_us = lead_us().await.unwrap_or(0);
        }
        if usual_lead_us > TOLERANCE_US {
            tracing::warn!(
                counter = counter.name(),
                "this machine's clock is {:.0?} ahead of the store's; if this one is wrong, correct \
                 it and open the Snowflake again, because its IDs' time never goes back",
                duration(usual_lead_us)
            );
        }
        Self {
            usual_lead_us: usual_lead_us.max(0),
            ..Self::default()
        }
    }

    /// Decides on a leap of the wall clock, if there is one, and warns if the IDs are ahead of it.
    pub async fn review(&self, counter: &Counter, issuer: &Issuer) {
        if let Some(leap) = issuer.with_timeline(|timeline| timeline.lasting_leap()) {
            let believed = self.is_believable(counter, leap.wall_us).await;
            issuer.with_timeline(|timeline| {
                if believed {
                    timeline.believe(leap)
                } else {
                    timeline.postpone_leap()
                }
            });
        }
        let lead_us = issuer.with_timeline(|timeline| timeline.lead_us());
        let is_ahead = lead_us > TOLERANCE_US;
        if !self.warned_of_lead.swap(is_ahead, Relaxed) && is_ahead {
            tracing::warn!(
                counter = counter.name(),
                "its IDs are {:.0?} ahead of this machine's clock, which has stepped back. They \
                 stay unique, and stay ahead; once the clock is right, open the Snowflake again. \
                 Its present worker number will stay leased for that long",
                duration(lead_us)
            );
        }
    }

    async fn is_believable(&self, counter: &Counter, wall_us: i64) -> bool {
        let lead_us = match once(counter.timeout(), counter.ask_store_time_us()).await {
            Ok(Some(store_us)) => wall_us - store_us - self.usual_lead_us,
            // No lease for the new time could be had either.
            Err(error) if error.is_retryable() => return false,
            // The store cannot tell the time, so nothing speaks against the leap.
            Ok(None) | Err(_) => return true,
        };
        let contradicted = lead_us > SMALL_STEP_US;
        if !self.warned_of_leap.swap(contradicted, Relaxed) && contradicted {
            tracing::warn!(
                counter = counter.name(),
                "this machine's clock has jumped {:.0?} ahead of the store's, so the IDs do not \
                 follow it; check both clocks",
                duration(lead_us)
            );
        }
        !contradicted
    }
}
