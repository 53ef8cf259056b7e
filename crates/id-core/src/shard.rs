//! Spreading IDs over shards.

use crate::{Error, Result};

/// The shard of `id`, in `0..shards`. The result for given arguments never changes.
///
/// `id % shards` would put most Snowflake IDs in one shard, because at low traffic their low bits
/// are all zero. This mixes every bit first, with the finalizer of SplitMix64, and then scales:
/// `(mixed * shards) >> 64`.
///
/// # Errors
/// `InvalidInput` if `shards` is 0.
///
/// ```
/// assert_eq!(id_core::shard(1, 16)?, 5);
/// # Ok::<(), id_core::Error>(())
/// ```
pub fn shard(id: i64, shards: u32) -> Result<u32> {
    if shards == 0 {
        return Err(Error::invalid("the number of shards must be at least 1"));
    }
    let mut mixed = id as u64;
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^= mixed >> 31;
    Ok(((u128::from(mixed) * u128::from(shards)) >> 64) as u32)
}
