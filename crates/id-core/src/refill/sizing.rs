//! How much to reserve, and when. Pure.

use crate::clock::SECOND_US;
use crate::{Error, Result};

const FIRST_BLOCK: u64 = 32;
const MAX_HELD: u64 = 1 << 25;
/// An adaptive block is sized to last this long.
const HORIZON_US: i64 = 2 * SECOND_US;
const MAX_GROWTH: u64 = 4;

/// How a [`HiLo`](crate::HiLo) refills. This is local tuning: processes may differ in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Refill {
    fixed: Option<u64>,
}

impl Refill {
    /// The default. Starts near 32 IDs, prefetches, and grows and shrinks with demand, so that
    /// callers do not wait for the store.
    ///
    /// It holds at most 2<sup>25</sup> IDs or a thousandth of the counter's span, but always at
    /// least one hi value. What is held when a process ends becomes a gap.
    pub fn adaptive() -> Self {
        Self { fixed: None }
    }

    /// Takes `hi_values` when the block is empty, and no sooner. It takes more only if the callers
    /// who are already waiting need more.
    ///
    /// With `fixed(1)` at increment size 1, IDs are in order across processes.
    pub fn fixed(hi_values: u64) -> Self {
        Self {
            fixed: Some(hi_values),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self.fixed {
            Some(0) => Err(Error::invalid("a fixed refill must be at least 1")),
            _ => Ok(()),
        }
    }

    /// For a counter of `span` values that is reserved `unit` values at a time.
    pub(crate) fn sizing(self, unit: u64, span: u64) -> Sizing {
        match self.fixed {
            Some(count) => Sizing::Fixed(count.saturating_mul(unit)),
            None => {
                let cap = (span / 1000).min(MAX_HELD).max(unit);
                Sizing::Adaptive(Adaptive {
                    unit,
                    cap,
                    block: FIRST_BLOCK.clamp(unit, cap),
                    last: None,
                })
            }
        }
    }
}

/// All sizes count values, not hi values.
#[derive(Debug)]
pub(crate) enum Sizing {
    Fixed(u64),
    Adaptive(Adaptive),
}

#[derive(Debug)]
pub(crate) struct Adaptive {
    unit: u64,
    cap: u64,
    block: u64,
    /// When the last block arrived, and how many values were held with it.
    last: Option<(i64, u64)>,
}

impl Sizing {
    /// Prefetch once this many values, or fewer, are held.
    pub fn low_water(&self) -> Option<u64> {
        match self {
            Self::Fixed(_) => None,
            Self::Adaptive(it) => Some((it.block / 2).min(it.cap - it.unit)),
        }
    }

    /// How many values to ask for, when callers wait for `needed` and `held` are in hand.
    pub fn order(&self, needed: u64, held: u64, now_us: i64) -> u64 {
        match self {
            Self::Fixed(block) => needed.max(*block),
            Self::Adaptive(it) => {
                let spare = it.next_block(held, now_us).min(it.cap.saturating_sub(held));
                let wanted = needed.saturating_add(spare);
                (wanted - wanted % it.unit).max(needed).max(1)
            }
        }
    }

    /// Learns from a refill of `granted` values that was ordered with `held` in hand.
    pub fn refilled(&mut self, granted: u64, held: u64, ordered_us: i64) {
        if let Self::Adaptive(it) = self {
            it.block = it.next_block(held, ordered_us);
            it.last = Some((ordered_us, held.saturating_add(granted)));
        }
    }
}

impl Adaptive {
    fn next_block(&self, held: u64, now_us: i64) -> u64 {
        let Some((then_us, held_then)) = self.last else {
            return self.block;
        };
        let drawn = u128::from(held_then.saturating_sub(held));
        let lasting = drawn * HORIZON_US as u128 / (now_us - then_us).max(1) as u128;
        let (low, high) = (self.block / 2, self.block.saturating_mul(MAX_GROWTH));
        let block = lasting.clamp(low.into(), high.into()) as u64;
        block.max(FIRST_BLOCK).clamp(self.unit, self.cap)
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
            let order = sizing.order(0, held, *now_us);
            assert!(held + order <= cap, "{held} + {order} is above {cap}");
            sizing.refilled(order, held, *now_us);
            order
        };
        (0..40).map(refill).collect()
    }

    #[test]
    fn adaptive_grows_to_its_cap_and_shrinks_back() {
        let (mut sizing, mut now_us) = (Refill::adaptive().sizing(1, u64::MAX), 0);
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
            let sizes = orders(&mut Refill::adaptive().sizing(unit, span), &mut 0, 1, cap);
            assert!(sizes.iter().all(|size| size % unit == 0), "{sizes:?}");
        }
    }
}
