//! A counter as an operator sees it. Pure.

use std::time::SystemTime;

use crate::clock::system_time;
use crate::counter::Snapshot;
use crate::model::time_bounds::{LONGEST_RECOVERY_US, ahead_of_clock_until_us};
use crate::model::{Kind, Lease, Room};
use crate::{Durability, IntegerType, Layout, Recovery, Result};

/// A counter as it is stored, from [`describe`](super::describe).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Description {
    /// The counter's name.
    pub name: String,
    /// Its kind, with the settings of that kind.
    pub settings: Settings,
    /// The durability of the store that it was created through.
    pub durability: Durability,
    /// Whether it can grant.
    pub state: State,
    /// The last value reserved; a handle may still hold it. `None` before the first, for a
    /// Snowflake, and while the store may have lost data, since the stored one may then be too low.
    pub position: Option<i64>,
    /// How many more values can be reserved. For a Snowflake: how many one worker can issue.
    pub headroom: u64,
    /// In the state [`AheadOfClock`](State::AheadOfClock): when it can grant again, by the store's
    /// clock.
    pub ahead_until: Option<SystemTime>,
}

/// The stored settings of each kind of counter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(tag = "kind", rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Settings {
    /// A [`HiLo`](crate::HiLo).
    #[non_exhaustive]
    HiLo {
        /// The lowest ID.
        start: i64,
        /// The highest ID.
        max: i64,
        /// How many IDs one hi value stands for.
        increment_size: u64,
        /// `Clock` or `Manual`.
        recovery: Recovery,
    },
    /// A [`Sequence`](crate::Sequence).
    #[non_exhaustive]
    Sequence {
        /// The type that its values fit.
        integer_type: IntegerType,
        /// Where a bare restart goes.
        start: i64,
        /// The step between values.
        increment: i64,
        /// The lowest value.
        min: i64,
        /// The highest value.
        max: i64,
        /// Whether it wraps.
        cycle: bool,
    },
    /// A [`Snowflake`](crate::Snowflake).
    #[non_exhaustive]
    Snowflake {
        /// The layout of its IDs.
        layout: Layout,
        /// The worker numbers that are leased now.
        leases: Vec<Lease>,
    },
}

/// Whether a counter can grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum State {
    /// It can.
    Ready,
    /// It can, but less than a tenth of its span is left.
    NearingEnd,
    /// It has no values left.
    Exhausted,
    /// The store may have lost data, and the counter gets over that by itself when it is used.
    Recovering,
    /// The store may have lost data, and the counter waits for [`recover`](super::recover).
    InDoubt,
    /// It was moved on while the store's clock was ahead, or that clock is now behind. It grants
    /// nothing until the clock reaches [`ahead_until`](Description::ahead_until).
    AheadOfClock,
}

impl Description {
    pub(super) fn new(
        name: &str,
        snapshot: &Snapshot,
        leases: Vec<Lease>,
        now_us: i64,
    ) -> Result<Self> {
        let definition = &snapshot.definition;
        let mark = snapshot.mark;
        let (settings, position, room, blocked) = match definition.kind {
            Kind::HiLo(formula) => {
                let settings = Settings::HiLo {
                    start: formula.start,
                    max: formula.max,
                    increment_size: formula.increment_size,
                    recovery: Recovery::of(&formula),
                };
                (settings, formula.last_id(mark), formula.room(mark), false)
            }
            Kind::Sequence(spec) => {
                let (spec, mark) = spec.finished(mark);
                let series = spec.series;
                let settings = Settings::Sequence {
                    integer_type: spec.integer_type,
                    start: spec.start,
                    increment: series.shape.increment,
                    min: series.shape.min,
                    max: series.shape.max,
                    cycle: series.shape.cycle,
                };
                (settings, series.last(mark), spec.room(mark), false)
            }
            Kind::Snowflake(layout) => {
                let now = layout.tick_at(now_us);
                let room = Room {
                    left: layout.ids_between(now, i64::MAX),
                    span: layout.ids_between(0, i64::MAX),
                };
                (
                    Settings::Snowflake { layout, leases },
                    None,
                    room,
                    mark > now,
                )
            }
            Kind::Slot => return Err(definition.kind.is_not("counter")),
        };
        let ahead_until = ahead_until_us(snapshot, now_us).map(system_time);
        let is_stopped = snapshot.in_doubt() || blocked;
        let state = if ahead_until.is_some() {
            State::AheadOfClock
        } else if is_stopped && definition.recovers_alone() {
            State::Recovering
        } else if is_stopped {
            State::InDoubt
        } else if room.left == 0 {
            State::Exhausted
        } else if room.is_low() {
            State::NearingEnd
        } else {
            State::Ready
        };
        Ok(Self {
            name: name.into(),
            settings,
            durability: if definition.guarded {
                Durability::Guarded
            } else {
                Durability::Trusted
            },
            state,
            position: position.filter(|_| !snapshot.in_doubt()),
            headroom: room.left,
            ahead_until,
        })
    }
}

fn ahead_until_us(snapshot: &Snapshot, now_us: i64) -> Option<i64> {
    match snapshot.definition.kind {
        Kind::HiLo(formula) if formula.paced => {
            let last_id = formula.end_of(snapshot.mark);
            ahead_of_clock_until_us(last_id, formula.increment_size, now_us)
        }
        Kind::Snowflake(layout) if snapshot.definition.guarded => {
            let free_at_us = layout.start_of(snapshot.mark);
            (free_at_us > now_us + LONGEST_RECOVERY_US).then_some(free_at_us)
        }
        _ => None,
    }
}

/// These are written as the text that they display as and parse from.
#[cfg(feature = "serde")]
macro_rules! serialize_as_text {
    ($($setting:ident),*) => {$(
        impl serde::Serialize for $setting {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
#[cfg(feature = "serde")]
serialize_as_text!(Durability, IntegerType, Layout, Recovery);
