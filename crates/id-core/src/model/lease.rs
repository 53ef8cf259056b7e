//! A leased worker number, as users see it.

use std::time::SystemTime;

use super::Layout;
use crate::clock::system_time;

/// A leased worker number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Lease {
    /// The datacenter number.
    pub datacenter: u32,
    /// The worker number.
    pub worker: u32,
    /// When it is free again, unless it is renewed.
    pub ends_at: SystemTime,
}

impl Lease {
    /// The lease on `slot` whose first free tick is `end`.
    pub(crate) fn new(layout: &Layout, slot: u64, end: i64) -> Self {
        let (datacenter, worker) = layout.datacenter_and_worker(slot);
        Self {
            datacenter,
            worker,
            ends_at: system_time(layout.start_of(end)),
        }
    }
}
