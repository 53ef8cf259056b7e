//! Which values of another application's counter stand for which IDs.
//!
//! Every input is an `i64` or smaller and every step an `i128`, so nothing can overflow.

use std::ops::RangeInclusive;

use super::{Room, Run};
use crate::{Error, ErrorKind, Result};

/// The other frameworks keep a block's size in an `int`.
const MAX_SIZE: u64 = i32::MAX as u64;

/// What the *other* writers of a shared counter do with the values that they take from it.
///
/// There is no default, because a wrong guess makes IDs collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// Each value is an ID: a `serial` or identity column's default, or `nextval`, at any positive
    /// increment.
    Plain,
    /// Each value stands for this many IDs beside it, and the counter steps by as many. That is
    /// the `pooled` and `pooled-lo` optimizers of any Hibernate or NHibernate, `allocationSize`
    /// with Hibernate's new generator mappings, and EF Core's `UseHiLo`.
    Pooled(u64),
    /// Hibernate's `hilo` optimizer with this increment size, from Hibernate 5.2.10 on. The value
    /// `h` stands for the IDs `(h-1)*n+1..=h*n`.
    HibernateHiLo(u64),
    /// NHibernate's `hilo` and `seqhilo`, and Hibernate's `legacy-hilo`, with this `max_lo`. With
    /// Hibernate's old generator mappings, `max_lo` is `allocationSize - 1`. The value `h` stands
    /// for the IDs `h*(max_lo+1)..=h*(max_lo+1)+max_lo`.
    LegacyHiLo(u64),
}

impl Scheme {
    /// Whether the counter's values are keys themselves. Under a hi/lo scheme they are far smaller.
    pub(crate) fn has_keys_as_values(self) -> bool {
        matches!(self, Self::Plain | Self::Pooled(_))
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Plain
            | Self::Pooled(1..=MAX_SIZE)
            | Self::HibernateHiLo(1..=MAX_SIZE)
            | Self::LegacyHiLo(0..=MAX_SIZE) => Ok(()),
            _ => Err(Error::invalid(format!(
                "the size in the scheme {self:?} must be from 1 to {MAX_SIZE}"
            ))),
        }
    }
}

/// A scheme, applied to one counter. A *value* is the counter's, and an *ID* is a row's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharing {
    rule: Rule,
    is_table: bool,
    /// The step between the counter's values. It is 1 for a table.
    increment: i128,
    max_id: i128,
}

#[derive(Clone, Copy, Debug)]
enum Rule {
    /// A value is an ID.
    Same,
    /// The others use the `size` IDs on either side of a value, depending on their version. So
    /// only IDs between two values of our own are safe.
    Pooled { size: i128 },
    /// The value `h` stands for `size` IDs from `h * size + offset`.
    HiLo { size: i128, offset: i128 },
}

impl Sharing {
    /// `increment` is a sequence's, or `None` for a table.
    pub fn new(scheme: Scheme, increment: Option<i64>, max_id: i64) -> Result<Self> {
        let hilo = |size, offset| (Rule::HiLo { size, offset }, Some(1));
        let (rule, needed_increment) = match scheme {
            Scheme::Plain if increment.is_some() => (Rule::Same, None),
            Scheme::Plain => (Rule::Pooled { size: 1 }, None),
            Scheme::Pooled(n) => (Rule::Pooled { size: n.into() }, Some(n as i64)),
            Scheme::HibernateHiLo(n) => hilo(i128::from(n), 1 - i128::from(n)),
            Scheme::LegacyHiLo(max_lo) => hilo(i128::from(max_lo) + 1, 0),
        };
        let mismatch = |problem: String| Error::new(ErrorKind::Mismatch, problem);
        match (increment, needed_increment) {
            (Some(found @ ..1), _) => {
                Err(mismatch(format!("it descends, with the increment {found}"))
                    .with_remedy("only an ascending sequence can be shared"))
            }
            (Some(found), Some(needed)) if found != needed => Err(mismatch(format!(
                "its increment is {found}, but the scheme {scheme:?} needs {needed}"
            ))
            .with_remedy(
                "take the scheme from the other writers' configuration. The increment alone does \
                 not tell it",
            )),
            _ => Ok(Self {
                rule,
                is_table: increment.is_none(),
                increment: increment.unwrap_or(1).into(),
                max_id: max_id.into(),
            }),
        }
    }

