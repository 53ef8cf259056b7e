//! How much to reserve, and when. Pure.

use super::recent_demand::RecentDemand;
use crate::clock::SECOND_US;
use crate::{Error, Result};

const FIRST_BLOCK: u64 = 32;
const MAX_HELD: u64 = 1 << 25;
/// An adaptive block is sized to last this long.
const HORIZON_US: i64 = 2 * SECOND_US;
const MAX_GROWTH: u64 = 4;
/// After a full pool, a block must last until the next has come, or its callers fill the pool again.
const BLOCK_AFTER_FULL_POOL: u64 = 1000;

/// How a [`HiLo`](crate::HiLo) refills. This is local tuning: processes may differ in it.
///
/// ```
/// use id_core::{HiLo, HiLoConfig, MemoryStore, Refill};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> id_core::Result<()> {
/// let refill = Refill::adaptive().at_least(10_000).at_most(50_000);
/// let orders = HiLo::create(MemoryStore::new(), HiLoConfig::new("orders").refill(refill)).await?;
/// assert!((10_000..=50_000).contains(&orders.stats().held));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refill {
    fixed: Option<u64>,
    at_least: u64,
    at_most: Option<u64>,
}

impl Refill {
    /// The default. Starts near 32 IDs, prefetches, and grows and shrinks with demand, so that
    /// callers do not wait for the store.
    ///
    /// It holds at most 2<sup>25</sup> IDs or a thousandth of the counter's span, but always at
    /// least one hi value. What is held when a process ends becomes a gap.
    ///
    /// From a table's own sequence on a colocated store, it holds only about as many IDs as were
    /// drawn in the last 250 ms, and they expire after 500 ms.
    pub fn adaptive() -> Self {
        Self::default()
    }

    /// Takes `hi_values` when the block is empty, and no sooner. It takes more only if the callers
    /// who are already waiting need more.
    ///
    /// With `fixed(1)` at increment size 1, IDs are in order across processes.
    pub fn fixed(hi_values: u64) -> Self {
        Self {
            fixed: Some(hi_values),
            ..Self::default()
        }
    }

    /// Keeps `ids` in hand however quiet the handle is. `open` then makes the first reservation, and
    /// the default limit on what is held rises by `ids`. They outlast an outage of the store, unless
    /// that is [colocated](crate::Durability::Colocated), as PostgreSQL and MySQL are by default.
    ///
    /// It is only for an adaptive refill.
    #[must_use]
    pub fn at_least(mut self, ids: u64) -> Self {
        self.at_least = ids;
        self
    }

    /// Never holds more than `ids`, which bounds the gap that a process leaves when it ends. A
    /// single draw may still be larger.
    ///
    /// It is only for an adaptive refill.
    #[must_use]
    pub fn at_most(mut self, ids: u64) -> Self {
        self.at_most = Some(ids);
        self
    }

