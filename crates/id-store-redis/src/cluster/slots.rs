//! Hash slots, who serves them, and a node's redirects. Pure.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use redis::{FromRedisValue, RedisError, Value};

use crate::target::Address;

const SLOTS: u16 = 16384;

/// The slot of a key. Only its hash tag counts, which is what its first braces hold, if anything.
pub(super) fn slot_of(key: &str) -> u16 {
    let tag = key
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'));
    let tag = tag.map(|(tag, _)| tag).filter(|tag| !tag.is_empty());
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key).as_bytes()) % SLOTS
}

/// The primary of each range of slots, in the order of the slots.
#[derive(Default)]
pub(super) struct SlotMap(Vec<(RangeInclusive<u16>, Address)>);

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
        (!ranges.is_empty()).then_some(Self(ranges))
    }

    pub fn primary_of(&self, slot: u16) -> Option<&Address> {
        let index = self.0.partition_point(|(slots, _)| *slots.end() < slot);
        let (slots, primary) = self.0.get(index)?;
        slots.contains(&slot).then_some(primary)
    }

    /// Each primary once, with its lowest slot.
    pub fn primaries(&self) -> impl Iterator<Item = (u16, &Address)> {
        let mut seen = HashSet::new();
        let ranges = self
            .0
            .iter()
            .filter(move |(_, primary)| seen.insert(primary));
        ranges.map(|(slots, primary)| (*slots.start(), primary))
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
