//! Who serves each hash slot, and a node's redirects. Pure.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use redis::{FromRedisValue, RedisError, Value};

use crate::keys::{self, slot_of};
use crate::target::Address;

/// Every slot has one of this many unused names.
const NAMES_FOR_EVERY_SLOT: u32 = 110_000;

/// The primary of each range of slots, in the order of the slots.
#[derive(Default)]
pub(super) struct SlotMap {
    ranges: Vec<(RangeInclusive<u16>, Address)>,
}

impl SlotMap {
    /// Reads what the node at `sender` replied to `CLUSTER SLOTS`. `None` if that is malformed or
    /// has no slot, as from a node that has not joined the cluster.
    pub fn read(reply: &[Vec<Value>], sender: &Address) -> Option<Self> {
        let read_range = |range: &Vec<Value>| {
            let [first, last, Value::Array(primary), ..] = &range[..] else {
                return None;
            };
            let host: Option<String> = read(primary.first()?)?;
            let primary = address(&host.unwrap_or_default(), read(primary.get(1)?)?, sender);
            Some((read(first)?..=read(last)?, primary))
        };
        let mut ranges: Vec<_> = reply.iter().map(read_range).collect::<Option<_>>()?;
        ranges.sort_by_key(|(slots, _)| *slots.start());
        (!ranges.is_empty()).then_some(Self { ranges })
    }

    pub fn primary_of(&self, slot: u16) -> Option<&Address> {
        let index = self
            .ranges
            .partition_point(|(slots, _)| *slots.end() < slot);
        let (slots, primary) = self.ranges.get(index)?;
        slots.contains(&slot).then_some(primary)
    }

    /// Each primary once, with its lowest slot.
    pub fn primaries(&self) -> impl Iterator<Item = (u16, &Address)> {
        let mut seen = HashSet::new();
        let ranges = self
            .ranges
            .iter()
            .filter(move |(_, primary)| seen.insert(primary));
        ranges.map(|(slots, primary)| (*slots.start(), primary))
    }

    /// For each primary, a name that no record has and whose slot it serves.
    pub fn unused_names(&self) -> Vec<String> {
        let mut left: HashSet<_> = self.primaries().map(|(_, primary)| primary).collect();
        let mut names = Vec::new();
        for name in (0..NAMES_FOR_EVERY_SLOT).map(keys::unused_name) {
            let [key, _] = keys::of("", &name);
            if let Some(primary) = self.primary_of(slot_of(&key))
                && left.remove(primary)
            {
                names.push(name);
            }
            if left.is_empty() {
                break;
            }
        }
        names
    }
}

/// A node's reply that it has not run a command, and that another node should.
pub(super) enum Redirect {
    /// The slot belongs to that node.
    Moved(Address),
    /// The slot is on its way to that node, and these keys are no longer here.
    Ask(Address),
}

impl Redirect {
    pub fn read(error: &RedisError, sender: &Address) -> Option<Self> {
        let (node, _slot) = error.redirect_node()?;
        let (host, port) = node.rsplit_once(':')?;
        let node = address(host.trim_matches(['[', ']']), port.parse().ok()?, sender);
        Some(match error.code()? {
            "ASK" => Self::Ask(node),
            _ => Self::Moved(node),
        })
    }
}

fn read<T: FromRedisValue>(value: &Value) -> Option<T> {
    T::from_redis_value_ref(value).ok()
}

/// A node that does not know a host, or is told to hide it, means the host that it was reached at.
fn address(host: &str, port: u16, sender: &Address) -> Address {
    let host = match (host, sender) {
        ("" | "?" | "0.0.0.0" | "::", Address::Tcp { host, .. }) => host.clone(),
        _ => host.into(),
    };
    Address::Tcp { host, port }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_an_unused_name() {
        let slot = |number| slot_of(&keys::of("id:", &keys::unused_name(number))[0]);
        let slots: HashSet<u16> = (0..NAMES_FOR_EVERY_SLOT).map(slot).collect();
        assert_eq!(slots.len(), usize::from(keys::SLOTS));
    }
}