    pub(crate) fn check(self) -> Result<()> {
        let problem = match (self.fixed, self.at_least, self.at_most) {
            (Some(0), ..) => "a fixed refill must be at least 1".into(),
            (Some(_), 1.., _) | (Some(_), _, Some(_)) => {
                "at_least and at_most are only for an adaptive refill".into()
            }
            (None, _, Some(0)) => "at_most must be at least 1".into(),
            (None, least, Some(most)) if least > most => {
                format!("at_least {least} is above at_most {most}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }

    /// For a counter of `span` values that is reserved `unit` values at a time.
    pub(crate) fn sizing(self, unit: u64, span: u64) -> Result<Sizing> {
        if let Some(count) = self.fixed {
            return Ok(Sizing::Fixed(count.saturating_mul(unit)));
        }
        let at_most = self.at_most.unwrap_or(u64::MAX);
        if at_most < unit {
            return Err(Error::invalid(format!(
                "at_most {at_most} is below {unit}, the fewest IDs that this counter can reserve"
            )));
        }
        let default_cap = default_cap(span).max(unit);
        let cap = default_cap.saturating_add(self.at_least).min(at_most);
        let largest_block = (cap - self.at_least).max(unit);
        Ok(Sizing::Adaptive(Adaptive {
            unit,
            at_least: self.at_least,
            at_most,
            cap,
            largest_block,
            block: FIRST_BLOCK.clamp(unit, largest_block),
            last: None,
        }))
    }
}

fn default_cap(span: u64) -> u64 {
    (span / 1000).min(MAX_HELD)
}

/// All sizes count values, not hi values.
#[derive(Debug)]
pub(crate) enum Sizing {
    /// A fixed refill.
    Fixed(u64),
    /// A sequence's cache.
    Cache(u64),
    Adaptive(Adaptive),
    /// The default for a table's own sequence, whose blocks expire.
    Expiring(Box<Expiring>),
}

#[derive(Debug)]
pub(crate) struct Expiring {
    demand: RecentDemand,
    /// The next refill takes at least this many beyond what callers need.
    least_spare: u64,
    cap: u64,
}

impl Expiring {
    fn spare(&self) -> u64 {
        (self.demand.worth_holding().max(self.least_spare)).min(self.cap)
    }
}

#[derive(Debug)]
pub(crate) struct Adaptive {
    unit: u64,
    at_least: u64,
    at_most: u64,
    /// The most that a refill aims to hold: `at_most`, or the default if that is lower.
    cap: u64,
    largest_block: u64,
    /// How many values are expected to be drawn within the horizon.
    block: u64,
    last: Option<LastRefill>,
}

#[derive(Clone, Copy, Debug)]
struct LastRefill {
    at_us: i64,
    /// How many values were held with it.
    held: u64,
}

impl Sizing {
    pub fn expiring(span: u64) -> Self {
        Self::Expiring(Box::new(Expiring {
            demand: RecentDemand::default(),
            least_spare: 0,
            cap: default_cap(span),
        }))
    }

    /// `None` unless blocks expire.
    pub(super) fn recent_demand(&mut self) -> Option<&mut RecentDemand> {
        match self {
            Self::Expiring(expiring) => Some(&mut expiring.demand),
            Self::Fixed(_) | Self::Cache(_) | Self::Adaptive(_) => None,
        }
    }

    /// Prefetch once this many values, or fewer, are held.
    pub fn low_water(&self) -> Option<u64> {
        match self {
            Self::Fixed(_) | Self::Cache(_) => None,
            Self::Expiring(expiring) => {
                let spare = expiring.spare();
                (spare > 0).then_some(spare / 2)
            }
            Self::Adaptive(adaptive) => Some(
                adaptive
                    .at_least
                    .saturating_add(adaptive.block / 2)
                    .min(adaptive.cap - adaptive.unit),
            ),
        }
    }

    pub fn at_least(&self) -> u64 {
        match self {
            Self::Fixed(_) | Self::Cache(_) | Self::Expiring(_) => 0,
            Self::Adaptive(adaptive) => adaptive.at_least,
        }
    }

    pub fn at_most(&self) -> u64 {
        match self {
            Self::Fixed(_) | Self::Cache(_) | Self::Expiring(_) => u64::MAX,
            Self::Adaptive(adaptive) => adaptive.at_most,
        }
    }

    /// False if values are to be in order across processes. Each is then reserved for a caller who
    /// is already waiting.
    pub fn may_hold_values(&self) -> bool {
        !matches!(self, Self::Fixed(1) | Self::Cache(1))
    }

    /// Whether `ready` reserves a block. If not, it only asks whether one could be reserved.
    pub fn fills_to_get_ready(&self) -> bool {
        self.may_hold_values() && !matches!(self, Self::Fixed(_))
    }

    /// How many values to ask for, when callers wait for `needed` and `held` are in hand.
    pub fn wanted(&self, needed: u64, held: u64, now_us: i64) -> u64 {
        match self {
            Self::Fixed(block) | Self::Cache(block) => needed.max(*block),
            Self::Expiring(expiring) => needed.saturating_add(expiring.spare()).max(1),
            Self::Adaptive(adaptive) => {
                let missing = adaptive.at_least.saturating_sub(held);
                let spare = adaptive.next_block(held, now_us).saturating_add(missing);
                let wanted = needed.saturating_add(spare.min(adaptive.cap.saturating_sub(held)));
                (wanted - wanted % adaptive.unit).max(needed).max(1)
            }
        }
    }

    /// Learns from a refill of `granted` values that was ordered with `held` in hand.
    pub fn refilled(&mut self, granted: u64, held: u64, ordered_us: i64) {
        match self {
            Self::Fixed(_) | Self::Cache(_) => {}
            Self::Expiring(expiring) => expiring.least_spare = 0,
            Self::Adaptive(adaptive) => {
                adaptive.block = adaptive.next_block(held, ordered_us);
                adaptive.last = Some(LastRefill {
                    at_us: ordered_us,
                    held: held.saturating_add(granted),
                });
            }
        }
    }

    /// Learns that callers have held every connection of a pooler, which hid how busy they are.
    pub fn pool_was_full(&mut self) {
        match self {
            Self::Fixed(_) | Self::Cache(_) => {}
            Self::Expiring(expiring) => expiring.least_spare = BLOCK_AFTER_FULL_POOL,
            Self::Adaptive(adaptive) => {
                let block = adaptive.block.max(BLOCK_AFTER_FULL_POOL);
                (adaptive.block, adaptive.last) = (block.min(adaptive.largest_block), None);
            }
        }
    }
}

impl Adaptive {
    fn next_block(&self, held: u64, now_us: i64) -> u64 {
        let Some(last) = self.last else {
            return self.block;
        };
        let drawn = u128::from(last.held.saturating_sub(held));
        let lasting = drawn * HORIZON_US as u128 / (now_us - last.at_us).max(1) as u128;
        let (low, high) = (self.block / 2, self.block.saturating_mul(MAX_GROWTH));
        let block = lasting.clamp(low.into(), high.into()) as u64;
        block.max(FIRST_BLOCK).clamp(self.unit, self.largest_block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Draws down to the low-water mark and refills, `every_us` apart. Returns each order's size.
    fn orders(sizing: &mut Sizing, now_us: &mut i64, every_us: i64, cap: u64) -> Vec<u64> {
        let refill = |_| {
            *now_us += every_us;
            let held = sizing.low_water().unwrap();
            let order = sizing.wanted(0, held, *now_us);
            assert!(held + order <= cap, "{held} + {order} is above {cap}");
            sizing.refilled(order, held, *now_us);
            order
        };
        (0..40).map(refill).collect()
    }

    #[test]
    fn adaptive_grows_to_its_cap_and_shrinks_back() {
        let mut sizing = Refill::adaptive().sizing(1, u64::MAX).unwrap();
        let mut now_us = 0;
        let busy = orders(&mut sizing, &mut now_us, 1000, MAX_HELD);
        assert_eq!((busy[0], busy[1], busy[39]), (32, 128, MAX_HELD / 2));
        let idle = orders(&mut sizing, &mut now_us, 60 * SECOND_US, MAX_HELD);
        assert_eq!(idle[39], 32);
    }

    #[test]
    fn adaptive_holds_a_thousandth_of_the_span_but_at_least_one_hi() {
        for (unit, span, cap) in [
            (1, 50_000, 50),
            (7, 50_000, 50),
            (100, 50_000, 100),
            (1, 5, 1),
        ] {
            let sizes = orders(
                &mut Refill::adaptive().sizing(unit, span).unwrap(),
                &mut 0,
                1,
                cap,
            );
            assert!(sizes.iter().all(|size| size % unit == 0), "{sizes:?}");
        }
    }
}
