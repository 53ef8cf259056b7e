//! Whether a record is in doubt, given what a reply showed of its server. Pure.

use crate::counter::{Seen, Snapshot};
use crate::model::{Definition, Doubt, Kind};

impl Definition {
    pub fn recovers_alone(&self) -> bool {
        match self.kind {
            Kind::HiLo(formula) => formula.paced,
            Kind::Sequence(_) => false,
            Kind::Snowflake(_) | Kind::Slot => self.guarded,
        }
    }

    pub fn needs_witness(&self) -> bool {
        self.guarded || self.recovers_alone()
    }

    pub(super) fn in_doubt(&self, seen: &Seen) -> bool {
        self.doubt.is_some() || self.stamp_differs(seen) || self.long_stamp_differs(seen)
    }

    fn stamp_differs(&self, seen: &Seen) -> bool {
        self.guarded && self.stamp != seen.incarnation
    }

    /// A stored record may have no long stamp, and that alone is no doubt.
    fn long_stamp_differs(&self, seen: &Seen) -> bool {
        let both = self.long_stamp.as_ref().zip(seen.long_incarnation.as_ref());
        self.guarded && both.is_some_and(|(stamp, seen)| stamp.incarnation != *seen)
    }
}

impl Snapshot {
    pub fn in_doubt(&self) -> bool {
        self.definition.in_doubt(&self.seen)
    }

    /// Whether [`settle`](super::settle) would leave the record as it is.
    pub fn is_settled(&self) -> bool {
        !self.in_doubt() && !self.lacks_long_stamp()
    }

    fn lacks_long_stamp(&self) -> bool {
        let definition = &self.definition;
        definition.guarded
            && definition.long_stamp.is_none()
            && self.seen.long_incarnation.is_some()
    }

    /// A doubt that the stamp does not show. A Snowflake's name misses such a loss if its long stamp
    /// was adopted afterwards, so a slot must pass it on.
    pub(super) fn doubt_of_long_stamp_alone(&self) -> Option<Doubt> {
        let definition = &self.definition;
        let seen = &self.seen;
        let plain_to_all = definition.doubt.is_some() || definition.stamp_differs(seen);
        (definition.long_stamp_differs(seen) && !plain_to_all).then_some(Doubt::POSSIBLE_LOSS)
    }
}