    pub fn increment(&self) -> i64 {
        self.increment as i64
    }

    /// How many IDs each further value of one reservation gives.
    pub fn ids_per_value(&self) -> u64 {
        match self.rule {
            Rule::Same => 1,
            Rule::Pooled { .. } => self.increment as u64,
            Rule::HiLo { size, .. } => size as u64,
        }
    }

    /// How many values at the end of a run give no ID, because they keep the others away.
    ///
    /// A table needs one more, since some frameworks store the next value and some the last.
    fn fence(&self) -> i128 {
        match (self.rule, self.is_table) {
            (Rule::Pooled { size }, true) => size + 1,
            (Rule::Pooled { .. }, false) | (Rule::HiLo { .. }, true) => 1,
            (Rule::Same, _) | (Rule::HiLo { .. }, false) => 0,
        }
    }

    /// How many consecutive values it takes to get `ids`.
    pub fn values_for(&self, ids: u64) -> u64 {
        let values = ids.div_ceil(self.ids_per_value());
        values.saturating_add(self.fence() as u64)
    }

    /// The lowest and the highest ID of one of our own values, whatever the bounds.
    fn ids_of_value(&self, value: i128) -> (i128, i128) {
        match self.rule {
            Rule::Same => (value, value),
            Rule::Pooled { .. } => (value, value + self.increment - 1),
            Rule::HiLo { size, offset } => {
                (value * size + offset, value * size + offset + size - 1)
            }
        }
    }

    /// The IDs that consecutive values of our own give us, within the bounds. There may be none.
    pub fn ids_of(&self, values: &RangeInclusive<i64>) -> Option<Run> {
        let last_useful = i128::from(*values.end()) - self.fence() * self.increment;
        let step = match self.rule {
            Rule::Same => self.increment,
            Rule::Pooled { .. } | Rule::HiLo { .. } => 1,
        };
        let first = self.ids_of_value(i128::from(*values.start())).0;
        let first = first.max((first - 1).rem_euclid(step) + 1);
        let last = self.ids_of_value(last_useful).1.min(self.max_id);
        (first <= last).then(|| Run {
            first: first as i64,
            step: step as i64,
            len: ((last - first) / step + 1) as u64,
        })
    }

    /// The highest value that is worth taking.
    pub fn limit(&self) -> i64 {
        let last_useful = match self.rule {
            Rule::Same | Rule::Pooled { .. } => self.max_id,
            Rule::HiLo { size, offset } => (self.max_id - offset) / size,
        };
        saturate(last_useful + self.fence() * self.increment)
    }

    /// What a counter has left that stands at `last`, and whose values go from `start` to `max`.
    pub fn room(&self, start: i64, last: Option<i64>, max: i64) -> Room {
        let ids_after = |last: i128| {
            let values = (i128::from(max.min(self.limit())) - last) / self.increment;
            let run = saturate(last + self.increment)..=saturate(last + values * self.increment);
            self.ids_of(&run)
                .filter(|_| values > 0)
                .map_or(0, |ids| ids.len)
        };
        let span = ids_after((i128::from(start) - self.increment).max(0));
        let left = match last {
            Some(last) => ids_after(last.into()),
            // A sequence that shows no last value may have been restarted below its start.
            None if span == 0 => ids_after(0),
            None => span,
        };
        Room {
            left,
            span: span.max(left),
        }
    }

    /// The highest ID that anyone can have been given by a counter that stands at `last`.
    pub fn highest_given(&self, last: i64) -> i64 {
        saturate(self.ids_of_value(last.into()).1)
    }

    /// Where a sequence that shows no last value must count as standing, if it next gives `value`.
    pub fn position_before(&self, value: i64) -> i64 {
        match self.rule {
            // A restart need not keep to the old steps, and any higher value is a new ID.
            Rule::Same => value.saturating_sub(1),
            Rule::Pooled { .. } | Rule::HiLo { .. } => saturate(i128::from(value) - self.increment),
        }
    }

    /// Whether the value after `last` is still negative, and so of no use.
    pub fn is_below_zero(&self, last: i64) -> bool {
        i128::from(last) + self.increment < 0
    }
}

fn saturate(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
